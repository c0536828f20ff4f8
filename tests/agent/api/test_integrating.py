"""What a program that calls the API relies on, beyond one question and its answer."""

import base64

from agent.models import Source, Turn
from mango.mql.limits import MAX_DEPTH, MAX_STAGES
from memory_admin.models import Example
from tests.agent.cast import COUNT, COUNT_ARGS, eventually, refusal, sse_events, types
from tests.agent.conftest import enrol
from tests.support.scripted_model import call, fail, run_mql

FORGET = call("delete_last_memory_entry")


def stream(person, question, **fields):
    return sse_events(person.post("ask/stream", {"question": question, **fields}))


def test_over_a_stream_a_session_takes_back_its_own_last_entry(owner, model):
    in_eu = run_mql(**COUNT_ARGS, filter={"region": "EU"})
    model.play(COUNT, "3.", in_eu, "2.", FORGET, "Deleted.")
    session_id = stream(owner, "What is our order tally?")[0]["session_id"]
    stream(owner, "What is the European tally?")
    eventually(lambda: Example.objects.count() == 2)

    events = stream(owner, "That query was wrong, delete it", session_id=session_id)

    assert [event["success"] for event in events if event["type"] == "tool_result"] == [True]
    kept = Example.objects.filter(status="pending")
    assert [example.question for example in kept] == ["What is the European tally?"]


def test_an_export_with_saved_queries_imports_as_it_came(source, model):
    steward = enrol("steward", "Stewards", source, collection="*")
    model.play(COUNT, "3.")
    steward.ask("What is our order tally?")
    eventually(Example.objects.exists)
    export = steward.get("memory/export").json()

    assert steward.post("memory/import", export).json() == {"imported": 1}
    assert Example.objects.get().status == "pending"
    refused = steward.post("memory/import", [{"question": "No query"}, {"type": "text"}])
    assert refusal(refused) == (400, "invalid_entries")
    assert all(f"entry {number}" in refused.json()["error"]["message"] for number in (1, 2))


def test_a_stream_tells_of_a_failed_call_and_counts_the_retry(owner, model):
    wrong, right = (run_mql(**COUNT_ARGS, filter={"total": {op: 15}}) for op in ("$gteq", "$gt"))
    model.play(wrong, right, "2.")

    events = stream(owner, "Which orders top 15, in number?")

    failed, worked = (event for event in events if event["type"] == "tool_result")
    assert (failed["success"], worked["success"]) == (False, True)
    assert "$gteq" in failed["preview"] and failed["error_code"] and "error_code" not in worked
    assert (events[-1]["retries_made"], events[-1]["iterations"]) == (1, 3)


def test_a_models_rate_limit_is_typed_retryable_and_rolled_back(owner, model):
    model.always(fail(429))
    events = stream(owner, "a doomed greeting")
    model.always("Hello.")

    turn = owner.ask("Hi", session_id=events[0]["session_id"])

    assert types(events) == ["session", "error"]
    assert (events[-1]["code"], events[-1]["retryable"]) == ("model_rate_limited", True)
    assert turn["answer"] == "Hello." and "doomed" not in model.requests[-1].shown


def test_past_the_rate_limit_a_caller_is_told_how_long_to_wait(owner, settings):
    settings.MANGO_RATE_LIMIT = "1/hour"
    owner.get("me")

    refused = owner.post("ask/stream", {"question": "Hi"})

    assert refusal(refused) == (429, "rate_limited")
    assert 0 < int(refused["Retry-After"]) <= 3600
    assert not Turn.objects.exists()


def test_a_query_past_a_limit_is_refused_with_that_limit(owner):
    deep = {"total": 10}
    for _ in range(MAX_DEPTH // 2 + 1):
        deep = {"$and": [deep]}
    long = COUNT_ARGS | {"operation": "aggregate", "pipeline": [{"$skip": 0}] * (MAX_STAGES + 1)}

    for body, limit in [(COUNT_ARGS | {"filter": deep}, MAX_DEPTH), (long, MAX_STAGES)]:
        refused = owner.post("query", body)
        assert refused.status_code == 400 and str(limit) in refused.json()["error"]["message"]


def test_lists_are_filtered_and_a_made_up_cursor_is_refused(owner):
    Source.objects.update(description="Outdoor gear")

    assert len(owner.get("sources?search=GEAR").json()["results"]) == 1
    assert owner.get("sources?search=books").json()["results"] == []
    for position in (b"o=x", b"p=soon", b"p=9999-12-31T23:59:59-23:00"):
        reply = owner.get(f"conversations?cursor={base64.b64encode(position).decode()}")
        assert reply.status_code == 400 or reply.json()["results"] == []
