import json
from contextlib import suppress
from datetime import UTC, datetime
from uuid import UUID

import pytest
from bson import Binary, Code, DatetimeMS, Decimal128, Int64, ObjectId, Regex, json_util
from hypothesis import given, settings
from hypothesis import strategies as st

from mango.core import ejson
from mango.core.clock import Clock
from mango.core.errors import QueryError
from mango.mql.parse import parse_query

CLOCK = Clock(now=datetime(2031, 8, 13, 9, 30, tzinfo=UTC))
HEX = "0123456789abcdef01234567"
UID = UUID(int=77)
DAY = datetime(2030, 2, 3, tzinfo=UTC)
seeded = settings(derandomize=True, max_examples=80, deadline=None, database=None)


def parse(operation="find", clock=CLOCK, **args):
    return parse_query({"operation": operation, "collection": "things", **args}, clock)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"$date": "2030-02-03"}, DAY),
        ({"$date": "2030-2-3 00:00 UTC"}, DAY),
        ({"$date": "2030-02-03T02:00+02:00"}, DAY),
        ({"$date": {"$numberLong": "1896307200000"}}, DAY),
        ({"$date": {"$numberLong": "500000000000000"}}, DatetimeMS(500000000000000)),
        ({"$periodStart": "3 February 2030"}, DAY),
        ({"$periodEnd": "last week"}, datetime(2031, 8, 11, tzinfo=UTC)),
        ("ISODate('2030-02-03')", DAY),
        ("new Date(2030, 1, 3)", DAY),
        ("new Date()", CLOCK.now),
        (f'ObjectId("{HEX}")', ObjectId(HEX)),
        ('NumberDecimal("1.10")', Decimal128("1.10")),
        ("NumberLong(9007199254740995)", Int64(9007199254740995)),
        ({"$uuid": str(UID)}, UID),
        ({"$binary": "AQI=", "$type": "80"}, Binary(b"\1\2", 128)),
        ("/^bo/i", Regex("^bo", "i")),
        ("/home/", "/home/"),
        ("Long(er) stay (2 nights)", "Long(er) stay (2 nights)"),
        (DAY, DAY),
        (DAY.date(), DAY),
    ],
)
def test_a_literal_is_decoded_wherever_it_stands(written, meant):
    query = parse(filter={"$or": [{"a": {"$elemMatch": {"b": {"$in": [written]}}}}]})
    assert query.filter == {"$or": [{"a": {"$elemMatch": {"b": {"$in": [meant]}}}}]}


def test_a_date_without_an_offset_is_in_the_askers_zone():
    query = parse(clock=Clock(time_zone="Asia/Tokyo"), filter={"a": {"$date": "2030-02-03"}})
    assert query.filter == {"a": datetime(2030, 2, 2, 15, tzinfo=UTC)}


def test_query_operators_and_literal_text_are_not_taken_for_values():
    conditions = {
        "a": {"$regex": "x", "$options": "i"},
        "b": {"$type": "date"},
        "$expr": {"$eq": ["$c", {"$literal": "ISODate('2030-02-03')"}]},
    }
    assert parse(filter=conditions).filter == conditions


def test_shell_text_is_read_with_its_key_order():
    text = f"""[ // newest first
        {{$match: {{shop.id: ObjectId('{HEX}'), name: /a\\/b/i, code: {{$regex: '\\d'}},}}}},
        '{{"$sort": {{"z": "desc", "a": 1}}}}']"""
    match, order = parse("aggregate", pipeline=text).pipeline
    assert match["$match"] == {
        "shop.id": ObjectId(HEX),
        "name": Regex("a\\/b", "i"),
        "code": {"$regex": "\\d"},
    }
    assert list(order["$sort"].items()) == [("z", -1), ("a", 1)]


def test_empty_arguments_are_ignored():
    query = parse(
        "count", filter="{}", pipeline=[], sort=None, limit=0, distinct_field="", skip=None
    )
    assert query.to_args() == {"operation": "count", "collection": "things"}


MATCH = {"$match": {"a": 1}}
GROUP = {"$group": {"_id": "$b"}}


@pytest.mark.parametrize(
    ("operation", "args", "pipeline"),
    [
        (
            "aggregate",
            {"pipeline": [GROUP], "filter": {"a": 1}, "sort": [["_id", -1]], "limit": "3"},
            [MATCH, GROUP, {"$sort": {"_id": -1}}, {"$limit": 3}],
        ),
        ("aggregate", {"projection": ["a"]}, [{"$project": {"a": 1}}]),
        ("find", {"pipeline": GROUP}, [GROUP]),
        ("count", {"pipeline": [MATCH, GROUP]}, [MATCH, GROUP, {"$count": "count"}]),
        ("count", {"pipeline": [MATCH, {"$count": "n"}]}, [MATCH, {"$count": "n"}]),
    ],
)
def test_another_operations_argument_is_honoured(operation, args, pipeline):
    query = parse(operation, **args)
    assert query.to_args() == {
        "operation": "aggregate",
        "collection": "things",
        "pipeline": pipeline,
    }


def test_a_count_takes_a_pipeline_of_matches_as_its_filter():
    query = parse("count", filter={"b": 2}, pipeline=[MATCH])
    assert (query.operation, query.filter) == ("count", {"$and": [{"b": 2}, {"a": 1}]})


def nested(depth):
    value = {}
    for _ in range(depth):
        value = {"$and": [value]}
    return value


@pytest.mark.parametrize(
    ("args", "says"),
    [
        ({"filtr": {"a": 1}}, "Did you mean 'filter'"),
        ({"skip": 5}, r"\$skip stage"),
        ({"operation": "deleteMany"}, "only reads"),
        ({"operation": "countDocuments"}, "Did you mean 'count'"),
        ({"collection": None}, "Name the collection"),
        *[({"limit": limit}, "positive whole") for limit in (-1, 1.5, True, "ten", 1e30)],
        ({"operation": "count", "limit": 5}, "cap the count"),
        ({"distinct_field": "a"}, "does not use"),
        ({"operation": "distinct"}, "needs 'distinct_field'"),
        ({"operation": "distinct", "distinct_field": "a", "sort": {"b": 1}}, "other fields"),
        ({"operation": "count", "pipeline": [{"$group": {"_id": 0, "n": {"$sum": 1}}}]}, "rows"),
        ({"pipeline": [{"$limit": 3}], "sort": {"a": 1}}, "before or after"),
        ({"filter": {"a": {"$date": "2030-02-30"}}}, "a day that exists"),
        ({"filter": {"a": 'ISODate("2030-04-31")'}}, "a day that exists"),
        ({"filter": {"a": {"$oid": "12"}}}, "24 hexadecimal"),
        ({"filter": {"a": {"$periodEnd": "since May"}}}, "that bound"),
        ({"filter": {"a": {"$date": "2030-02-03", "$lt": 1}}}, "alone"),
        ({"filter": {"a": 2**64}}, "64 bits"),
        ({"filter": {"a": Code("1")}}, "JavaScript"),
        ({"filter": '{"a": {"$gt": 1}, "a": {"$lt": 5}}'}, "twice"),
        ({"filter": "{a: new Date(Date.now() - 1)}"}, "no arithmetic"),
        ({"pipeline": '[{"$match": {"a": 1}}'}, "where the text ends"),
        ({"filter": nested(3000)}, "levels deep"),
        ({"filter": "[" * 100_000}, "levels deep"),
        ({"filter": {"a": {"$in": list(range(60_000))}}}, "values"),
        ({"filter": {"a": "x" * 600_000}}, "characters"),
        ({"pipeline": [{"$facet": {"a": [MATCH] * 200}}]}, "stages"),
    ],
)
def test_bad_arguments_are_refused_with_the_reason(args, says):
    with pytest.raises(QueryError, match=says):
        parse(**args)


scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False),
    st.text("ab \"'\\\n{}:,é😀", max_size=6),
    st.uuids(),
    st.binary(min_size=12, max_size=12).map(ObjectId),
    st.decimals(-1000, 1000, places=2).map(Decimal128),
    st.integers(-(10**9), 10**10).map(lambda seconds: datetime.fromtimestamp(seconds, UTC)),
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("zya", max_size=2), inner),
    max_leaves=8,
)
CANONICAL = json_util.CANONICAL_JSON_OPTIONS.with_options(uuid_representation=4)


@seeded
@given(values)
def test_every_way_of_writing_a_value_gives_it_back(value):
    conditions = {"z": {"$eq": value}, "a": 1}
    canonical = json_util.dumps(conditions, json_options=CANONICAL)
    forms = [conditions, ejson.to_json(conditions), ejson.dumps(conditions), canonical]
    for form in [*forms, json.loads(canonical)]:
        assert ejson.dumps(parse(filter=form).filter) == ejson.dumps(conditions)


NAMES = "$date $oid $binary $numberLong $numberDecimal $timestamp $regularExpression $match $group"
keys = st.sampled_from(
    [*NAMES.split(), "$lookup", "$and", "$slice", "pipeline", "from", "a", "_id"]
)
pieces = st.sampled_from([*"{}[](),:'\"/1a ", "ISODate(", "new Date(", "$match", "\\u", "1e999"])
junk = st.recursive(
    scalars | st.lists(pieces).map("".join),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2),
    max_leaves=6,
)


@settings(seeded, max_examples=150)
@given(junk)
def test_junk_is_refused_or_parses_to_a_query_that_parses_to_itself(value):
    for operation in ("find", "aggregate", "count"):
        for argument in ("filter", "projection", "sort", "limit", "pipeline", "collection"):
            query = None
            with suppress(QueryError):
                query = parse(operation, **{argument: value})
            assert query is None or parse_query(query.to_args()).to_args() == query.to_args()
