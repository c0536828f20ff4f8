import json

import pytest

from mango.core.errors import ModelError
from tests.support.agent_steps import COUNT, count_orders, of_type, stream, words_on_screen
from tests.support.scripted_model import Call, Reply, call, say


async def test_figures_without_a_query_are_taken_back_and_retried(agent, model):
    model.play("June came to 18,400.", count_orders(), "There are 3.")
    events = await stream(agent, "What about June?")
    assert of_type(events, "answer_reset")
    assert words_on_screen(events) == "There are 3."
    assert agent.conversation_length == 4


async def test_figures_without_a_query_are_marked_the_second_time(agent, model):
    model.always("June came to 18,400.")
    events = await stream(agent, "What about June?")
    assert len(model.requests) == 2
    assert words_on_screen(events) == events[-2]["text"]
    assert events[-2]["text"].startswith("**Not from the data:**")


async def test_looking_at_the_schema_backs_no_figure(agent, model):
    model.play(call("list_collections", {}), "There are 912.", count_orders(), "There are 3.")
    assert (await agent.ask("How many?")).answer == "There are 3."


@pytest.mark.parametrize(
    "reply",
    [
        "Do you mean 2025 or 2026?",
        "Which size counts as large?\n- Over 100\n- Over 500",
        "I have no data on weather for 14–20 December 2026.",
        "As I said, there are 3.",
    ],
)
async def test_numbers_that_claim_nothing_new_are_let_through(agent, model, reply):
    model.play(count_orders(), "There are 3.", reply)
    await agent.ask("How many?")
    assert (await agent.ask("And the large ones?")).answer == reply


async def test_the_models_own_arithmetic_is_pointed_out(agent, model):
    model.play(count_orders(), "There are 3, or 36 a year.")
    outcome = await agent.begin("How many?").run()
    assert outcome.details["unchecked_figures"] == ["36"]


async def test_an_empty_reply_gets_one_retry(agent, model):
    model.play("", "Hello.", "", " ")
    assert (await agent.ask("Hi")).answer == "Hello."
    with pytest.raises(ModelError, match="empty reply twice"):
        await agent.ask("Hi")


@pytest.mark.parametrize("ending", ["length", "drop"])
async def test_a_cut_off_call_never_runs(agent, model, ending):
    model.always(Reply("", [Call("run_mql", COUNT)], ending=ending))
    ran = []
    with pytest.raises(ModelError):
        await agent.ask("Hi", lambda *seen: ran.append(seen))
    assert ran == []


async def test_a_cut_off_answer_is_taken_back(agent, model):
    model.play(say("The orders are ", "mostly", ending="length"), "Hello.")
    assert words_on_screen(await stream(agent, "Hi")) == "Hello."


async def test_a_call_written_as_text_is_run_and_never_shown(agent, model):
    written = json.dumps({"name": "run_mql", "parameters": COUNT})
    model.play(say(written[:9], written[9:]), "There are 3.")
    events = await stream(agent, "How many?")
    assert of_type(events, "result")[0]["rows"] == [{"count": 3}]
    assert "{" not in "".join(event["text"] for event in of_type(events, "answer_delta"))


async def test_a_call_as_text_that_cannot_be_read_is_reported(agent, model):
    model.always('<tool_call>{"name": "run_mql", "arguments": {"collection": ')
    with pytest.raises(ModelError, match="tool calling"):
        await agent.ask("Hi")


async def test_an_unknown_tool_gets_a_suggestion(agent, model):
    model.play(call("run_mongo_mql", COUNT), "Sorry.")
    await agent.ask("Hi")
    assert "run_mql" in model.requests[1].messages[-1].content
