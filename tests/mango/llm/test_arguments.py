"""The JSON that a model writes for a call."""

import json

import pytest

from mango.llm.arguments import parse_arguments

WHOLE = '{"collection": "bikes", "pipeline": [{"$match": {"note": "a } \\" ]"}}, {"$limit": 1}]}'
TWO_CONDITIONS = '[{"$match": {"n": {"$gt": 1}, "n": {"$lt": 5}}}]'


def test_no_part_of_the_arguments_passes_for_the_whole():
    assert parse_arguments(WHOLE) == json.loads(WHOLE)
    assert [end for end in range(1, len(WHOLE)) if parse_arguments(WHOLE[:end]) is not None] == []


@pytest.mark.parametrize("nothing", [None, "", " ", "{}", "null"])
def test_a_call_may_have_no_arguments(nothing):
    assert parse_arguments(nothing) == {}


def test_only_the_argument_with_a_repeated_key_stays_text():
    text = f'{{ "a\\"b" : {{"n": 1, "n": 1}},\n "pipeline": {TWO_CONDITIONS} , "limit": 2 }}'

    assert parse_arguments(text) == {'a"b': {"n": 1}, "pipeline": TWO_CONDITIONS, "limit": 2}


@pytest.mark.parametrize(
    "text", ['{"limit": 1, "limit": 2}', TWO_CONDITIONS, f'{{"pipeline": {TWO_CONDITIONS}', "7"]
)
def test_what_is_not_one_clear_object_is_refused(text):
    assert parse_arguments(text) is None
