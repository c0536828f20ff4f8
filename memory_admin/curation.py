"""What stewards do to memory. Every function checks the person's permission and access.

They raise `MangoError`s whose message is fit to show. A `user_id` of None is the operator.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

from django.db import IntegrityError, transaction

from agent.access import load_principal, usable_sources
from agent.errors import Conflict, InvalidRequest, NotFound
from agent.models import Source
from agent.principal import Principal
from agent.sources.reading import run_own_query
from mango.core.errors import AccessDenied, QueryError
from mango.core.query import Document, QueryResult
from mango.memory.entries import query_key, question_key
from mango.memory.records import from_record, to_record
from mango.memory.relative import FrozenDates, plain_args, relative_as_written
from mango.mql.parse import parse_query
from mango.mql.shell import read_text
from memory_admin import feedback
from memory_admin.checking import QueryChecker
from memory_admin.history import Change, Subject, as_it_was, history_of, snapshot
from memory_admin.models import CatalogueEntry, Example, MemoryState, Note, Revision
from memory_admin.visibility import seen_by

S = TypeVar("S", Example, Note, CatalogueEntry)
Action = Revision.Action


class ConflictingExample(Conflict):
    """`examples` are verified for the same question, with another query."""

    code = "conflicting_example"

    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = list(examples)
        super().__init__(
            f"The verified example {examples[0].pk} answers this question with another query. "
            "Choose to replace it, or reword this one."
        )


def steward(user_id: int | None, source: Source, *permissions: str) -> Principal:
    if not usable_sources(user_id).filter(pk=source.pk).exists():
        raise NotFound("There is no such entry.")
    principal = load_principal(user_id, source)
    for permission in permissions:
        principal.require(f"memory_admin.{permission}", "curate memory")
    return principal


def trial(user_id: int | None, source: Source, tool_args: Document | str) -> QueryResult:
    """Run a query, or its text, under the steward's own access. It changes nothing."""
    return run_own_query(user_id, source, read_query(tool_args))


def read_query(tool_args: Document | str) -> Document:
    args = read_text(tool_args, "The query") if isinstance(tool_args, str) else tool_args
    if not isinstance(args, dict) or not args:
        raise InvalidRequest('Give a query, such as {"operation": "count", "collection": "…"}.')
    return plain_args(args)


def conflicts(user_id: int | None, example: Example) -> list[Example]:
    """The verified examples that give this question another query, of those the person may see."""
    rivals = _rivals(example)
    principal = steward(user_id, example.source, "view_example")
    seen = seen_by(principal, example.source, [rival.to_entry() for rival in rivals])
    return [rival for rival, allowed in zip(rivals, seen, strict=True) if allowed]


def promote(
    user_id: int | None, example: Example, *, replace: bool = False, note: str = "", **edits: Any
) -> Example:
    """Verify an example, new or stored, once its query has run. `edits` are as for `edit`.

    Raises `ConflictingExample` unless told to `replace`. `note` goes to those who asked.
    """
    return _revise(user_id, example, Example.Status.VERIFIED, edits, replace=replace, note=note)


def edit(user_id: int | None, example: Example, *, replace: bool = False, **edits: Any) -> Example:
    """Change `question`, `tool_args` (or its text), `phrasings`, `slots` or `result_summary`.

    The status stays, so a verified example is checked again as on promotion.
    """
    return _revise(user_id, example, None, edits, replace=replace, note="")


def reject(user_id: int | None, example: Example, *, note: str = "") -> Example:
    _may_change(user_id, example)
    with transaction.atomic():
        example, change = _locked(example), Change(user_id)
        before = snapshot(example)
        example.status = Example.Status.REJECTED
        feedback.give_verdicts(example, change, note)
        change.save(example, before, Action.REJECTED)
    return example


def save_note(user_id: int | None, note: Note) -> Note:
    """Store a new `Note(source=…, text=…)`, or the changes made to a loaded one."""
    stored = Note.objects.filter(pk=note.pk).first()
    principal = (
        _may_change(user_id, stored) if stored else steward(user_id, note.source, "add_note")
    )
    note.text = note.text.strip()
    if note.field and not note.collection:
        raise InvalidRequest("Say which collection the field is in.")
    _check_wording(principal, note)
    tied_anew = stored is None or stored.collection != note.collection
    checker = QueryChecker(user_id, note.source)
    if tied_anew and (unknown := checker.unknown_collection(note.collection)):
        raise InvalidRequest(unknown)
    with transaction.atomic():
        before = snapshot(_locked(stored)) if stored else None
        note.derive()
        twins = Note.objects.filter(source=note.source, content_key=note.content_key)
        if not stored and twins.filter(status=Note.Status.VERIFIED).exists():
            raise Conflict("An approved note already says this.")
        if not stored:
            note.author_id = user_id
        Change(user_id).save(note, before, Action.EDITED if stored else Action.CREATED)
    return note


def approve_note(user_id: int | None, note: Note) -> Note:
    return _set_note_status(user_id, note, Note.Status.VERIFIED, Action.APPROVED)


def retire_note(user_id: int | None, note: Note) -> Note:
    return _set_note_status(user_id, note, Note.Status.RETIRED, Action.RETIRED)


def describe(
    user_id: int | None,
    source: Source,
    collection: str,
    path: str = "",
    *,
    description: str = "",
    synonyms: Sequence[str] = (),
) -> CatalogueEntry:
    """Set what the catalogue says of a field or, with no path, of a collection."""
    principal = steward(user_id, source, "change_catalogueentry")
    place = {"source": source, "collection": collection, "path": path}
    stored = CatalogueEntry.objects.filter(**place).first()
    if stored:
        _may_change(user_id, stored)
    before = snapshot(stored) if stored else None
    entry = stored or CatalogueEntry(**place)
    entry.description, entry.synonyms = description.strip(), "\n".join(synonyms)
    _check_sight(principal, entry)
    with transaction.atomic():
        Change(user_id).save(entry, before, Action.EDITED)
    return entry


def undo(user_id: int | None, revision: Revision) -> Subject:
    """Take back a change, with all that it did, unless the entry has changed since."""
    together = Revision.objects.filter(batch=revision.batch)
    batch = [revision] if revision.action == Action.IMPORTED else list(together)
    for each in batch:
        _may_change(user_id, each.subject)
        if each not in history_of(user_id, each.subject):
            raise NotFound("There is no such change.")
    try:
        with transaction.atomic():
            change = Change(user_id)
            restored = {each.pk: _restore(each, change) for each in batch}
            for subject in restored.values():
                verified = isinstance(subject, Example) and subject.status == "verified"
                if isinstance(subject, Example) and verified and _rivals(subject):
                    raise Conflict("Another verified example answers this question now.")
    except IntegrityError:
        raise Conflict("Another example now has that question and query.") from None
    return restored[revision.pk]


def _restore(revision: Revision, change: Change) -> Subject:
    present = _locked(revision.subject)  # type: ignore[type-var]
    if snapshot(present) != revision.after:
        raise Conflict("This has changed since. Undo the later changes first.")
    unmade: dict[type[Subject], dict[str, str]] = {
        Example: {"status": Example.Status.REJECTED},
        Note: {"status": Note.Status.RETIRED},
        CatalogueEntry: {"description": "", "synonyms": ""},
    }
    restored = as_it_was(present, revision.before or unmade[type(present)])
    if isinstance(restored, Example):
        feedback.withdraw_verdicts(restored, given_at=revision.created_at)
    change.save(restored, revision.after, Action.UNDONE)
    return restored


def _revise(
    user_id: int | None,
    example: Example,
    status: str | None,
    edits: dict[str, Any],
    *,
    replace: bool,
    note: str,
) -> Example:
    source, stored = example.source, Example.objects.filter(pk=example.pk).first()
    principal = _may_change(user_id, stored) if stored else steward(user_id, source, "add_example")
    before = snapshot(stored) if stored else None
    example = stored or example
    _apply(example, edits)
    example.status = status or example.status
    verified = example.status == Example.Status.VERIFIED
    if verified:
        _check_query(user_id, principal, example)
    _check_wording(principal, example)
    known_rivals = conflicts(user_id, example) if verified else []
    with transaction.atomic():
        MemoryState.advance(source.pk)
        change = Change(user_id)
        if stored:
            wanted, example = snapshot(example), _locked(stored)
            if snapshot(example) != before:
                raise Conflict("Someone else has just changed this example. Look at it again.")
            for name, value in wanted.items():
                setattr(example, name, value)
        if verified:
            _replace_rivals(example, known_rivals, change, allowed=replace)
            example.broken_at, example.broken_reason = None, ""
        twin = _set_aside_twin(example)
        action = Action.CREATED if not stored else Action.PROMOTED if status else Action.EDITED
        change.save(example, before, action)
        feedback.adopt(example, *twin)
        if status:
            feedback.give_verdicts(example, change, note)
        feedback.recount(example)
        example.save()
    return example


def _apply(example: Example, edits: dict[str, Any]) -> None:
    for name, value in edits.items():
        if name == "tool_args":
            example.tool_args = read_query(value)
            parse_query(example.tool_args)
        elif name == "phrasings":
            example.phrasings = value if isinstance(value, str) else "\n".join(value)
        elif name in ("question", "slots", "result_summary"):
            setattr(example, name, value.strip() if isinstance(value, str) else value)
        else:
            raise TypeError(f"An example has no editable {name!r}.")


def _check_query(user_id: int | None, principal: Principal, example: Example) -> None:
    args = read_query(example.tool_args)
    try:
        example.tool_args = relative_as_written(example.question, args, principal.clock())
    except FrozenDates as error:
        raise QueryError(error.message, code=error.code) from None
    trial(user_id, example.source, example.tool_args)


def _check_wording(principal: Principal, subject: Example | Note) -> None:
    try:
        from_record(to_record(subject.to_entry()))
    except ValueError as error:
        raise InvalidRequest(str(error)) from None
    _check_sight(principal, subject)


def _check_sight(principal: Principal, subject: Subject) -> None:
    if not seen_by(principal, subject.source, [subject.to_entry()])[0]:
        raise AccessDenied(
            "This names a collection, field or value that is not in the data you may see. "
            "Reword it, or leave it to a steward with wider access."
        )


def _rivals(example: Example) -> list[Example]:
    verified = Example.objects.filter(source=example.source, status=Example.Status.VERIFIED)
    same = verified.filter(question_key=question_key(example.question)).exclude(pk=example.pk)
    return list(same.exclude(query_key=query_key(example.tool_args)))


def _replace_rivals(
    example: Example, seen: list[Example], change: Change, *, allowed: bool
) -> None:
    rivals = _rivals(example)
    if any(rival not in seen for rival in rivals):
        raise Conflict("This question needs a steward with wider access. Reword it, or ask one.")
    if rivals and not allowed:
        raise ConflictingExample(rivals)
    for rival in rivals:
        before = snapshot(rival)
        rival.status = Example.Status.REJECTED
        change.save(rival, before, Action.REPLACED)


def _set_aside_twin(example: Example) -> tuple[list[Any], int]:
    """Remove the example that an edit has made this one equal to. Gives its links and repeats."""
    example.derive()
    twins = Example.objects.filter(source=example.source, content_key=example.content_key)
    if (twin := twins.exclude(pk=example.pk).first()) is None:
        return [], 0
    if twin.status != Example.Status.PENDING:
        raise Conflict(
            f"The example {twin.pk} has this question and query already, and is {twin.status}. "
            "Change that one, and reject this one."
        )
    inherited = [*twin.links.all(), *twin.authors.all()], twin.repeats
    twin.delete()
    return inherited


def _set_note_status(user_id: int | None, note: Note, status: str, action: str) -> Note:
    _may_change(user_id, note)
    with transaction.atomic():
        note = _locked(note)
        before = snapshot(note)
        note.status = status
        Change(user_id).save(note, before, action)
    return note


def _may_change(user_id: int | None, subject: Subject) -> Principal:
    principal = steward(user_id, subject.source, f"change_{subject._meta.model_name}")
    if not seen_by(principal, subject.source, [subject.to_entry()])[0]:
        raise NotFound("There is no such entry.")
    return principal


def _locked(subject: S) -> S:
    """The row as it now stands, which no one else can change until the transaction ends."""
    MemoryState.advance(subject.source_id)
    if (fresh := type(subject).objects.filter(pk=subject.pk).first()) is None:
        raise NotFound("There is no such entry.")
    return fresh
