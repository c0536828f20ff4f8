"""Gives an installation its people and its past. Import it inside `mango shell`."""

import json
import uuid
from copy import copy
from itertools import cycle, islice

from django.contrib.auth.models import Group
from django.db import transaction

from accounts.models import AuditEvent, Grant, User
from accounts.tokens import make_token
from agent.models import Conversation, Source, Turn, TurnEvent

TURNS_PER_CONVERSATION = 5
CONVERSATIONS_AT_ONCE = 200


@transaction.atomic
def enrol(people: int) -> None:
    """Print their tokens. One more, the last, sees some rows only and not every field."""
    source, askers = Source.objects.get(), Group.objects.get(name="Askers")
    staff = Group.objects.create(name="staff")
    Grant.objects.create(group=staff, source=source, collection="*")
    users = [User.objects.create_user(f"person-{number}") for number in range(people + 1)]
    askers.user_set.add(*users)
    staff.user_set.add(*users[:-1])
    rows = json.dumps({"region": {"$in": ["Nordics", "Baltics"]}})
    Grant.objects.create(user=users[-1], source=source, collection="*", rows=rows, hide="cost")
    print(json.dumps([make_token(user) for user in users]))


def copy_turns(total: int) -> None:
    """Copy the newest turn, with its events and its audit trail, until there are so many."""
    model = Turn.objects.filter(answered_by=Turn.AnsweredBy.MODEL).latest("created_at")
    owners = cycle(User.objects.filter(groups__name="staff").values_list("pk", flat=True))
    while (missing := (total - Turn.objects.count()) // TURNS_PER_CONVERSATION) > 0:
        conversations = [
            Conversation(owner_id=owner, source_id=model.source_id, title=model.question)
            for owner in islice(owners, min(missing, CONVERSATIONS_AT_ONCE))
        ]
        _fill(conversations, model)


@transaction.atomic
def _fill(conversations: list[Conversation], model: Turn) -> None:
    turns = []
    for conversation in Conversation.objects.bulk_create(conversations) * TURNS_PER_CONVERSATION:
        turn = copy(model)
        turn.pk, turn.conversation, turn.owner_id = (
            uuid.uuid4(),
            conversation,
            conversation.owner_id,
        )
        turns.append(turn)
    Turn.objects.bulk_create(turns)
    events = list(model.events.values("number", "type", "data_json"))
    TurnEvent.objects.bulk_create(TurnEvent(turn=turn, **e) for turn in turns for e in events)
    audited = AuditEvent.objects.filter(turn_id=str(model.pk))
    trail = list(audited.values("kind", "actor", "source", "summary", "scope_id", "detail"))
    AuditEvent.objects.bulk_create(
        AuditEvent(turn_id=str(turn.pk), **event) for turn in turns for event in trail
    )
