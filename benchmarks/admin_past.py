"""A made-up year of use of the demo shop, for the admin. Import it once Django is set up."""

import json
import random
from collections.abc import Iterator
from datetime import timedelta
from itertools import product

from django.db import transaction
from django.utils import timezone

from accounts.models import AuditEvent, User
from agent.access import load_principal
from agent.models import Conversation, Source, Turn
from mango.core.query import Document
from memory_admin.models import Example, MemoryState, Note, TurnLink

TURNS_PER_CONVERSATION = 5
TURNS_PER_EXAMPLE = 10
TURNS_PER_NOTE = 100
AT_ONCE = 1_000
MODEL = "example-model"
OUTCOMES = {
    ("answered", "model"): 58,
    ("answered", "verified"): 27,
    ("answered", "reader"): 9,
    ("declined", ""): 4,
    ("failed", ""): 2,
}
STATES = {"pending": 1, "shipped": 2, "delivered": 3, "cancelled": 4}


def questions() -> Iterator[tuple[str, Document]]:
    for total, (state, code), region in product(range(0, 10**6, 5), STATES.items(), ("EU", "NA")):
        conditions = {"status": code, "region": region, "total": {"$gt": total + 50}}
        yield (
            f"How many {state} orders over {total + 50} were there in {region}?",
            {"operation": "count", "collection": "orders", "filter": conditions},
        )


class Past:
    def __init__(self, source: Source, people: list[User]) -> None:
        self._source = source
        self._policies = {user: load_principal(user.pk, source).policy for user in people}
        self._dice = random.Random(1)
        self._questions = questions()
        self._examples: list[Example] = []
        self._now = timezone.now()

    def grow_to(self, turns: int) -> None:
        """Examples, notes and audit events grow with the turns."""
        while Turn.objects.count() < turns:
            with transaction.atomic():
                self._remember()
                self._ask()

    def _remember(self) -> None:
        dice, examples, notes = self._dice, [], []
        for _ in range(AT_ONCE // TURNS_PER_EXAMPLE):
            question, args = next(self._questions)
            status = dice.choices(["pending", "verified", "rejected"], [6, 3, 1])[0]
            example = Example(source=self._source, question=question, status=status)
            example.tool_args = args
            example.repeats = int(dice.paretovariate(1.5))
            example.uses = dice.randrange(40) if status == "verified" else 0
            example.created_at = self._now - timedelta(dice.uniform(0, 365))
            examples.append(example)
        for example in examples[: AT_ONCE // TURNS_PER_NOTE]:
            text = f"Finance asks this each quarter: {example.question}"
            status = dice.choice(["pending", "verified", "verified"])
            notes.append(Note(source=self._source, text=text, status=status))
        version = MemoryState.advance(self._source.pk)
        for row in (*examples, *notes):
            row.derive()
            row.version = version
        self._examples += Example.objects.bulk_create(examples)
        Note.objects.bulk_create(notes)

    def _ask(self) -> None:
        people = self._dice.choices(list(self._policies), k=AT_ONCE // TURNS_PER_CONVERSATION)
        conversations = Conversation.objects.bulk_create(
            Conversation(owner=user, source=self._source, title="Orders") for user in people
        )
        asked = [self._turn(each) for each in conversations * TURNS_PER_CONVERSATION]
        Turn.objects.bulk_create(turn for turn, _ in asked)
        TurnLink.objects.bulk_create(
            TurnLink(turn=turn, example=example, query_key=example.query_key)
            for turn, example in asked
        )
        AuditEvent.objects.bulk_create(
            AuditEvent(
                kind="query",
                actor=str(turn.owner),
                source=self._source.name,
                summary=turn.question,
                turn_id=str(turn.pk),
            )
            for turn, _ in asked
        )

    def _turn(self, conversation: Conversation) -> tuple[Turn, Example]:
        dice = self._dice
        assert conversation.owner is not None
        policy = self._policies[conversation.owner]
        example = self._examples[int(len(self._examples) * dice.random() ** 4)]
        [(status, by)] = dice.choices(list(OUTCOMES), list(OUTCOMES.values()))
        when, count = self._now - timedelta(365 * dice.random() ** 1.5), dice.randrange(900)
        rating = dice.choices(["", "up", "down"], [80, 16, 4])[0]
        result = {
            "reading": "Count orders.",
            "query": example.tool_args,
            "rows": [{"count": count}],
        }
        turn = Turn(
            conversation=conversation,
            owner=conversation.owner,
            source=self._source,
            question=example.question,
            question_key=example.question.casefold(),
            status=status,
            answered_by=by,
            answer=f"There were {count}.",
            results_json=json.dumps([result]),
            history_json=json.dumps([result] * 10),
            policy_json=json.dumps(policy.to_dict()),
            policy_key=policy.fingerprint,
            latency_ms=dice.randrange(1500, 9000) if by == "model" else dice.randrange(30, 300),
            created_at=when,
            rating=rating,
            feedback_at=when if rating else None,
            verdict=dice.choices(["", "correct", "corrected", "wrong"], [90, 8, 1, 1])[0],
        )
        if by == "model":
            turn.model_name = MODEL
            turn.input_tokens, turn.output_tokens = dice.randrange(3000, 9000), dice.randrange(500)
        return turn, example
