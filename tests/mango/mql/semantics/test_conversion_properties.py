"""Random filters on fields that store one value in several types, against a plain Python oracle."""

import operator
import random
from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest
from bson import Binary, Decimal128, ObjectId

START = datetime(2031, 1, 1, tzinfo=UTC)
POINTS = range(8)
SPELLINGS = {
    "date": [
        lambda n: START + timedelta(hours=17 * n + 1),
        lambda n: f"{START + timedelta(hours=17 * n + 1):%Y-%m-%dT%H:%M:%SZ}",
    ],
    "id": [lambda n: ObjectId(f"{n:024x}"), lambda n: f"{n:024x}"],
    "uuid": [lambda n: Binary.from_uuid(UUID(int=n)), lambda n: str(UUID(int=n))],
    "count": [lambda n: 7 * n, lambda n: str(7 * n)],
    "price": [
        lambda n: Decimal128(f"{n * 3}.99"),
        lambda n: float(f"{n * 3}.99"),
        lambda n: f"{n * 3}.99",
    ],
}
ORDERED = ("date", "count", "price")
RANGES = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}


def make_document(number):
    point, turn = number % len(POINTS), number // len(POINTS)
    document = {"point": point}
    for name, spellings in SPELLINGS.items():
        document[f"{name}_typed"] = spellings[0](point)
        document[f"{name}_text"] = spellings[-1](point)
        document[f"{name}_mixed"] = spellings[turn % len(spellings)](point)
    return document


DOCUMENTS = {"samples": [make_document(number) for number in range(3 * len(POINTS))]}


def random_filter(rng):
    """A filter, the points that it means, and whether MongoDB's own matches are among them."""
    name, storage = rng.choice(list(SPELLINGS)), rng.choice(["typed", "text", "mixed"])
    field, spell = f"{name}_{storage}", rng.choice(SPELLINGS[name])
    point, other = rng.sample(POINTS, 2)
    # Two texts are compared as text, as their author asked, and that draws a warning instead.
    as_text = isinstance(spell(0), str) and storage != "typed" and name != "date"
    tests = EQUALITIES | (RANGES if name in ORDERED and not as_text else {})
    test = rng.choice([*tests, "$in", "$nin"])
    if test in tests:
        operand, meant = spell(point), {n for n in POINTS if tests[test](n, point)}
    else:
        operand = [spell(point), spell(other)]
        meant = {n for n in POINTS if (n in (point, other)) == (test == "$in")}
    if test != "$nin" and rng.random() < 0.35:
        return {"$expr": {test: [f"${field}", operand]}}, meant, test in ("$eq", "$in")
    if rng.random() < 0.2:
        return {field: {"$not": {test: operand}}}, set(POINTS) - meant, False
    return {field: {test: operand}}, meant, test in ("$eq", "$in", "$gte")


@pytest.mark.parametrize("seed", range(4))
async def test_conversion_finds_what_was_meant_and_keeps_what_matched(library, seed):
    rng = random.Random(seed)
    for _ in range(40):
        query, meant, widens = random_filter(rng)
        found = await library.ids("samples", query)
        expected = [n for n, doc in enumerate(DOCUMENTS["samples"], 1) if doc["point"] in meant]
        assert found == expected, query
        if widens:
            assert set(library.database.samples.distinct("_id", query)) <= set(found), query
