import pytest

from mango import Grant, MangoAgent, Policy
from mango.tools import ToolRegistry, VisualizeDataTool, build_mongo_tools
from tests.support.scripted_model import call, run_mql

TOTALS = run_mql(
    operation="aggregate",
    collection="orders",
    pipeline=[{"$group": {"_id": {"region": "$region"}, "total": {"$sum": "$total"}}}],
)


@pytest.fixture
def agent(model, runner, database):
    database.orders.insert_one({"region": "canary-region", "total": 7001})
    tools = ToolRegistry([*build_mongo_tools(runner), VisualizeDataTool()])
    return MangoAgent(model.service(), tools, runner)


def chart(**args):
    return call("visualize_data", args)


async def test_the_chart_joins_the_result_that_it_is_for(agent, model):
    model.play(TOTALS, chart(chart_type="pie", x="_id.region", y="total"), "Done.")
    [result] = (await agent.ask("Totals as a pie")).results
    assert result["chart"] == {"type": "pie", "x": "_id.region", "y": ["total"]}


async def test_a_later_turn_charts_the_rows_as_the_hooks_left_them(agent, model, database):
    @agent.after_query
    def round_totals(ctx, query, rows):
        return [{**row, "total": 7000} for row in rows]

    model.play(TOTALS, "Done.", chart(chart_type="bar"), "Done.")
    first = await agent.ask("Totals?")
    database.orders.drop()
    second = await agent.ask("As bars")
    assert second.result == {**first.result, "chart": {"type": "bar"}}
    assert second.result["rows"][0]["total"] == 7000


async def test_a_result_from_before_access_narrowed_is_not_charted(agent, model):
    model.play(TOTALS, "Done.", chart(), "I can't.")
    await agent.ask("Totals?")
    agent.before_turn(lambda ctx: Policy([Grant("orders", rows={"region": "EU"})]))
    assert (await agent.ask("As bars")).result is None
    assert "no rows to chart" in model.requests[-1].shown


async def test_in_private_mode_charting_shows_the_model_no_value(agent, model):
    agent.before_turn(lambda ctx: Policy.allow_all(private=True))
    model.play(TOTALS, chart(chart_type="bar"), "Done.")
    assert (await agent.ask("Totals as bars")).result["chart"] == {"type": "bar"}
    assert "canary-region" not in model.shown and "7001" not in model.shown


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        ({"chart_type": "radar"}, "must be one of: bar"),
        ({"y": ["totals"]}, "Did you mean 'total'?"),
        ({"y": ["_id.region"]}, "does not hold numbers"),
        ({"y": 3}, "list of column names"),
        ({"colour": "red"}, "no argument 'colour'"),
    ],
)
async def test_a_chart_that_cannot_be_drawn_is_refused_with_advice(agent, model, args, advice):
    model.play(TOTALS, chart(**args), "Done.")
    assert "chart" not in (await agent.ask("Totals?")).result
    assert advice in model.requests[-1].messages[-1].content


async def test_outside_a_conversation_there_is_nothing_to_chart():
    assert "Run a query" in (await VisualizeDataTool().execute(chart_type="bar")).error
