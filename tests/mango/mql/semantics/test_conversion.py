from datetime import UTC, datetime
from uuid import UUID

import pytest
from bson import Binary, Decimal128, Int64, ObjectId

from mango.core.errors import QueryError
from mango.schema.cache import ProfileCache

ANN, BOB = ObjectId("5f00000000000000000000a1"), ObjectId("5f00000000000000000000b2")
TAG = UUID("0b9d3c52-6e1f-4a7b-8c20-94d5e6f7a8b9")


def at(month, day, hour=0):
    return datetime(2031, month, day, hour, tzinfo=UTC)


DOCUMENTS = {
    "loans": [
        {
            "out": at(3, 1, 3),
            "member": ANN,
            "fine": Decimal128("0.10"),
            "rate": 0.1,
            "late": True,
            "shelf": 4,
            "tag": Binary.from_uuid(TAG),
            "barcode": Int64(2**53 + 3),
            "renewed": [at(3, 2, 9), at(3, 9, 9)],
            "books": [{"copy": ANN, "due": at(4, 1, 12)}],
        },
        {
            "out": at(3, 31, 18),
            "member": BOB,
            "fine": Decimal128("12.30"),
            "rate": 0.7,
            "late": False,
            "shelf": 11,
            "barcode": Int64(2**53 + 4),
            "renewed": [at(3, 5, 9)],
            "books": [{"copy": BOB, "due": at(5, 1, 12)}],
        },
        {"out": at(4, 1), "member": BOB, "late": False, "shelf": 11, "slots": [[1], [3]]},
    ],
    "imports": [
        {
            "stamp": "2031-03-01T03:00:00.000Z",
            "day": "2031-03-01",
            "zoned": "2031-03-01T01:00:00+09:00",
            "seen_at": int(at(3, 1, 3).timestamp()),
            "ymd": 20310301,
            "pages": "90",
            "who": str(ANN),
            "either": ANN,
            "when": at(3, 1, 3),
            "cost": 5,
            "lent": True,
            "bound": "N",
            "slashed": "01/03/2031",
        },
        {
            "stamp": "2031-03-31T18:00:00.000Z",
            "day": "2031-03-31",
            "zoned": "2031-02-28T20:00:00-08:00",
            "seen_at": int(at(3, 31, 18).timestamp()),
            "ymd": 20310331,
            "pages": "410",
            "who": str(BOB),
            "either": str(ANN),
            "when": "2031-03-31T18:00:00Z",
            "cost": "7.50",
            "lent": "Y",
            "bound": "Y",
            "slashed": "31/03/2031",
        },
    ],
    "members": [{"_id": ANN, "name": "Ann", "since": at(1, 5)}, {"_id": BOB, "name": "Bob"}],
    "clubs": [{"people": [str(ANN), str(BOB)]}, {"people": []}],
}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"out": {"$gte": "2031-03-02"}}, [2, 3]),
        ({"out": {"$lte": "2031-03-31"}}, [1, 2]),
        ({"out": {"$gt": "2031-03-31"}}, [3]),
        ({"out": "2031-03-31"}, [2]),
        ({"out": "2031-03"}, [1, 2]),
        ({"out": "31 March 2031"}, [2]),
        ({"out": {"$ne": "2031-03-31"}}, [1, 3]),
        ({"out": {"$in": ["2031-03-01", "2031-04-01"]}}, [1, 3]),
        ({"out": {"$nin": ["2031-03-01", "2031-04-01", None]}}, [2]),
        ({"out": {"$not": {"$lt": "2031-03-31T20:00+02:00"}}}, [2, 3]),
        ({"out": {"$gte": int(at(3, 31).timestamp()) * 1000}}, [2, 3]),
        ({"out": {"$nin": [None, ""]}}, [1, 2, 3]),
        ({"renewed": "2031-03-05"}, [2]),
        ({"renewed": {"$elemMatch": {"$gt": "2031-03-06", "$lt": "2031-04-01"}}}, [1]),
        ({"books": {"$elemMatch": {"copy": str(BOB), "due": "2031-05-01"}}}, [2]),
        ({"books.0.copy": {"$all": [str(ANN)]}}, [1]),
        ({"$or": [{"member": str(ANN)}, {"out": "2031-04-01"}]}, [1, 3]),
        ({"out": {"$lt": "2031-12-01", "$lte": "2031-03-01"}}, [1]),
        ({"out": {"$lte": "9999-12-31"}}, [1, 2, 3]),
        ({"books": {"copy": str(BOB), "due": "2031-05-01T12:00Z"}}, [2]),
        ({"renewed": ["2031-03-05T09:00Z"]}, [2]),
        ({"slots": {"$elemMatch": {"$elemMatch": {"$gt": 2}}}}, [3]),
        ({"fine": 0.1}, [1]),
        ({"fine": {"$lte": 12.3, "$gt": 0.1}}, [2]),
        ({"rate": {"$numberDecimal": "0.7"}}, [2]),
        ({"shelf": {"$gt": "9"}}, [2, 3]),
        ({"barcode": str(2**53 + 3)}, [1]),
        ({"late": "true"}, [1]),
        ({"late": 0}, [2, 3]),
        ({"tag": str(TAG)}, [1]),
        ({"$expr": {"$lt": ["2031-03-31", "$out"]}}, [3]),
        ({"$expr": {"$eq": ["$out", "2031-03-01"]}}, [1]),
        ({"$expr": {"$ne": ["$out", "2031-03-01"]}}, [2, 3]),
        ({"$expr": {"$in": ["$member", [str(ANN)]]}}, [1]),
        ({"$expr": {"$in": [str(BOB), {"$ifNull": ["$books.copy", []]}]}}, [2]),
        ({"$expr": {"$eq": [{"$month": "$out"}, "04"]}}, [3]),
    ],
)
async def test_a_literal_takes_the_stored_type(library, query, expected):
    assert await library.ids("loans", query) == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"stamp": {"$gte": {"$date": "2031-03-31T18:00:00Z"}}}, [2]),
        ({"stamp": "2031-03-31"}, [2]),
        ({"stamp": {"$lte": "2031-03-31"}}, [1, 2]),
        ({"day": {"$gte": {"$date": "2031-03-31T00:00:00Z"}}}, [2]),
        ({"zoned": {"$gte": "2031-03-01"}}, [2]),
        ({"zoned": "2031-02-28"}, [1]),
        ({"seen_at": {"$gte": {"$date": "2031-03-02T00:00:00Z"}}}, [2]),
        ({"seen_at": "2031-03-01"}, [1]),
        ({"ymd": {"$lte": "2031-03-01"}}, [1]),
        ({"pages": {"$gt": 100}}, [2]),
        ({"pages": 90}, [1]),
        ({"who": {"$oid": str(BOB)}}, [2]),
        ({"who": str(BOB)}, [2]),
        ({"either": str(ANN)}, [1, 2]),
        ({"either": {"$ne": {"$oid": str(ANN)}}}, []),
        ({"when": {"$gte": "2031-03-01", "$lte": "2031-03-31"}}, [1, 2]),
        ({"when": {"$lt": {"$date": "2031-04-01T00:00:00Z"}}}, [1, 2]),
        ({"when": "2031-03-31"}, [2]),
        ({"cost": {"$gt": 4}}, [1, 2]),
        ({"cost": 7.5}, [2]),
        ({"lent": True}, [1, 2]),
        ({"lent": {"$in": ["yes", 1]}}, [1, 2]),
        ({"bound": False}, [1]),
        ({"$expr": {"$gte": ["$when", "2031-03-01"]}}, [1, 2]),
        ({"$expr": {"$eq": ["$either", str(ANN)]}}, [1, 2]),
        ({"$expr": {"$eq": ["$either", "$who"]}}, [1]),
        ({"$expr": {"$eq": [{"$dayOfMonth": "$seen_at"}, 31]}}, [2]),
        ({"$expr": {"$eq": [{"$year": {"$toDate": "$seen_at"}}, 2031]}}, [1, 2]),
        ({"$expr": {"$eq": [{"$dayOfMonth": "$stamp"}, 31]}}, [2]),
    ],
)
async def test_a_literal_meets_text_epochs_and_mixed_fields(library, query, expected):
    assert await library.ids("imports", query) == expected


JOIN = {"$lookup": {"from": "members", "localField": "member", "foreignField": "_id", "as": "m"}}
DUE = {"$filter": {"input": "$books", "as": "b", "cond": {"$gte": ["$$b.due", "2031-04-15"]}}}
DAY = {"$dateToString": {"date": "$out", "format": "%Y-%m-%d"}}
SINCE = [{"$match": {"since": {"$lt": "2031-02-01"}, "$expr": {"$eq": ["$_id", "$$who"]}}}]


@pytest.mark.parametrize(
    ("pipeline", "expected"),
    [
        ([JOIN, {"$match": {"m.since": "2031-01-05"}}], [1]),
        ([{"$set": {"due": DUE}}, {"$match": {"due.0": {"$exists": True}}}], [2]),
        ([{"$set": {"out": DAY}}, {"$match": {"out": "2031-03-31"}}], [2]),
        ([{"$project": {"x": {"y": "$out"}}}, {"$match": {"x.y": "2031-03-31"}}], [2]),
        (
            [{"$group": {"_id": "$shelf", "z": {"$min": "$out"}}}, {"$match": {"z": "2031-03-31"}}],
            [11],
        ),
        (
            [
                {
                    "$lookup": {
                        "from": "members",
                        "let": {"who": "$member"},
                        "pipeline": SINCE,
                        "as": "m",
                    }
                },
                {"$unwind": "$m"},
            ],
            [1],
        ),
        (
            [
                {"$facet": {"f": [{"$match": {"member": str(BOB)}}]}},
                {"$unwind": "$f"},
                {"$replaceWith": "$f"},
                {"$match": {"out": {"$gt": "2031-03-31"}}},
            ],
            [3],
        ),
        (
            [
                {"$match": {"late": True}},
                {"$unionWith": {"coll": "loans", "pipeline": [{"$match": {"out": "2031-04-01"}}]}},
            ],
            [1, 3],
        ),
        (
            [{"$bucket": {"groupBy": "$out", "boundaries": ["2031-03-01", "2031-04-01", "2032"]}}],
            [at(3, 1), at(4, 1)],
        ),
    ],
)
async def test_types_are_followed_through_stages(library, pipeline, expected):
    assert await library.ids("loans", pipeline) == expected


async def test_the_repaired_query_stays_plain(library):
    result = await library.run("loans", {"member": str(ANN), "out": {"$lte": "2031-03-31"}})
    assert result.query.filter == {"member": ANN, "out": {"$lt": at(4, 1)}}
    assert not result.warnings


async def test_days_and_groups_are_in_the_askers_zone(library):
    zone = "America/Chicago"
    assert await library.ids("loans", {"out": "2031-02-28"}, zone=zone) == [1]
    assert await library.ids("imports", {"stamp": {"$lte": "2031-02-28"}}, zone=zone) == [1]
    assert await library.ids("loans", [{"$group": {"_id": {"$month": "$out"}}}], zone=zone) == [
        2,
        3,
    ]
    stated = {"$month": {"date": "$out", "timezone": "UTC"}}
    assert await library.ids("loans", [{"$group": {"_id": stated}}], zone=zone) == [3, 4]
    assert await library.ids("imports", [{"$group": {"_id": {"$month": "$day"}}}], zone=zone) == [3]


@pytest.mark.parametrize(
    ("collection", "key", "expected"),
    [
        ("imports", "who", [["Ann"], ["Bob"]]),
        ("imports", "either", [["Ann"], ["Ann"]]),
        ("clubs", "people", [["Ann", "Bob"], []]),
    ],
)
async def test_a_join_on_keys_of_different_types_is_repaired(library, collection, key, expected):
    join = {"$lookup": JOIN["$lookup"] | {"localField": key}}
    result = await library.run(collection, [join, {"$sort": {"_id": 1}}])
    assert [sorted(member["name"] for member in row["m"]) for row in result.rows] == expected
    assert set(result.rows[0]) == {"_id", "m", *DOCUMENTS[collection][0]}
    assert [warning.code for warning in result.warnings] == ["join_types"]


async def test_a_join_through_let_is_repaired(library):
    join = {"from": "members", "let": {"who": "$who"}, "pipeline": SINCE, "as": "m"}
    assert await library.ids("imports", [{"$lookup": join}, {"$unwind": "$m"}]) == [1]


@pytest.mark.parametrize(
    ("collection", "query", "says"),
    [
        ("loans", {"out": {"$lte": "2031-02-30"}}, "holds dates"),
        ("loans", {"out": {"$gte": "03/04/2031"}}, "Write a real date"),
        ("loans", {"out": {"$regex": "^2031"}}, "matches only text"),
        ("loans", {"member": "Ann"}, "24 hexadecimal digits"),
        ("loans", {"shelf": {"$ne": "poetry"}}, "holds numbers such as 11, 4"),
        ("loans", {"books": "Emma"}, "holds documents"),
        ("loans", {"shelf": {"$gt": "$rate"}}, "use $expr"),
        ("loans", {"$expr": {"$gt": ["$out", "soon"]}}, "holds dates"),
        ("loans", [{"$lookup": JOIN["$lookup"] | {"localField": "out"}}], "can match nothing"),
        ("imports", {"slashed": {"$gte": {"$date": "2031-03-02T00:00:00Z"}}}, "$dateFromString"),
    ],
)
async def test_what_can_never_match_is_refused(library, collection, query, says):
    with pytest.raises(QueryError) as refusal:
        await library.run(collection, query)
    assert says in refusal.value.message
    assert "such as" not in refusal.value.without_values


async def test_one_misfit_among_alternatives_only_warns(library):
    for query in ({"shelf": {"$in": [4, "top"]}}, {"$or": [{"shelf": 4}, {"shelf": "top"}]}):
        result = await library.run("loans", query)
        assert [row["_id"] for row in result.rows] == [1]
        assert [warning.code for warning in result.warnings] == ["type_mismatch"]


async def test_a_form_that_the_sample_missed_is_still_matched(library):
    scans, profiles = library.database.scans, ProfileCache()
    scans.insert_many({"_id": n, "member": ANN} for n in range(1500))
    await library.ids("scans", {"member": str(BOB)}, profiles=profiles)
    scans.insert_one({"_id": -1, "member": str(BOB), "added": at(6, 1, 8)})
    for query in ({"member": str(BOB)}, {"member": {"$oid": str(BOB)}}, {"added": "2031-06-01"}):
        assert await library.ids("scans", query, profiles=profiles) == [-1]
