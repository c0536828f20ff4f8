"""Entries as the JSON objects of a memory file."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from mango.core import ejson
from mango.core.errors import MangoError
from mango.memory.entries import (
    Entry,
    MemoryEntry,
    TextMemoryEntry,
    TrainingEntry,
    content_key,
    digest,
)
from mango.memory.relative import FrozenDates, plain_args, with_relative_periods

VERSION = 1
MAX_TEXT = 4_000
MAX_NAME = 200
NAMED_IN_A_MESSAGE = 200
_TYPES = ("training", "tool", "text")
_STATUSES = ("verified", "pending", "rejected", "retired")


@dataclass(frozen=True)
class Problem:
    """`place` is such as "line 3" or "entry 3"."""

    place: str
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


class InvalidEntries(MangoError, ValueError):
    code = "invalid_entries"

    def __init__(self, problems: Sequence[Problem]) -> None:
        self.problems = list(problems)
        lines = [str(problem) for problem in problems[:NAMED_IN_A_MESSAGE]]
        if more := len(problems) - len(lines):
            lines.append(f"and {more:,} more")
        super().__init__("\n  ".join(["Nothing was loaded. Correct this and try again:", *lines]))


def export_document(records: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {"version": VERSION, "count": len(records), "entries": records}


def to_record(entry: Entry) -> dict[str, Any]:
    record: dict[str, Any]
    if isinstance(entry, TextMemoryEntry):
        status = "retired" if entry.retired else "verified" if entry.verified else "pending"
        record = {"type": "text", "id": entry.id, "text": entry.text}
        record |= {"verified": status == "verified", "status": status}
        extras: dict[str, Any] = {"terms": list(entry.terms), "collection": entry.collection}
        extras |= {"field": entry.field, "author": entry.author, "access": entry.access}
    else:
        if isinstance(entry, TrainingEntry):
            kind, status = "training", "verified"
            extras = {"phrasings": list(entry.phrasings), "slots": entry.slots}
            extras |= {"verified_by": entry.verified_by, "verified_at": _iso(entry.verified_at)}
        else:
            kind, status = "tool", "rejected" if entry.rejected else "pending"
            extras = {"repeats": entry.repeats, "author": entry.author, "access": entry.access}
        record = {"type": kind, "id": entry.id, "question": entry.question}
        record |= {"tool_name": entry.tool_name, "tool_args": ejson.to_json(entry.tool_args)}
        record |= {"result_summary": entry.result_summary, "status": status}
    extras["timestamp"] = _iso(entry.timestamp)
    return record | {k: v for k, v in extras.items() if v or (k == "slots" and v is not None)}


def from_record(record: Any) -> Entry:
    """Raises `ValueError`, saying what to write instead. Unknown keys are ignored."""
    if not isinstance(record, Mapping):
        raise ValueError('Each entry must be a JSON object, such as {"type": "text", "text": "…"}.')
    kind = _text(record, "type").lower()
    if not kind:
        kind = "text" if "text" in record and "question" not in record else "training"
    if kind not in _TYPES:
        raise ValueError(f"'type' must be training, tool or text, not {kind[:40]!r}.")
    status = _text(record, "status").lower()
    if status and status not in _STATUSES:
        raise ValueError("'status' must be verified, pending, rejected or retired.")
    return _note(record, status) if kind == "text" else _query(record, kind, status)


def entries_from(records: Iterable[Any]) -> list[Entry]:
    """Takes records, entries or a whole export. Raises `InvalidEntries`."""
    if isinstance(records, Mapping):
        records = exported_records(records)
    entries, problems = [], []
    for number, record in enumerate(records, 1):
        try:
            entry = record if isinstance(record, Entry) else from_record(record)
            if isinstance(entry, TrainingEntry):
                entry = with_relative_periods(entry)
            entries.append(entry)
        except (ValueError, FrozenDates) as error:
            problems.append(Problem(f"entry {number}", str(error)))
    if problems:
        raise InvalidEntries(problems)
    return entries


def exported_records(document: Mapping[str, Any]) -> list[Any]:
    if document.get("version", VERSION) != VERSION:
        problem = "It was exported by a newer Mango. Upgrade to load it."
    elif isinstance(records := document.get("entries"), list):
        return records
    else:
        problem = "Give a list of entries, or an export with its 'entries' list."
    raise InvalidEntries([Problem("the file", problem)])


def _note(record: Mapping[str, Any], status: str) -> TextMemoryEntry:
    verified = record.get("verified")
    if verified is not None and not isinstance(verified, bool):
        raise ValueError("'verified' must be true or false.")
    text = _text(record, "text", required=True)
    author, access = _name(record, "author") or None, _name(record, "access") or None
    return TextMemoryEntry(
        _name(record, "id") or digest(content_key(TextMemoryEntry("", text)), author, access),
        text,
        verified=verified is not False and status in ("", "verified"),
        retired=status in ("retired", "rejected"),
        terms=_texts(record, "terms"),
        collection=_name(record, "collection"),
        field=_name(record, "field"),
        author=author,
        access=access,
        timestamp=_moment(record, "timestamp"),
    )


def _query(record: Mapping[str, Any], kind: str, status: str) -> MemoryEntry | TrainingEntry:
    question = _text(record, "question", required=True)
    args = record.get("tool_args")
    if not isinstance(args, Mapping):
        raise ValueError(
            '\'tool_args\' must be an object, such as {"operation": "count", "collection": "…"}.'
        )
    _check_storable(json.dumps(args, ensure_ascii=False, default=str), "tool_args")
    said = (question, _name(record, "tool_name") or "run_mql", plain_args(dict(args)))
    summary, timestamp = _text(record, "result_summary"), _moment(record, "timestamp")
    author, access = _name(record, "author") or None, _name(record, "access") or None
    id = _name(record, "id") or digest(content_key(MemoryEntry("", *said)), author, access)
    if kind == "training" and status in ("", "verified"):
        return TrainingEntry(
            id,
            *said,
            summary,
            phrasings=_texts(record, "phrasings"),
            slots=record.get("slots"),
            verified_by=_name(record, "verified_by"),
            verified_at=_moment(record, "verified_at"),
            timestamp=timestamp,
        )
    repeats = record.get("repeats")
    return MemoryEntry(
        id,
        *said,
        summary,
        author=author,
        access=access,
        rejected=status in ("rejected", "retired"),
        repeats=repeats if type(repeats) is int and 0 < repeats < 10**8 else 1,
        timestamp=timestamp,
    )


def _text(record: Mapping[str, Any], key: str, *, required: bool = False) -> str:
    value = record.get(key)
    if value is not None and not isinstance(value, str):
        raise ValueError(f"'{key}' must be text, in quotes.")
    text = (value or "").strip()
    if required and not text:
        raise ValueError(f"'{key}' is missing or empty.")
    if len(text) > MAX_TEXT:
        raise ValueError(f"'{key}' is longer than {MAX_TEXT:,} characters. Shorten or split it.")
    _check_storable(text, key)
    return text


def _name(record: Mapping[str, Any], key: str) -> str:
    if len(text := _text(record, key)) > MAX_NAME:
        raise ValueError(f"'{key}' is longer than {MAX_NAME} characters.")
    return text


def _check_storable(text: str, key: str) -> None:
    if "\0" in text or text.encode(errors="replace").decode() != text:
        raise ValueError(f"'{key}' holds a character that is not valid text. Retype it.")


def _texts(record: Mapping[str, Any], key: str) -> tuple[str, ...]:
    value = record.get(key) or ()
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple):
        raise ValueError(f"'{key}' must be a list of texts.")
    return tuple(dict.fromkeys(filter(None, (_text({key: item}, key) for item in items))))


def _moment(record: Mapping[str, Any], key: str) -> datetime | None:
    value = record.get(key)
    if value in (None, ""):
        return None
    try:
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value, UTC)
        moment = datetime.fromisoformat(value)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, TypeError, OverflowError, OSError):
        raise ValueError(f"'{key}' must be a date such as 2026-01-31T09:00:00Z.") from None


def _iso(moment: datetime | None) -> str | None:
    return None if moment is None else moment.isoformat()
