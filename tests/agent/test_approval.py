from datetime import timedelta

import pytest
from django.utils import timezone

from agent.models import Source, Turn
from agent.sources.runtime import forget_runtime
from tests.agent.cast import COUNT, COUNT_ARGS, LIST, refusal, types
from tests.support.scripted_model import run_mql


@pytest.fixture
def paused(owner, model):
    owner.review_first()
    model.play(COUNT)
    return owner.ask()


def test_a_staged_query_waits_and_runs_once_approved(owner, model, paused, source):
    path = f"turns/{paused['turn_id']}"
    assert (paused["status"], paused["result"]) == ("awaiting_approval", None)
    assert paused["approval"]["tool_args"] == COUNT_ARGS and paused["approval"]["steps"]
    assert types(owner.events(paused["turn_id"])) == ["session", "approval_required", "done"]
    busy = owner.post("ask", {"question": "And?", "session_id": paused["session_id"]})
    assert refusal(busy) == (409, "conversation_busy")
    forget_runtime(source.pk)
    model.play("There are 3.")

    turn = owner.post(f"{path}/approve").json()

    assert (turn["status"], turn["iterations"], turn["approval"]) == ("answered", 2, None)
    assert turn["result"]["rows"] == [{"count": 3}]
    assert types(owner.events(turn["turn_id"])).count("done") == 1
    assert refusal(owner.post(f"{path}/approve")) == (409, "not_awaiting_approval")


def test_approval_is_for_that_call_alone(owner, model, paused):
    path, first = f"turns/{paused['turn_id']}/approve", paused["approval"]["approval_id"]
    model.play(LIST)

    again = owner.post(path, {"approval_id": first}).json()

    assert again["status"] == "awaiting_approval"
    assert again["approval"]["tool_args"]["operation"] == "find"
    assert refusal(owner.post(path, {"approval_id": first})) == (409, "approval_changed")


def test_a_rejected_query_does_not_run(owner, model, paused):
    turn = owner.post(f"turns/{paused['turn_id']}/reject").json()

    assert (turn["status"], turn["result"]) == ("cancelled", None)
    assert "tool_call" not in types(owner.events(turn["turn_id"]))


def test_an_analyst_may_edit_it_and_a_bad_edit_loses_nothing(owner, model, paused):
    path = f"turns/{paused['turn_id']}/approve"
    writes = {"operation": "aggregate", "collection": "orders", "pipeline": [{"$out": "copy"}]}
    assert owner.post(path, {"tool_args": writes}).status_code == 400
    assert owner.post(path, {"tool_args": "count"}).status_code == 400
    model.play("There are 2.")

    turn = owner.post(path, {"tool_args": COUNT_ARGS | {"filter": {"region": "EU"}}}).json()

    assert turn["result"]["rows"] == [{"count": 2}]


def test_an_asker_may_approve_but_not_edit(teammate, model):
    teammate.review_first()
    model.play(COUNT, "There are 2.")
    path = f"turns/{teammate.ask()['turn_id']}/approve"

    edit = teammate.post(path, {"tool_args": COUNT_ARGS | {"filter": {"total": 10}}})

    assert refusal(edit) == (403, "access_denied")
    assert teammate.post(path, {"tool_args": COUNT_ARGS}).json()["status"] == "answered"


def test_approval_expires(owner, paused):
    Turn.objects.update(approval_expires_at=timezone.now() - timedelta(seconds=1))

    assert refusal(owner.post(f"turns/{paused['turn_id']}/approve")) == (409, "approval_expired")
    assert Turn.objects.get().status == "failed"


def test_access_is_checked_again(owner, model, paused):
    owner.change_grant(rows='{"region": "EU"}')

    assert refusal(owner.post(f"turns/{paused['turn_id']}/approve")) == (403, "access_denied")
    assert (Turn.objects.get().status, Turn.objects.get().results) == ("failed", [])
    assert len(model.requests) == 1


def test_only_a_plan_that_reads_too_much_is_staged(owner, model, database):
    database.orders.insert_many({"region": "US", "total": n} for n in range(100, 150))
    database.orders.create_index("total")
    Source.objects.update(scan_limit=20)
    for args, staged in [
        (COUNT_ARGS | {"filter": {"region": "EU"}}, True),
        (COUNT_ARGS | {"filter": {"total": {"$gt": 0}}}, True),
        (COUNT_ARGS | {"filter": {"total": 30}}, False),
        ({"operation": "find", "collection": "orders", "limit": 2}, False),
        ({"operation": "count", "collection": "staff"}, False),
        ({"operation": "count", "collection": "nowhere"}, False),
    ]:
        model.reset()
        model.play(run_mql(**args), "Done.")
        assert (owner.ask()["status"] == "awaiting_approval") is staged, args
