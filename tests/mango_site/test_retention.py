from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone

from accounts.models import AuditEvent, AuditScope, User
from agent.jobs.running import run_job
from agent.jobs.schedule import queue_nightly
from agent.models import Conversation, Job, Source, Turn
from mango_site.retention import apply_retention
from memory_admin.models import Authorship, Example, Note, TurnLink
from tests.support.cast import browser_client

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def source():
    return Source.objects.create(name="shop")


def ago(days):
    return timezone.now() - timedelta(days=days)


def talk(person, source, title, *, idle=0, status="answered"):
    conversation = Conversation.objects.create(
        owner=person, source=source, title=title, created_at=ago(900), updated_at=ago(idle)
    )
    return Turn.objects.create(
        conversation=conversation, owner=person, source=source, status=status
    )


def example_from(turn, question, status):
    example = Example.objects.create(source=turn.source, question=question, status=status)
    Authorship.objects.create(example=example, user=turn.owner)
    TurnLink.objects.create(example=example, turn=turn)


def names(model, field):
    return set(model.objects.values_list(field, flat=True))


def run_the_night():
    queue_nightly(timezone.now())
    run_job(Job.objects.get(kind=apply_retention.name).pk)
    assert Job.objects.get(kind=apply_retention.name).state == "done"


def test_by_default_only_expired_sessions_go(owner, source):
    talk(owner, source, "old", idle=800)
    AuditEvent.objects.create(summary="old", at=ago(800))
    Session.objects.create(session_key="expired", expire_date=ago(1))
    Session.objects.create(session_key="current", expire_date=ago(-1))
    run_the_night()
    assert "old" in names(Conversation, "title") & names(AuditEvent, "summary")
    assert names(Session, "pk") == {"current"}


def test_idle_conversations_go_and_their_verified_examples_stay(owner, source, settings):
    settings.MANGO_KEEP_CONVERSATIONS_DAYS = 30
    example_from(talk(owner, source, "idle", idle=31), "Kept?", "verified")
    talk(owner, source, "used lately", idle=29)
    talk(owner, source, "waiting", idle=31, status="awaiting_approval")
    run_the_night()
    assert names(Conversation, "title") == {"used lately", "waiting"}
    assert names(Example, "question") == {"Kept?"}


def test_old_audit_events_go_with_the_scopes_that_only_they_used(settings):
    settings.MANGO_KEEP_AUDIT_DAYS = 365
    AuditEvent.objects.all().delete()
    old, shared = (AuditScope.objects.create(digest=name) for name in ("old", "shared"))
    AuditEvent.objects.bulk_create(
        AuditEvent(summary="old", at=ago(366), scope=scope) for scope in [old, shared] * 150
    )
    AuditEvent.objects.create(summary="recent", at=ago(364), scope=shared)
    run_the_night()
    assert names(AuditEvent, "summary") == {"recent"}
    assert names(AuditScope, "digest") == {"shared"}


def test_deleting_a_person_takes_their_conversations_and_private_memory(
    owner, teammate, superuser, source
):
    example_from(talk(owner, source, "first"), "Private?", "pending")
    example_from(talk(owner, source, "second"), "Verified?", "verified")
    example_from(talk(teammate, source, "a teammate's"), "A teammate's?", "pending")
    for status in ("pending", "verified"):
        Note.objects.create(source=source, author=owner, text=status, status=status)

    browser_client(superuser).post(f"/admin/accounts/user/{owner.pk}/delete/", {"post": "yes"})

    assert not User.objects.filter(pk=owner.pk).exists()
    assert names(Conversation, "title") == {"a teammate's"}
    assert names(Example, "question") == {"Verified?", "A teammate's?"}
    assert names(Note, "text") == {"verified"}
