"""Telling a steward what they have just changed, each entry's history, and undoing."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.text import Truncator
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, ngettext
from django.views.decorators.http import require_POST

from mango.core.errors import MangoError
from memory_admin import curation
from memory_admin.admin.base import JUST_DONE, user_id
from memory_admin.history import Subject, history_of, snapshot
from memory_admin.models import Revision

MOST_AT_ONCE = 200
FAILURES_SHOWN = 10
# `result_summary` is left out: it tells of rows that were read with someone else's access.
LABELS = {
    "status": gettext_lazy("Status"),
    "question": gettext_lazy("Question"),
    "query_text": gettext_lazy("Query"),
    "phrasings": gettext_lazy("Other phrasings"),
    "text": gettext_lazy("Text"),
    "terms": gettext_lazy("Terms"),
    "collection": gettext_lazy("Collection"),
    "field": gettext_lazy("Field"),
    "description": gettext_lazy("Description"),
    "synonyms": gettext_lazy("Synonyms"),
}


@dataclass(frozen=True)
class Step:
    revision: Revision
    changes: list[tuple[object, str, str]]
    undoable: bool


def steps_of(request: HttpRequest, subject: Subject) -> list[Step]:
    present = snapshot(subject)
    return [
        Step(revision, _shown_changes(revision), place == 0 and revision.after == present)
        for place, revision in enumerate(history_of(user_id(request), subject))
    ]


def _shown_changes(revision: Revision) -> list[tuple[object, str, str]]:
    shown: list[tuple[object, str, str]] = []
    for name, old, new in revision.changes:
        if name in LABELS:
            shown.append((LABELS[name], old, new))
        elif name == "slots_json":
            shown.append((_("Slots"), "", _("corrected") if new else _("as Mango finds them")))
    return shown


def quoted(subject: Subject) -> str:
    return f"“{Truncator(str(subject)).chars(70)}”"


def announce(request: HttpRequest, text: str, subjects: Sequence[Subject], since: datetime) -> None:
    """Say on the next page what was done, with a button that takes it back."""
    own = {"author": user_id(request), "created_at__gte": since}
    latest = (subject.revisions.filter(**own).first() for subject in subjects)
    request.session[JUST_DONE] = {"text": text, "revisions": [r.pk for r in latest if r]}


def apply_to_each(
    request: HttpRequest, subjects: Iterable[Any], change: Callable[[int, Any], Any], done: str
) -> None:
    """One that fails is named, and does not hold up the rest. `done` is such as "Promoted"."""
    started, changed, failures = timezone.now(), [], []
    chosen = list(subjects)
    if len(chosen) > MOST_AT_ONCE:
        messages.error(request, _("Select at most %d at a time.") % MOST_AT_ONCE)
        return
    for subject in chosen:
        try:
            changed.append(change(user_id(request), subject))
        except MangoError as error:
            failures.append(f"{quoted(subject)}: {error.message}")
    _report(request, failures)
    if changed:
        what = quoted(changed[0]) if len(changed) == 1 else _("%d entries") % len(changed)
        announce(request, f"{done} {what}.", changed, started)


def _report(request: HttpRequest, failures: Sequence[str]) -> None:
    for failure in failures[:FAILURES_SHOWN]:
        messages.error(request, failure)
    if (more := len(failures) - FAILURES_SHOWN) > 0:
        messages.error(request, _("%d more were left as they are.") % more)


@require_POST
def undo_view(request: HttpRequest) -> HttpResponse:
    ids = [pk for pk in request.POST.getlist("revision") if pk.isdecimal() and len(pk) < 19]
    if not ids:
        raise Http404
    revisions = list(Revision.objects.filter(pk__in=ids[:MOST_AT_ONCE]))
    undone, failures = 0, [] if revisions else [_("There is no such entry.")]
    for revision in revisions:
        try:
            curation.undo(user_id(request), revision)
            undone += 1
        except MangoError as error:
            failures.append(error.message)
    _report(request, failures)
    if undone:
        said = ngettext("Undid %d change.", "Undid %d changes.", undone)
        messages.success(request, said % undone)
    back = request.POST.get("next", "")
    is_ours = back.startswith("/") and url_has_allowed_host_and_scheme(back, allowed_hosts=None)
    return redirect(back if is_ours else reverse("admin:index"))
