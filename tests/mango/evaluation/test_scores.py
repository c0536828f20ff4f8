import pytest

from mango.evaluation.order import is_sorted, same_but_for_ties
from mango.evaluation.scores import score_rows
from mango.evaluation.table import percent
from mango.mql.parse import parse_query

SOME = [{"n": 4}]


@pytest.mark.parametrize(
    ("expected", "actual", "non_empty", "reasonable"),
    [
        (SOME, [], False, False),
        (SOME, [{"count": 0}], False, False),
        (SOME, [{"_id": None, "sum": 0}], False, False),
        (SOME, [{"_id": None, "sum": 3}], True, True),
        (SOME, [{"town": "Ely", "tags": [""]}], True, False),
        (SOME, [{"_id": None, "n": 1}, {"_id": "Ely", "n": 1}], True, False),
        ([{"count": 0}], [{"count": 0}], True, True),
        ([{"town": "Ely", "mayor": None}], [{"town": "Ely", "mayor": None}], True, True),
    ],
)
def test_emptiness_and_blanks_count_unless_they_are_right(expected, actual, non_empty, reasonable):
    score = score_rows(expected, actual, correct=False)
    assert (score.non_empty_output, score.reasonable_output) == (non_empty, reasonable)


def test_one_miss_is_never_rounded_up_to_full_marks():
    assert [percent(share) for share in (1, 0.99999, 0.00001)] == ["100.0%", "99.9%", "0.1%"]


def pipeline(*stages):
    return parse_query({"operation": "aggregate", "collection": "c", "pipeline": list(stages)})


def test_only_a_sort_that_reaches_the_result_orders_it():
    assert is_sorted(pipeline({"$sort": {"n": 1}}, {"$limit": 2}, {"$project": {"town": 1}}))
    assert not is_sorted(pipeline({"$sort": {"n": 1}}, {"$group": {"_id": "$town"}}))


@pytest.mark.parametrize(
    ("later", "tied"),
    [({"$limit": 2}, True), ({"$set": {"n": 1}}, False), ({"$project": {"town": 1}}, False)],
)
def test_a_tie_is_believed_only_if_the_sort_key_is_shown_unchanged(later, tied):
    rows = [{"town": "Ely", "n": 1}, {"town": "Rye", "n": 1}]
    assert same_but_for_ties(pipeline({"$sort": {"n": 1}}, later), rows, rows[::-1]) is tied
