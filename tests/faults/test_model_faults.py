import itertools
from contextlib import ExitStack, closing

import pytest

from tests.faults.people import count_orders, until
from tests.support.installation import SECONDS_TO_WAIT
from tests.support.scripted_model import Call, Gate, Reply, hang, run_mql, say

QUESTION = "Why do people buy from us?"
COUNT_ORDERS = {"operation": "count", "collection": "orders"}


def chunk(**delta):
    return {"choices": [{"index": 0, "delta": delta}]}


def call_piece(index, **function):
    return chunk(tool_calls=[{"index": index, "function": function}])


def endless_text():
    return itertools.repeat(chunk(content="and so on, " * 20))


def endless_thought():
    return itertools.repeat(chunk(reasoning_content="Let me think again. " * 500))


def endless_calls():
    return (call_piece(n, name="list_collections", arguments="{}") for n in itertools.count())


def endless_argument():
    opening = call_piece(0, name="run_mql", arguments='{"collection": "')
    return itertools.chain([opening], itertools.repeat(call_piece(0, arguments="x" * 100)))


class Endless(list):
    """A raw stream without end, which holds at `gate` once it has begun."""

    def __init__(self, events, gate):
        self._events = itertools.chain(itertools.islice(events, 10), [gate], events)

    def __iter__(self):
        return self._events


def test_a_model_that_hangs_for_many_holds_up_nobody_else_and_each_can_stop(site, model):
    # More than any pool of threads or connections that they might be holding.
    hanging = 40
    model.play(*(hang() for _ in range(hanging)))
    with ExitStack() as streams:
        waiting = [streams.enter_context(site.asker.streaming(QUESTION)) for _ in range(hanging)]
        model.wait_for_requests(hanging)
        site.bystander.is_answered()
        for events in waiting:
            site.asker.post(f"turns/{next(events)['turn_id']}/cancel")
            assert until(events, "done")["status"] == "cancelled"
    assert all(request.abandoned.wait(SECONDS_TO_WAIT) for request in model.requests[:hanging])


def test_a_model_that_falls_silent_is_given_up_on(open_site, model):
    with closing(open_site(MANGO_MODEL_TIMEOUT=4)) as site:
        model.play(say("Because ", Gate()))
        reply = site.asker.ask(QUESTION)
        error = reply.json()["error"]
        assert (reply.status_code, error["code"]) == (502, "model_timeout")
        assert "Try again" in error["message"]
        assert model.requests[0].abandoned.wait(SECONDS_TO_WAIT)
        site.asker.is_answered(session_id=reply.json()["session_id"])


@pytest.mark.parametrize("flood", [endless_text, endless_thought, endless_calls, endless_argument])
def test_a_reply_without_end_is_cut_off_and_none_of_it_is_used(site, model, flood):
    gate = Gate()
    model.play(Reply(raw=Endless(flood(), gate)))
    with site.asker.streaming(QUESTION) as events:
        assert gate.reached.wait(SECONDS_TO_WAIT)
        gate.release()
        site.bystander.is_answered()
        *before, error = events
    assert (error["code"], error["retryable"]) == ("model_flood", True)
    assert "Ask again" in error["message"]
    assert "tool_call" not in {event["type"] for event in before}
    assert model.requests[0].abandoned.wait(SECONDS_TO_WAIT)
    assert site.asker.turn(error["turn_id"])["answer"] == error["message"]


def test_a_huge_argument_is_neither_run_nor_stored(site, model):
    model.play(run_mql(**COUNT_ORDERS, filter={"total": "x" * 1_500_000}))
    turn = site.asker.ask(QUESTION).json()
    assert turn["error"]["code"] == "model_flood"
    assert len(site.asker.get(f"turns/{turn['turn_id']}/events").text) < 10_000


def test_a_model_that_never_stops_calling_tools_is_stopped(site, model):
    model.always(run_mql(**COUNT_ORDERS))
    turn = site.asker.ask(QUESTION).json()
    model.always(count_orders)
    assert (turn["status"], turn["iterations"]) == ("declined", 9)
    assert "smaller parts" in turn["answer"]


@pytest.mark.parametrize("ending", ["drop", "eof"])
def test_a_dropped_stream_is_taken_back_and_asked_for_again(site, model, ending):
    model.play(say("Because of our pri", ending=ending), "Because of our service.")
    with site.asker.streaming(QUESTION) as events:
        until(events, "answer_reset")
        words = [event["text"] for event in events if event["type"] == "answer_delta"]
    assert "".join(words) == "Because of our service."


def test_a_stream_that_drops_twice_runs_nothing_and_says_so(site, model):
    model.play(*[Reply(calls=[Call("run_mql", COUNT_ORDERS)], ending="drop")] * 2)
    with site.asker.streaming(QUESTION) as events:
        *before, error = events
    assert [event["type"] for event in before] == ["session"]
    assert "Ask again" in error["message"]
    site.asker.is_answered(session_id=before[0]["session_id"])
