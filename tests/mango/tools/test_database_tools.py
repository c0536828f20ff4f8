import json
from datetime import UTC, datetime
from uuid import UUID

import pytest
from bson import Binary, Decimal128, Int64

from mango.tools import ExplainQueryTool, RunMQLTool, ToolRegistry, build_mongo_tools


@pytest.fixture
def tools(runner):
    return ToolRegistry([*build_mongo_tools(runner), ExplainQueryTool(runner)])


def seen_by_model(tools, result):
    return tools.get("run_mql").text_for_model(result, private=False)


async def test_a_hundred_collections_are_listed_in_groups_and_found_by_glob(tools, database):
    for name in [*(f"events_{number:03}" for number in range(99)), "Orders"]:
        database.create_collection(name)

    listed = (await tools.execute("list_collections")).data
    assert (listed["total"], listed["collections"]) == (100, ["Orders"])
    assert (listed["groups"][0]["pattern"], listed["groups"][0]["count"]) == ("events_*", 99)
    for pattern, total in (("events_01?", 10), ("order", 1), ("ord", 1), ("x*", 0)):
        assert (await tools.execute("search_collections", pattern=pattern)).data["total"] == total


async def test_stats_give_documents_and_size(tools, database):
    database.small.insert_one({})
    database.large.insert_many([{"n": n} for n in range(5)])
    one = (await tools.execute("collection_stats", collection="large")).data
    every = (await tools.execute("collection_stats")).data["collections"]
    assert one["documents"] == 5
    assert one["size_bytes"] > 0
    assert [size["collection"] for size in every] == ["large", "small"]


async def test_a_field_inside_arrays_is_inspected(tools, database):
    database.carts.insert_many([{"lines": [{"q": 2}, {"q": 9}]}, {"lines": [{"q": 2}]}])
    data = (await tools.execute("inspect_field", collection="carts", field="lines.q")).data
    assert data["commonest"] == [{"value": 2, "count": 2}, {"value": 9, "count": 1}]
    assert data["by_type"] == [{"type": "number", "count": 3, "min": 2, "max": 9}]


@pytest.mark.parametrize(
    ("tool", "args", "advice"),
    [
        ("describe_collection", {"collection": "crats"}, "carts"),
        ("describe_collection", {"colection": "carts"}, "Did you mean 'collection'"),
        ("describe_collection", {}, "needs the argument"),
        ("describe_collection", {"collection": ["carts"]}, "must be text"),
        ("collection_stats", {"collection": "crats"}, "carts"),
        ("inspect_field", {"collection": "carts", "field": "ownr"}, "owner"),
        ("run_mql", {"self": 1, "tool_name": 2}, "self"),
        ("run_sql", {}, "run_mql"),
    ],
)
async def test_a_wrong_call_fails_with_the_remedy(tools, database, tool, args, advice):
    database.carts.insert_one({"owner": "a"})
    result = await tools.execute(tool, **args)
    assert not result.success
    assert advice in result.error


async def test_explain_gives_plain_steps_and_the_work_done(tools, database):
    database.carts.insert_many([{"n": n} for n in range(20)])
    database.carts.create_index("n")
    result = await tools.execute(
        "explain_query", operation="find", collection="carts", filter={"n": 4}
    )
    assert result.data["steps"]
    assert result.data["execution"]["documents_examined"] == 1
    assert not result.data["execution"]["scans_collection"]


async def test_values_come_back_exactly_as_valid_json(tools, database):
    key = UUID("12345678-1234-4234-8234-123456789abc")
    moment = datetime(2026, 3, 1, 8, tzinfo=UTC)
    row = {"_id": Int64(2**53 + 1), "p": Decimal128("0.30"), "k": key, "t": moment}
    database.things.insert_one(row | {"v": float("nan")})
    result = await tools.execute("run_mql", operation="find", collection="things")
    assert json.loads(json.dumps(result.data["rows"], allow_nan=False)) == [
        {
            "_id": {"$numberLong": "9007199254740993"},
            "p": {"$numberDecimal": "0.30"},
            "k": {"$uuid": str(key)},
            "t": {"$date": "2026-03-01T08:00:00Z"},
            "v": {"$numberDouble": "NaN"},
        }
    ]


@pytest.mark.parametrize(("stored", "cut"), [(5, False), (6, True)])
async def test_the_row_cap_is_reported_with_the_true_total(runner, database, stored, cut):
    database.things.insert_many([{"n": n} for n in range(stored)])
    data = (await RunMQLTool(runner, 5).execute(operation="find", collection="things")).data
    assert (data["row_count"], data["truncated"]) == (5, cut)
    assert any("5 of 6 rows" in warning for warning in data["warnings"]) is cut


async def test_the_byte_cap_is_reported(tools, database):
    database.things.insert_many([{"text": "x" * 1_500_000} for _ in range(4)])
    result = await tools.execute("run_mql", operation="find", collection="things")
    assert (result.data["row_count"], result.data["truncated"]) == (2, True)
    assert "rows are large" in result.data["warnings"][-1]
    assert len(seen_by_model(tools, result)) < 13_000


async def test_the_model_gets_summaries_of_bulky_values_and_the_person_the_values(tools, database):
    bulky = {"vector": [0.25] * 768, "scan": Binary(b"x" * 900)}
    database.things.insert_many([{"_id": n, **bulky} for n in range(30)])
    result = await tools.execute("run_mql", operation="find", collection="things")
    rows = json.loads(seen_by_model(tools, result))["rows"]
    assert len(rows) == 30
    assert "768 numbers" in rows[0]["vector"]
    assert "900 bytes" in rows[0]["scan"]
    assert result.data["rows"][0]["vector"] == bulky["vector"]


async def test_the_model_is_told_when_it_sees_fewer_rows_than_the_person(tools, database):
    database.things.insert_many([{f"field{k}": "y" * 50 for k in range(20)} for _ in range(40)])
    result = await tools.execute("run_mql", operation="find", collection="things")
    assert "of the 40 rows" in json.loads(seen_by_model(tools, result))["warnings"][0]


@pytest.mark.parametrize(
    ("args", "rows"),
    [
        ({"operation": "count", "filter": {"n": 9}}, [{"count": 0}]),
        (
            {"operation": "aggregate", "pipeline": [{"$match": {"n": 9}}, {"$count": "k"}]},
            [{"k": 0}],
        ),
    ],
)
async def test_counting_nothing_gives_zero(tools, database, args, rows):
    database.things.insert_one({"n": 1})
    assert (await tools.execute("run_mql", collection="things", **args)).data["rows"] == rows


def test_two_tools_cannot_share_a_name(tools, runner):
    with pytest.raises(ValueError, match="already registered"):
        tools.register(RunMQLTool(runner))
