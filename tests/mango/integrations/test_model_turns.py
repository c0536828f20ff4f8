"""A whole turn on each vendor's wire, from the question to a real database and back."""

import base64
import json

import pytest

from mango import MangoAgent
from mango.tools import RunMQLTool, ToolRegistry
from tests.support.scripted_model import WIRES, call

BUSIEST = {
    "operation": "aggregate",
    "collection": "bikes",
    "pipeline": [{"$sort": {"trips": -1, "_id": 1}}, {"$limit": 1}],
}
EVERYTHING = {"operation": "find", "collection": "bikes"}


@pytest.fixture(params=WIRES)
def agent(request, model, database, runner):
    database.bikes.insert_many([{"_id": "red", "trips": 9}, {"_id": "blue", "trips": 2}])
    registry = ToolRegistry()
    registry.register(RunMQLTool(runner))
    return MangoAgent(model.service(request.param), registry, runner)


async def test_a_cut_call_is_not_run_and_the_next_one_is(agent, model):
    signature = base64.b64encode(b"opaque seal").decode()
    model.play(call("run_mql", EVERYTHING, ending="length"))
    model.play(call("run_mql", BUSIEST, signature=signature), "The red one.", "You are welcome.")

    response = await agent.ask("Which bike is busiest?")
    await agent.ask("Thank you.")

    assert (response.answer, response.tool_calls_made) == ("The red one.", ["run_mql"])
    for request in model.requests[2:]:
        (result,) = request.tool_results
        assert json.loads(result)["rows"] == [{"_id": "red", "trips": 9}]


async def test_a_call_written_as_text_is_run_and_never_shown(agent, model):
    model.play(json.dumps({"name": "run_mql", "parameters": BUSIEST}, indent=1), "The red one.")

    events = [event async for event in agent.ask_stream("Which bike is busiest?", deltas=True)]

    assert "".join(e["text"] for e in events if e["type"] == "answer_delta") == "The red one."
    assert [e["rows"] for e in events if e["type"] == "result"] == [[{"_id": "red", "trips": 9}]]
