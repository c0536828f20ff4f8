"""What memory holds. No entry holds a result row."""

from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(frozen=True)
class MemoryEntry:
    """A query that was saved automatically, which nobody has checked.

    `access` is the fingerprint of the Policy it was asked under, or None if that allowed all.
    """

    id: str
    question: str
    tool_name: str
    tool_args: dict[str, Any]
    result_summary: str = ""
    _: KW_ONLY
    access: str | None = None


@dataclass(frozen=True)
class TrainingEntry:
    """A question with the query that a person has verified to answer it."""

    id: str
    question: str
    tool_name: str
    tool_args: dict[str, Any]
    result_summary: str = ""


@dataclass(frozen=True)
class TextMemoryEntry:
    id: str
    text: str
