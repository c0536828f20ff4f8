"""Works out what a file's entries change in a source's memory, and then writes that at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any, TypeVar

from django.db.models import Q

from agent.models import Source
from agent.principal import Principal
from mango.memory.entries import Entry, QueryEntry, TextMemoryEntry, TrainingEntry
from mango.memory.records import InvalidEntries, Problem
from memory_admin.history import Change, snapshot
from memory_admin.models import Example, MemoryState, Note, Revision
from memory_admin.visibility import seen_by

R = TypeVar("R", Example, Note)

BATCH = 500
PENDING, VERIFIED, REJECTED = Example.Status


class Merge:
    """Planning holds no lock, so that a long file does not hold up people's questions.

    A file never overturns a steward's rejection, or sends a verified entry back for review.
    """

    def __init__(
        self, source: Source, principal: Principal, change: Change, *, replace: bool
    ) -> None:
        self._source = source
        self._principal = principal
        self._change = change
        self._replace = replace

    def plan(self, entries: Sequence[tuple[str, Entry]]) -> None:
        self.warnings: list[str] = []
        self._version = MemoryState.of(self._source.pk).version
        self._known: dict[tuple[type, str], Any] = {}
        self._answers: dict[str, list[Example]] = defaultdict(list)
        self._before: dict[Any, dict[str, str] | None] = {}
        rows = [(place, self._row(at, entry)) for at, (place, entry) in enumerate(entries)]
        self._wanted = {row.content_key for _, row in rows} | {row.file_id for _, row in rows}
        for stored in self._related([row for _, row in rows]):
            self._register(stored)
        self._hold_contradictions([(p, row) for p, row in rows if isinstance(row, Example)])
        seen: dict[tuple[type, str], tuple[str, str]] = {}
        problems, self.unchanged = [], 0
        for place, row in rows:
            first, content = seen.setdefault((type(row), row.file_id), (place, row.content_key))
            if content != row.content_key:
                problems.append(Problem(place, f"Its id is that of {first}. Give each its own."))
            else:
                self.unchanged += not self._merge(place, row)
        if problems:
            raise InvalidEntries(problems)

    def write(self) -> bool:
        """In a transaction. False if something that the plan rests on has changed since."""
        version = MemoryState.advance(self._source.pk)
        for model in (Example, Note):
            for row in model.objects.filter(source=self._source, version__gt=self._version):
                asked = isinstance(row, Example) and row.question_key in self._answers
                if asked or {row.content_key, row.file_id} & self._wanted or row in self._before:
                    return False
        new = [row for row, before in self._before.items() if before is None]
        for row, before in self._before.items():
            row.version = version
            if before is not None:
                row.save()
        Example.objects.bulk_create([row for row in new if isinstance(row, Example)], BATCH)
        Note.objects.bulk_create([row for row in new if isinstance(row, Note)], BATCH)
        revisions = [
            self._change.revision(row, before, Revision.Action.IMPORTED)
            for row, before in self._before.items()
        ]
        Revision.objects.bulk_create(revisions, BATCH)
        return True

    def _row(self, position: int, entry: Entry) -> Any:
        row = _note(entry) if isinstance(entry, TextMemoryEntry) else _example(entry)
        row.source, row.file_id = self._source, entry.id
        # The file's order is kept, as suggestions and exports go by age.
        row.created_at = entry.timestamp or self._change.at + timedelta(microseconds=position)
        if row.status != PENDING:
            self._change.sign(row)
        if isinstance(entry, TrainingEntry) and isinstance(row, Example):
            row.verified_by = entry.verified_by or row.verified_by
            row.reviewed_at = entry.verified_at or row.reviewed_at
        row.derive()
        return row

    def _related(self, rows: Sequence[Example | Note]) -> Iterator[Example | Note]:
        found: set[object] = set()
        for model, column in ((Example, "question_key"), (Note, "content_key")):
            own = [row for row in rows if isinstance(row, model)]
            for start in range(0, len(own), BATCH):
                for name in (column, "file_id"):
                    keys = [getattr(row, name) for row in own[start : start + BATCH]]
                    matching = Q(source=self._source, **{f"{name}__in": keys})
                    for stored in model.objects.filter(matching).defer("vector"):
                        if stored.pk not in found:
                            found.add(stored.pk)
                            yield stored

    def _register(self, row: Example | Note) -> None:
        self._known[type(row), f"id:{row.file_id}"] = row
        twin = self._known.get((type(row), row.content_key))
        if twin is None or twin.status != VERIFIED:
            self._known[type(row), row.content_key] = row
        if isinstance(row, Example) and row not in self._answers[row.question_key]:
            self._answers[row.question_key].append(row)

    def _hold_contradictions(self, rows: Sequence[tuple[str, Example]]) -> None:
        answers: dict[str, dict[str, str]] = defaultdict(dict)
        for place, row in rows:
            if row.status == VERIFIED:
                answers[row.question_key].setdefault(row.query_key, place)
        for place, row in rows:
            if row.status == VERIFIED and len(answers[row.question_key]) > 1:
                other = next(
                    p for key, p in answers[row.question_key].items() if key != row.query_key
                )
                self._hold(place, row, f"{other}, which answers that question with another query")

    def _hold(self, place: str, row: Example, rival: str) -> None:
        known = self._known.get((Example, row.content_key))
        if known is None or known.status == PENDING:
            self.warnings.append(f"{place} waits for review. It conflicts with {rival}.")
        row.status, row.verified_by = PENDING, ""

    def _merge(self, place: str, row: R) -> bool:
        twin = self._known.get((type(row), row.content_key))
        namesake = self._known.get((type(row), f"id:{row.file_id}"))
        stored: R | None = twin or namesake
        if stored and stored.status not in (PENDING, VERIFIED) and not (twin and self._replace):
            if twin and row.status == VERIFIED:
                self.warnings.append(f"{place} stays {stored.status}, as a steward decided.")
            if twin:
                return False
            stored = None
        if stored and not twin and not self._may_change(stored):
            stored = None
        if isinstance(row, Example) and row.status == VERIFIED:
            self._settle_rivals(place, row, stored)
        if stored and stored.status == VERIFIED and row.status == PENDING:
            if twin:
                return False
            stored = None
        if stored is None:
            row.file_id = str(row.pk) if namesake else row.file_id
            row.derive()
            self._before[row] = None
            self._register(row)
            return True
        given = {name: value for name, value in snapshot(row).items() if value or not twin}
        if twin:
            given = {k: v for k, v in given.items() if k not in ("question", "query_text", "text")}
        return self._update(stored, given)

    def _settle_rivals(self, place: str, row: Example, stored: Example | None) -> None:
        rivals = [
            other
            for other in self._answers[row.question_key]
            if other.status == VERIFIED and other.question_key == row.question_key
            if other is not stored
        ]
        if rivals and not (self._replace and all(map(self._may_change, rivals))):
            self._hold(place, row, "a verified example that has another query")
            return
        for rival in rivals:
            self._update(rival, {"status": REJECTED})

    def _update(self, stored: Example | Note, values: dict[str, str]) -> bool:
        before = snapshot(stored)
        if before | values == before:
            return False
        self._before.setdefault(stored, before)
        self._known.pop((type(stored), stored.content_key), None)
        for name, value in values.items():
            setattr(stored, name, value)
        if isinstance(stored, Example):
            stored.broken_at, stored.broken_reason = None, ""
        self._change.sign(stored)
        stored.derive()
        self._register(stored)
        return True

    def _may_change(self, stored: Example | Note) -> bool:
        return seen_by(self._principal, self._source, [stored.to_entry()])[0]


def _example(entry: QueryEntry) -> Example:
    example = Example(question=entry.question, result_summary=entry.result_summary)
    example.tool_args = entry.tool_args
    if isinstance(entry, TrainingEntry):
        example.status, example.repeats = VERIFIED, 0
        example.phrasings, example.slots = "\n".join(entry.phrasings), entry.slots
    else:
        example.status, example.repeats = REJECTED if entry.rejected else PENDING, entry.repeats
    return example


def _note(entry: TextMemoryEntry) -> Note:
    status = Note.Status.RETIRED if entry.retired else VERIFIED if entry.verified else PENDING
    return Note(
        text=entry.text,
        status=status,
        terms="\n".join(entry.terms),
        collection=entry.collection,
        field=entry.field,
    )
