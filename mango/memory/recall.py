"""What memory adds to a question's prompt."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from mango.access.gateway import Gateway
from mango.access.policy import Policy
from mango.core import ejson
from mango.core.errors import AccessDenied, QueryError
from mango.core.query import Document
from mango.memory.entries import MemoryEntry, TextMemoryEntry, TrainingEntry
from mango.memory.service import MemoryService

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recalled:
    examples: Sequence[TrainingEntry] = ()
    past_queries: Sequence[MemoryEntry] = ()
    notes: Sequence[TextMemoryEntry] = ()

    @property
    def collections(self) -> list[str]:
        return [e.tool_args["collection"] for e in self.examples if "collection" in e.tool_args]

    @property
    def used(self) -> list[Document]:
        return [
            *({"kind": "example", "id": e.id, "text": e.question} for e in self.examples),
            *({"kind": "past_query", "id": e.id, "text": e.question} for e in self.past_queries),
            *({"kind": "note", "id": note.id, "text": note.text} for note in self.notes),
        ]

    def render(self) -> str:
        layers = {
            "Verified examples": [_example(entry) for entry in self.examples],
            "Earlier queries, not checked": [_example(entry) for entry in self.past_queries],
            "Notes": [f"- {note.text}" for note in self.notes],
        }
        return "\n\n".join("\n".join([title, *lines]) for title, lines in layers.items() if lines)


async def recall(
    memory: MemoryService | None,
    question: str,
    policy: Policy,
    gateway: Gateway | None,
    *,
    examples: int,
    others: int,
) -> Recalled:
    if memory is None:
        return Recalled()
    try:
        verified = await memory.get_training_entries(question, examples)
        saved = await memory.retrieve(question, others)
        notes = await memory.search_text(question, others)
    except Exception:
        logger.exception("Memory could not be searched, so the question goes on without it.")
        return Recalled()
    if policy.unrestricted:
        return Recalled(verified, saved, notes)
    if gateway is None:
        return Recalled()
    return Recalled(
        [entry for entry in verified if await may_run(entry, gateway)],
        [entry for entry in saved if entry.access == policy.fingerprint],
    )


async def may_run(entry: TrainingEntry | MemoryEntry, gateway: Gateway) -> bool:
    try:
        await gateway.prepare(entry.tool_args)
    except (QueryError, AccessDenied):
        return False
    return True


def _example(entry: TrainingEntry | MemoryEntry) -> str:
    return f"- {entry.question}\n  {entry.tool_name} {ejson.dumps(entry.tool_args)}"
