import random
from datetime import UTC, datetime

import pytest

from mango.core.clock import Clock
from mango.core.errors import QueryError
from mango.core.query import Query
from mango.mql import operators
from mango.mql.describe import describe_query, summarise_query
from mango.mql.guard import guard_query

TAKINGS = Query(
    "aggregate",
    "ticket_sales",
    pipeline=[
        {"$match": {"state": {"$in": ["paid", "used"]}}},
        {"$group": {"_id": "$venueName", "takings": {"$sum": {"$multiply": ["$price", "$seats"]}}}},
        {"$sort": {"takings": -1, "_id": 1}},
        {"$limit": 3},
    ],
)


def test_each_step_is_one_plain_sentence():
    assert describe_query(TAKINGS) == [
        "Start with all records in ticket sales.",
        "Keep those where state is “paid” or “used”.",
        "Group by venue name, and for each group work out the total of (price times seats) "
        "(as “takings”).",
        "Sort by takings (highest first), then by venue name (lowest first).",
        "Keep the first 3.",
    ]


def test_the_summary_leads_with_what_is_worked_out():
    assert summarise_query(TAKINGS).startswith(
        "The total of (price times seats) in ticket sales where state is “paid” or “used”, by venue"
    )


@pytest.mark.parametrize(
    ("conditions", "words"),
    [
        ({"a": 1, "$or": [{"b": None}, {"c": True}]}, "a is 1 and (b is empty, or c is yes)"),
        ({"a": {"$regex": "^St\\.", "$options": "i"}}, "a starts with “St.” (ignoring case)"),
        ({"a": {"$elemMatch": {"n": {"$lte": 2}}}}, "a has an entry where (n is at most 2)"),
        ({"$expr": {"$gt": [{"$size": "$a"}, 2]}}, "the number of entries in a is more than 2"),
    ],
)
def test_conditions_are_put_in_words(conditions, words):
    assert (
        summarise_query(Query("count", "pets", conditions)) == f"The number of pets where {words}"
    )


def test_dates_are_shown_in_the_askers_zone_with_the_last_day_that_counts():
    start, end = datetime(2030, 5, 5, 15, tzinfo=UTC), datetime(2030, 5, 12, 15, tzinfo=UTC)
    query = Query("find", "pets", {"seen": {"$gte": start, "$lt": end}})
    summary = summarise_query(query, Clock(time_zone="Asia/Tokyo"))
    assert summary == "Pets where seen is within 6–12 May 2030"


def test_a_long_summary_says_that_it_leaves_steps_out():
    query = Query("aggregate", "pets", pipeline=[{"$unwind": "$toys"}] * 30)
    assert summarise_query(query).endswith("more steps")


def test_whatever_the_guard_lets_through_can_be_described():
    chance = random.Random(3)
    plain = sorted({"_id", "a", "window", "documents", "branches", "input", "format", "unit"})
    calls = sorted(operators.EXPRESSIONS | operators.FIELD_OPERATORS | operators.FILTER_OPERATORS)

    def junk(depth, keys):
        kind = chance.random() if depth else 0
        if kind < 0.3:
            return chance.choice([None, 1, -1, 2.5, True, "", "$a", "$$v", "x", b"\0", {}, []])
        if kind < 0.45:
            return [junk(depth - 1, plain) for _ in range(chance.randrange(4))]
        names = [chance.choice(calls)] if kind < 0.65 else chance.sample(keys, min(2, len(keys)))
        return {name: junk(depth - 1, plain) for name in names}

    described = 0
    for _ in range(12_000):
        name = chance.choice(sorted(operators.STAGES))
        body = junk(4, sorted(operators.STAGE_OPTIONS.get(name, plain)))
        query = Query("aggregate", "pets", pipeline=[{name: body}])
        try:
            guard_query(query)
        except QueryError:
            continue
        assert len(describe_query(query)) == 2
        assert "\n" not in summarise_query(query)
        described += 1
    assert described > 2000
