import pytest
from bson import Decimal128

from mango.evaluation.compare import same_rows

EXPECTED = [{"town": "Ely", "sum": 0.3}, {"town": "Rye", "sum": 7}]


@pytest.mark.parametrize(
    "actual",
    [
        [{"n": 7.0, "_id": "Rye"}, {"n": 0.1 + 0.2, "_id": "Ely"}],
        [{"_id": {"t": "Ely"}, "n": Decimal128("0.30"), "x": 1}, {"_id": {"t": "Rye"}, "n": 7}],
        [{"t": "Ely", "n": {"$numberDecimal": "0.3"}}, {"t": "Rye", "n": {"$numberLong": "7"}}],
    ],
)
def test_names_extra_columns_and_float_noise_do_not_matter(actual):
    assert same_rows(EXPECTED, actual, ordered=False)


@pytest.mark.parametrize(
    ("expected", "actual"),
    [
        (EXPECTED, EXPECTED[:1]),
        (EXPECTED, [*EXPECTED, EXPECTED[0]]),
        (EXPECTED, [{"town": "Ely"}, {"town": "Rye"}]),
        (EXPECTED, [{"town": "Ely", "sum": 7}, {"town": "Rye", "sum": 0.3}]),
        (EXPECTED, [{"town": "Ely", "sum": 0.3001}, {"town": "Rye", "sum": 7}]),
        ([{"a": 1, "b": 1}], [{"a": 1, "b": 2}]),
        ([{"a": 1}, {"a": 1}, {"a": 2}], [{"a": 1}, {"a": 2}, {"a": 2}]),
        ([{"a": 10**15}], [{"a": 10**15 + 1}]),
        ([{"a": 1}], [{"a": True}]),
        ([{"a": 1}], [{"a": "1"}]),
        ([{"a": 0}], [{"a": None}]),
        ([{"a": [1, 2]}], [{"a": [1, 3]}]),
        ([{"low": 1, "high": 9}], [{"low": 9, "high": 1}]),
        ([{"a": 123456789.01}], [{"a": 123456789.02}]),
        ([{"a": Decimal128("123456789.01")}], [{"a": Decimal128("123456789.02")}]),
        ([{"a": 10**12}], [{"a": 1e12 + 1}]),
        ([{"at": {"coordinates": [2.3, 48.8]}}], [{"place": [48.8, 2.3]}]),
        ([{}], [{"a": 1}]),
    ],
)
def test_a_subtly_different_result_fails(expected, actual):
    assert not same_rows(expected, actual, ordered=False)


def test_order_matters_only_when_asked_for():
    assert same_rows(EXPECTED, EXPECTED[::-1], ordered=False)
    assert not same_rows(EXPECTED, EXPECTED[::-1], ordered=True)


def test_a_bare_value_is_one_row_and_an_overall_group_needs_no_key():
    assert same_rows(4, [{"count": 4}], ordered=False)
    assert same_rows([{"_id": None, "n": 4}], [{"count": 4}], ordered=False)
