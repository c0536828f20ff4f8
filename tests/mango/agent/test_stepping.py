import json

import pytest

from mango import AccessDenied, AgentState, ApprovalRequired, Grant, Policy
from mango.agent import Decision
from tests.support.agent_steps import COUNT, count_orders, last_tool_result
from tests.support.scripted_model import Call, Reply, call


def needs_approval(ctx, call):
    raise ApprovalRequired("Check it first.")


def test_a_tool_is_staged_until_the_caller_runs_it(agent, model):
    ran = []
    agent.before_query(lambda ctx, query: ran.append(ctx.user))
    model.play(count_orders(), "There are 3.")
    assert agent.state is AgentState.START

    staged = agent.chat("How many?", user="ana")
    assert (agent.state, ran) == (AgentState.TOOL_STAGED, [])
    assert agent.staging_tool == {"name": "run_mql", "args": COUNT}
    assert agent.staging_response is staged

    assert agent.chat(run_tool=True).text == "There are 3."
    assert (agent.state, agent.staging_tool, ran) == (AgentState.IDLE, None, ["ana"])
    assert json.loads(agent.tool_response)["rows"] == [{"count": 3}]
    assert agent.conversation_length == 4


async def test_several_calls_are_staged_one_at_a_time(agent, model):
    model.play(Reply("", [Call("list_collections", {}), Call("run_mql", COUNT)]), "There are 3.")
    agent.chat("How many?")
    await agent.achat(run_tool=True)
    assert (agent.staging_tool["name"], len(model.requests)) == ("run_mql", 1)
    assert agent.chat(run_tool=True).text == "There are 3."


def test_a_message_turns_down_the_staged_call(agent, model):
    model.play(count_orders(), "As you wish.")
    agent.chat("How many?")
    assert agent.chat("No, leave it").text == "As you wish."
    assert "chose not to run" in last_tool_result(model)
    assert model.requests[-1].messages[-1].content == "No, leave it"


def test_standing_prompts_and_goals_lead_to_task_complete(make_agent, model):
    agent = make_agent(goals=["Audit the orders"], init_prompt="Begin.", next_prompt="Go on.")
    agent.constraints.append("Be brief")
    model.play("Ready.", call("task_complete", {}), "All done.", "Hello.")
    agent.chat()
    agent.chat("Finish")
    agent.chat(run_tool=True)

    assert agent.state is AgentState.STOP
    assert "- Audit the orders" in model.requests[0].system
    assert "- Be brief" in model.requests[0].system
    asked = [m.content for m in model.requests[1].messages if m.role == "user"]
    assert asked == ["Begin.", "Go on.\n\nFinish"]


def test_a_step_with_nothing_to_do_says_so(agent):
    with pytest.raises(ValueError, match="No tool is staged"):
        agent.chat(run_tool=True)
    with pytest.raises(ValueError, match="nothing to send"):
        agent.chat()


async def test_ask_stages_a_call_that_needs_approval(agent, model):
    agent.before_tool(needs_approval)
    model.play(count_orders(), "There are 3.")
    with pytest.raises(ApprovalRequired, match="Check it first"):
        await agent.ask("How many?")
    assert "task_complete" not in model.requests[0].tools
    assert (await agent.achat(run_tool=True)).text == "There are 3."


async def test_a_new_question_ends_the_staged_turn(agent, model):
    endings = []
    agent.before_tool(needs_approval)
    agent.after_turn(lambda ctx, outcome: endings.append(outcome.status))
    model.play(count_orders(), "Hello.")
    kinds = [event["type"] async for event in agent.ask_stream("How many?")]
    await agent.ask("Hi")
    assert kinds == ["approval_required", "done"]
    assert (endings, agent.state) == (["cancelled", "answered"], AgentState.IDLE)


@pytest.fixture
async def paused(agent, model):
    agent.before_tool(needs_approval)
    model.play(count_orders())
    return json.loads(json.dumps((await agent.begin("How many?").run()).paused))


async def test_a_paused_turn_goes_on_in_another_agent(paused, make_agent, model):
    model.play("There are 3.")
    outcome = await make_agent().resume(paused, Decision(True)).run()
    assert (outcome.result["rows"], outcome.iterations) == ([{"count": 3}], 2)


async def test_approval_covers_only_the_staged_call(paused, agent, model):
    model.play(count_orders(filter={"status": "paid"}))
    outcome = await agent.resume(paused, Decision(True)).run()
    assert outcome.status == "awaiting_approval"
    assert outcome.staged.tool_args["filter"] == {"status": "paid"}


async def test_an_edited_call_runs_and_the_model_is_told(paused, agent, model):
    model.play("There is 1.")
    edit = COUNT | {"filter": {"status": "open"}}
    outcome = await agent.resume(paused, Decision(True, edit)).run()
    assert outcome.result["rows"] == [{"count": 1}]
    assert "changed the call" in last_tool_result(model)


async def test_a_rejected_call_never_runs(paused, agent, model):
    outcome = await agent.resume(paused, Decision(False)).run()
    assert (outcome.status, outcome.tool_calls_made, len(model.requests)) == ("cancelled", [], 1)


async def test_a_paused_turn_does_not_go_on_once_access_narrows(paused, agent, model):
    agent.before_turn(lambda ctx: Policy([Grant("orders", hide=["buyer"])]))
    with pytest.raises(AccessDenied, match="access has changed"):
        await agent.resume(paused, Decision(True)).run()
    assert len(model.requests) == 1
