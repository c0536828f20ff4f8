"""Memory as a file: loaded whole or not at all, and exported with each entry's status."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from django.db import transaction

from agent.models import Source
from agent.principal import Principal
from mango.memory.entries import Entry, MemoryEntry, TextMemoryEntry, TrainingEntry
from mango.memory.files import Placed, read_entries
from mango.memory.records import InvalidEntries, Problem, export_document, to_record
from mango.memory.relative import FrozenDates, with_relative_periods
from mango.tools.queries import RUN_MQL
from memory_admin.checking import Progress, QueryChecker
from memory_admin.curation import steward
from memory_admin.history import Change
from memory_admin.merging import Merge
from memory_admin.models import Example, Note
from memory_admin.visibility import seen_by

_CURATING = ("add_example", "change_example", "add_note", "change_note")
_UNSEEN = "It names a collection, field or value that is not in the data you may see."


@dataclass(frozen=True)
class Loaded:
    """`imported` counts every entry of the file, `unchanged` those that were there already."""

    imported: int
    unchanged: int
    warnings: list[str]

    def summary(self, source: Source) -> str:
        return (
            f"Loaded {self.imported:,} {'entry' if self.imported == 1 else 'entries'} into "
            f"{source.name}: {self.imported - self.unchanged:,} new or changed, "
            f"{self.unchanged:,} there already."
        )


def load_file(
    user_id: int | None,
    source: Source,
    data: bytes,
    *,
    replace: bool = False,
    progress: Progress | None = None,
) -> Loaded:
    """Raises `InvalidEntries`, naming each bad line, and then nothing has changed.

    An example that contradicts a verified one waits for review, unless told to `replace` it.
    """
    steward(user_id, source, *_CURATING)
    return load(user_id, source, read_entries(data), replace=replace, progress=progress)


def load(
    user_id: int | None,
    source: Source,
    placed: Sequence[Placed],
    *,
    replace: bool = False,
    progress: Progress | None = None,
) -> Loaded:
    check = _Check(steward(user_id, source, *_CURATING), source)
    entries, problems = [], []
    for done, (place, read) in enumerate(placed, 1):
        checked = read if isinstance(read, Problem) else check.entry(place, read)
        if isinstance(checked, Problem):
            problems.append(checked)
        else:
            entries.append((place, checked))
        if progress:
            progress(done, len(placed))
    if problems:
        raise InvalidEntries(problems)
    merge = Merge(source, check.principal, Change(user_id), replace=replace)
    while True:
        merge.plan(entries)
        with transaction.atomic():
            if merge.write():
                return Loaded(len(entries), merge.unchanged, [*check.warnings, *merge.warnings])


def export_source(user_id: int | None, source: Source) -> dict[str, Any]:
    """All that this person may see. Authors are left out, as they mean nothing elsewhere."""
    principal = steward(user_id, source, "view_example", "view_note")
    records = []
    for rows in (Example.objects.exclude(query_text=""), Note.objects.all()):
        visible = rows.visible_in(source, principal).defer("vector").order_by("created_at", "pk")
        for row in visible.iterator():
            record = to_record(row.to_entry()) | {"id": row.file_id}
            # A summary may quote a result, from rows that this person may not see.
            if "result_summary" in record and principal.policy.layers:
                record["result_summary"] = ""
            records.append(record)
    return export_document(records)


class _Check:
    def __init__(self, principal: Principal, source: Source) -> None:
        self.principal = principal
        self.warnings: list[str] = []
        self._source = source
        self._clock = principal.clock()
        self._queries = QueryChecker(principal.user_id, source)

    def entry(self, place: str, entry: Entry) -> Entry | Problem:
        if not isinstance(entry, TextMemoryEntry) and entry.tool_name != RUN_MQL:
            return Problem(place, f"'tool_name' must be {RUN_MQL}, not {entry.tool_name!r}.")
        if isinstance(entry, TrainingEntry):
            if problem := self._queries.problem(entry.tool_args, self._clock):
                return Problem(place, problem)
            try:
                entry = with_relative_periods(entry, self._clock)
            except FrozenDates as error:
                self.warnings.append(f"{place} waits for review. {error.message}")
                entry = MemoryEntry(entry.id, entry.question, RUN_MQL, entry.tool_args)
        elif isinstance(entry, MemoryEntry):
            if problem := self._queries.refusal(entry.tool_args, self._clock):
                return Problem(place, problem)
            entry = replace(entry, result_summary="")
        elif unknown := self._queries.unknown_collection(entry.collection):
            self.warnings.append(f"{place}: {unknown}")
        if self.principal.policy.layers and not seen_by(self.principal, self._source, [entry])[0]:
            return Problem(place, _UNSEEN)
        return entry
