import random

import pytest

from mango.core.errors import QueryError
from mango.core.query import Query
from mango.mql.compile import count_pipeline, to_pipeline
from mango.mql.parse import parse_query

KITS = [
    {
        "_id": 3,
        "name": "red kit",
        "at": [0.0, 0.2],
        "tags": ["a", "b", "c"],
        "parts": [{"n": 1, "sizes": [1, 2, 3]}, {"n": 5, "sizes": [4, 5]}, {"n": 9}],
        "box": {"labels": ["x", "y"], "colour": "red"},
    },
    {"_id": 1, "name": "red red box", "at": [0.0, 0.1], "tags": "a", "parts": [{"n": 2}, 7]},
    {"_id": 2, "name": "blue kit", "at": [0.0, 3.0], "tags": [], "parts": None, "box": 4},
]
POINT = {"type": "Point", "coordinates": [0, 0]}
SCORE = {"$meta": "textScore"}


@pytest.fixture(scope="module")
def kits(mongo_client):
    collection = mongo_client.compiling.kits
    collection.insert_many(KITS)
    for keys in ([("at", "2dsphere")], [("name", "text")]):
        collection.create_index(keys)
    yield collection
    mongo_client.drop_database("compiling")


def run(collection, operation, **args):
    query = parse_query({"operation": operation, "collection": collection.name, **args})
    return list(collection.aggregate(to_pipeline(query)))


@pytest.mark.parametrize(
    "args",
    [
        {"projection": {"name": 1, "_id": 0}, "sort": {"at.1": -1}, "limit": 2},
        {"projection": {"box": {"colour": 1}, "loud": {"$toUpper": "$name"}}},
        {"projection": {"tags": {"$slice": -2}}},
        {"projection": {"tags": {"$slice": [1, 1]}, "name": 1}},
        {"projection": {"tags": {"$slice": 1}, "name": 0}},
        {"projection": {"tags": {"$slice": 1}, "_id": 0}},
        {"projection": {"tags": {"$slice": 1}, "_id": 1}},
        {"projection": {"parts.sizes": {"$slice": 1}}},
        {"projection": {"box": {"labels": {"$slice": 1}}, "name": 1}},
        {"projection": {"parts": {"$elemMatch": {"n": {"$gt": 3}}}, "name": 1}},
        {"filter": {"parts.n": {"$gt": 1}}, "projection": {"parts.$": 1}},
        {"filter": {"parts.n": 5}, "projection": {"parts.sizes.$": 1}},
        {"filter": {"box.labels": "y"}, "projection": {"box.labels.$": 1, "_id": 0}},
        {"filter": {"$text": {"$search": "red"}}, "projection": {"s": SCORE}, "sort": {"s": SCORE}},
        {"filter": {"at": {"$near": {"$geometry": POINT, "$maxDistance": 50_000}}}},
        {"filter": {"$and": [{"at": {"$nearSphere": [0, 4]}}, {"_id": {"$gt": 1}}]}},
        {"sort": {"$natural": -1}, "limit": 2},
        {"sort": {"$natural": -1}},
        {"filter": {"_id": {"$gt": 0}}, "sort": {"$natural": 1}},
    ],
    ids=str,
)
def test_a_find_gives_what_the_native_command_gives(kits, args):
    native = kits.database.command("find", kits.name, **args)["cursor"]["firstBatch"]
    assert native
    assert run(kits, "find", **args) == native


def random_value(chance, depth=0):
    kind = chance.random() if depth < 4 else 0
    if kind < 0.35:
        return chance.choice([1, 2, 2.5, "x", "y", None, True])
    if kind < 0.65:
        return [random_value(chance, depth + 1) for _ in range(chance.randrange(3))]
    return {key: random_value(chance, depth + 1) for key in "ab" if chance.random() < 0.8}


def test_distinct_and_count_agree_with_the_native_commands_on_irregular_documents(database):
    chance = random.Random(7)
    database.odd.insert_many({"k": k % 20, "a": random_value(chance)} for k in range(200))
    for k in range(20):
        for path in ("a", "a.b", "a.a.b", "a.0", "a.1.a", "nowhere"):
            rows = run(database.odd, "distinct", distinct_field=path, filter={"k": k})
            native = database.odd.distinct(path, {"k": k})
            assert sorted(repr(row[path]) for row in rows) == sorted(map(repr, native)), path
    for conditions in ({}, {"a.b": None}, {"a": {"$size": 2}}):
        expected = [{"count": database.odd.count_documents(conditions)}]
        assert run(database.odd, "count", filter=conditions) == expected


def test_distinct_is_sorted_and_can_be_limited_or_counted(kits):
    rows = run(kits, "distinct", distinct_field="parts.n", sort={"parts.n": -1}, limit=3)
    assert rows == [{"parts.n": 9}, {"parts.n": 5}, {"parts.n": 2}]
    assert run(kits, "count", distinct_field="tags") == [{"count": 3}]


def test_a_filter_that_a_middleware_sets_on_an_aggregate_is_applied(kits):
    query = Query("aggregate", "kits", filter={"_id": 1}, pipeline=[{"$count": "n"}])
    assert list(kits.aggregate(to_pipeline(query))) == [{"n": 1}]


def test_the_total_is_of_the_rows_that_the_query_has(kits):
    for query, total in [
        (Query("find", "kits", sort={"name": 1}), 3),
        (Query("find", "kits", limit=2), 2),
        (Query("distinct", "kits", distinct_field="parts.n"), 4),
    ]:
        assert list(kits.aggregate(count_pipeline(query))) == [{"count": total}]


def test_a_positional_projection_needs_a_condition():
    with pytest.raises(QueryError, match="needs a condition"):
        to_pipeline(Query("find", "kits", projection={"parts.$": 1}))
