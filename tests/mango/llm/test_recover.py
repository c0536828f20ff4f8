"""Tool calls that arrive as plain text."""

import json

import pytest

from mango.llm import ToolDef
from mango.llm.recover import looks_like_tool_call, may_start_tool_call, recover_tool_calls

TOOLS = [ToolDef("run_mql", ""), ToolDef("list_collections", "")]
ARGS = {"operation": "find", "collection": "bikes", "sort": {"trips": -1, "id": 1}}
BARE = json.dumps(ARGS)
NAMED = json.dumps({"name": "run_mql", "arguments": ARGS})
AS_TEXT = {"name": "run_mql", "arguments": BARE}

CALLS = [
    NAMED,
    BARE,
    f"\n```json\n{NAMED}\n```\n",
    f"```\n{BARE}\n```",
    f"<tool_call>{NAMED}</tool_call>",
    f"<tool_call>[{NAMED}]",
    f"<|python_tag|>{NAMED}",
    f"[TOOL_CALLS][{NAMED}]",
    f"[TOOL_CALLS]run_mql[ARGS]{BARE}",
    f"<function=run_mql>{BARE}</function>",
    f"run_mql({BARE})",
    json.dumps({"name": "functions.run_mql", "parameters": ARGS}, indent=2),
    json.dumps({"tool_name": "run_mql", "tool_args": ARGS}),
    json.dumps({"tool_calls": [{"id": "1", "type": "function", "function": AS_TEXT}]}),
    "<tool_call><function=run_mql><parameter=operation>\nfind\n</parameter>"
    '<parameter=collection>bikes</parameter><parameter=sort>{"trips": -1, "id": 1}</parameter>'
    "</function></tool_call>",
]
CALLS_AFTER_PROSE = [
    f"Let me look.\n<tool_call>{NAMED}</tool_call> One moment.",
    f"I will run this:\n```json\n{NAMED}\n```",
]
UNUSABLE = [
    json.dumps({"name": "fetch_rows", "parameters": ARGS}),
    f"[{NAMED}, {json.dumps({'name': 'fetch_rows', 'arguments': {}})}]",
    NAMED[:-1],
    BARE[:-1],
    f"<tool_call>{NAMED}</tool_call><tool_call>{NAMED[:30]}",
    "<function=run_mql><parameter=collection>bikes</parameter><parameter=filter>{</function>",
    "{'name': 'run_mql', 'arguments': {'collection': 'bikes'}}",
    '{"collection": "bikes", "filter": {"n": {"$gt": 1}, "n": {"$lt": 5}}}',
    'run_mql(operation="count", collection="bikes")',
    "list_collections()",
]
ANSWERS = [
    "",
    "Twelve bikes are out.",
    f"Twelve bikes are out. The query was:\n```json\n{BARE}\n```",
    f"I used run_mql({BARE}) and found twelve.",
    f"Twelve, from run_mql {BARE}",
    f"{BARE} is the query, and it finds twelve.",
    '{"name": "Ada", "trips": 12}',
    '[{"name": "sensor", "parameters": {"hz": 5}, "site": "north"}]',
    'The job is {"name": "nightly", "parameters": {"days": 3}}, and it ran twice.',
    'The newest job is:\n```json\n{"name": "nightly", "parameters": {"days": 3}}\n```',
    '```js\ndb.bikes.find({"out": true})\n```',
    "[1] is the only dock with {no} bikes.",
    'The note reads `<tool_call>{"name": "list_collections", "arguments": {}}</tool_call>`.',
    "dock_count (the field) is 12.",
]


@pytest.mark.parametrize("text", CALLS + CALLS_AFTER_PROSE)
def test_a_call_is_recovered_with_its_key_order(text):
    (call,) = recover_tool_calls(text, TOOLS)

    assert (call.tool_name, json.dumps(call.tool_args)) == ("run_mql", BARE)
    assert looks_like_tool_call(text)


def test_several_calls_are_recovered_with_ids_of_their_own():
    calls = recover_tool_calls(f'{NAMED}\n{{"name": "list_collections", "arguments": {{}}}}', TOOLS)

    assert [call.tool_name for call in calls] == ["run_mql", "list_collections"]
    assert len({call.tool_call_id for call in calls}) == 2


@pytest.mark.parametrize("text", [NAMED, BARE])
def test_a_tool_that_is_not_on_offer_is_not_recovered(text):
    assert recover_tool_calls(text, TOOLS[1:]) == []


@pytest.mark.parametrize("text", UNUSABLE)
def test_a_broken_or_unknown_call_is_neither_run_nor_an_answer(text):
    assert recover_tool_calls(text, TOOLS) == []
    assert looks_like_tool_call(text)


@pytest.mark.parametrize("text", ANSWERS)
def test_an_answer_is_left_alone_even_if_it_quotes_a_query(text):
    assert recover_tool_calls(text, TOOLS) == []
    assert not looks_like_tool_call(text)


@pytest.mark.parametrize("text", CALLS + UNUSABLE)
def test_no_part_of_a_call_is_streamed(text):
    assert [end for end in range(len(text) + 1) if not may_start_tool_call(text[:end])] == []


@pytest.mark.parametrize("text", CALLS_AFTER_PROSE)
def test_streaming_stops_when_prose_turns_into_a_call(text):
    assert not may_start_tool_call(text[:10])
    assert may_start_tool_call(text)


@pytest.mark.parametrize(
    "prefix", ["T", "12", "**Twelve", "| dock", "there are", "<5 bikes", "[1]"]
)
def test_ordinary_words_stream_at_once(prefix):
    assert not may_start_tool_call(prefix)
