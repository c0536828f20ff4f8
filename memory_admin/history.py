"""Records each change that a steward makes, so that it can be shown and undone."""

import json
import uuid
from copy import copy
from typing import TypeAlias

from django.contrib.auth import get_user_model
from django.utils import timezone

from agent.access import load_principal
from memory_admin.models import CatalogueEntry, Example, Note, Revision
from memory_admin.visibility import seen_by

Subject: TypeAlias = Example | Note | CatalogueEntry

HISTORY_SHOWN = 100
_COLUMNS = {Example: "example", Note: "note", CatalogueEntry: "catalogue_entry"}


def snapshot(subject: Subject) -> dict[str, str]:
    return {name: str(getattr(subject, name)) for name in subject.REVISED}


def as_it_was(subject: Subject, values: dict[str, str]) -> Subject:
    earlier = copy(subject)
    for name, value in values.items():
        setattr(earlier, name, value)
    return earlier


def history_of(user_id: int | None, subject: Subject) -> list[Revision]:
    """Newest first, without the changes whose old or new wording this person may not see."""
    revisions = list(subject.revisions.select_related("author")[:HISTORY_SHOWN])
    states = [as_it_was(subject, values) for r in revisions for values in (r.before, r.after)]
    principal = load_principal(user_id, subject.source)
    seen = seen_by(principal, subject.source, [state.to_entry() for state in states])
    return [r for place, r in enumerate(revisions) if all(seen[2 * place : 2 * place + 2])]


class Change:
    """One act of one person, which may touch several rows. Use it in a transaction."""

    def __init__(self, user_id: int | None) -> None:
        self.user_id = user_id
        self.at = timezone.now()
        self._batch = uuid.uuid4()
        person = get_user_model().objects.filter(pk=user_id).first() if user_id else None
        self.name = person.get_username() if person else "operator"

    def save(self, subject: Subject, before: dict[str, str] | None, action: str) -> None:
        """Save the subject, with a revision if it is new or differs from `before`."""
        changed = snapshot(subject) != before
        if changed:
            self.sign(subject)
        subject.save()
        if changed:
            self.revision(subject, before, action).save()

    def sign(self, subject: Subject) -> None:
        if not isinstance(subject, CatalogueEntry):
            subject.reviewed_by_id, subject.reviewed_at = self.user_id, self.at
        if isinstance(subject, Example):
            subject.verified_by = self.name if subject.status == Example.Status.VERIFIED else ""

    def revision(self, subject: Subject, before: dict[str, str] | None, action: str) -> Revision:
        return Revision(
            **{_COLUMNS[type(subject)]: subject},
            author_id=self.user_id,
            action=action,
            batch=self._batch,
            created_at=self.at,
            before_json="" if before is None else json.dumps(before),
            after_json=json.dumps(snapshot(subject)),
        )
