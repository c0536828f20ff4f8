"""Saves the query that an answer rests on, for a steward to review."""

import logging
import uuid
from collections.abc import Sequence

from mango.access.policy import Policy
from mango.core.clock import Clock
from mango.core.query import Document, ResultDict
from mango.memory.entries import MemoryEntry
from mango.memory.service import MemoryService

logger = logging.getLogger(__name__)


async def auto_save(
    memory: MemoryService,
    findings: Sequence[tuple[Document, ResultDict]],
    *,
    question: str,
    answer: str,
    follows_up: bool,
    policy: Policy,
    clock: Clock,
) -> str | None:
    """`findings` pairs each call's arguments, as the model wrote them, with its result."""
    written, result = findings[-1]
    args = {name: value for name, value in written.items() if name != "question"}
    reading = written.get("question") or (None if follows_up else question)
    if not reading or not result["rows"]:
        return None
    access = None if policy.unrestricted else policy.fingerprint
    entry = MemoryEntry(uuid.uuid4().hex, reading, "run_mql", args, access=access)
    try:
        return await memory.store(entry) or entry.id
    except Exception:
        logger.exception("A query could not be saved to memory.")
        return None
