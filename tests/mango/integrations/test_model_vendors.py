"""What each vendor needs, or does, that the others do not."""

import json

import pytest

from mango.integrations.ollama import OllamaLlmService
from mango.llm import Message, SystemPromptPart, ToolCall, ToolDef, ToolParam
from tests.support.scripted_model import Call, Gate, Reply, call

POINT = {"type": "object", "properties": {"x": {"type": "number", "minimum": 0}}}
FIND = ToolDef(
    "find",
    "Find documents.",
    [
        ToolParam("sort", "object", "Order"),
        ToolParam("pipeline", "array", "Stages", items="object"),
        ToolParam("points", "array", "Corners", items=POINT),
    ],
)
QUESTION = [Message("user", "Which bikes are out?")]
SORT = {"sort": {"trips": -1, "id": 1}}
TWO_CALLS = [
    *QUESTION,
    Message("assistant", "", tool_calls=(ToolCall("find", SORT, "a"), ToolCall("find", {}, "b"))),
    Message("tool", "[]", "a"),
    Message("tool", "No such field.", "b", is_error=True),
]


def chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def piece(arguments, name=None, **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


def test_anthropic_caches_the_stable_part_and_the_turn_so_far(model):
    model.play("Fine.")
    parts = [SystemPromptPart("Rules", True), SystemPromptPart("Today"), SystemPromptPart(" ")]

    model.service("anthropic").chat(TWO_CALLS, [FIND], "", parts)

    body = model.requests[0].body
    assert ["cache_control" in block for block in body["system"]] == [True, False]
    assert body["cache_control"] == {"type": "ephemeral"}
    assert [block["is_error"] for block in body["messages"][-1]["content"]] == [False, True]


def test_anthropic_gets_back_every_block_but_blank_text(model):
    blocks = [
        {"type": "thinking", "thinking": "", "signature": "seal"},
        {"type": "redacted_thinking", "data": "hidden"},
        {"type": "text", "text": ""},
        {"type": "tool_use", "id": "toolu_1", "name": "find", "input": SORT},
    ]
    model.play(Reply(raw={"content": blocks, "stop_reason": "tool_use"}), "Done.")
    service = model.service("anthropic")

    response = service.chat(QUESTION, [FIND])
    calls, kept = tuple(response.tool_calls), response.provider_data
    reply = Message("assistant", "", tool_calls=calls, provider_data=kept)
    service.chat([*QUESTION, reply, Message("tool", "[]", "toolu_1")], [FIND])

    assert model.requests[1].body["messages"][1]["content"] == [*blocks[:2], blocks[3]]


def test_responses_stores_nothing_and_leaves_objects_free(model):
    model.play("Fine.")

    model.service("responses").chat(QUESTION, [FIND])

    body = model.requests[0].body
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])
    assert body["tools"][0]["strict"] is False


def test_responses_gets_back_the_phase_of_what_it_said_before_a_call(model):
    model.play(Reply("Looking.", [Call("find", SORT, "c1")], signature="seal"), "Done.")
    service = model.service("responses")

    response = service.chat(QUESTION, [FIND])
    calls, kept = tuple(response.tool_calls), response.provider_data
    reply = Message("assistant", response.text, tool_calls=calls, provider_data=kept)
    service.chat([*QUESTION, reply, Message("tool", "[]", "c1")], [FIND])

    _, reasoning, said, made, result = model.requests[1].body["input"]
    assert (reasoning["encrypted_content"], said["phase"]) == ("seal", "commentary")
    assert made["call_id"] == result["call_id"] == "c1"


def test_gemini_gets_a_stand_in_signature_and_a_steps_results_together(model):
    model.play("Fine.")

    model.service("gemini").chat(TWO_CALLS, [FIND])

    _, calls, results = model.requests[0].body["contents"]
    signatures = [part.get("thoughtSignature") for part in calls["parts"]]
    assert signatures == ["skip_thought_signature_validator", None]
    assert [part["functionResponse"] for part in results["parts"]] == [
        {"name": "find", "response": {"output": "[]"}},
        {"name": "find", "response": {"error": "No such field."}},
    ]


def test_a_prompt_that_gemini_blocks_is_refused(model):
    model.play(Reply(raw=[{"promptFeedback": {"blockReason": "SAFETY"}}]))

    assert model.service("gemini").chat(QUESTION, []).finish == "refused"


@pytest.mark.parametrize("wire", ["gemini", "ollama"])
def test_free_form_arguments_travel_as_text_where_keys_would_be_reordered(model, wire):
    text = json.dumps(SORT["sort"])
    model.play(
        call("find", {"sort": text, "pipeline": "[{$limit: 1}]"}), call("find", {"sort": ""})
    )
    service = model.service(wire)

    (made,) = service.chat(TWO_CALLS, [FIND]).tool_calls
    (blank,) = service.chat(QUESTION, [FIND]).tool_calls

    assert list(made.tool_args["sort"].items()) == [("trips", -1), ("id", 1)]
    assert made.tool_args["pipeline"] == "[{$limit: 1}]"
    assert blank.tool_args == {}
    request = model.requests[0]
    declared = request.tools["find"]["parameters"]["properties"]
    assert declared["sort"]["type"] == declared["pipeline"]["type"] == "string"
    assert declared["points"]["items"] == POINT
    assert request.messages[1].tool_calls[0].tool_args == {"sort": text}


def test_ollamas_context_grows_with_the_prompt_up_to_its_cap_and_never_shrinks(model):
    model.always("Fine.")
    service = OllamaLlmService(model="scripted", base_url=f"{model.url}/v1", max_context=40_000)

    for words in (10, 9_000, 10, 90_000):
        service.chat(QUESTION, [FIND], "word " * words)

    sizes = [request.body["options"]["num_ctx"] for request in model.requests]
    assert sizes == [8192, 32_768, 32_768, 40_000]
    assert model.requests[0].path == "/api/chat"
    assert model.requests[0].body["truncate"] is False


def test_a_compatible_server_may_answer_without_streaming_or_usage(model):
    calls = [{"function": {"name": "find", "arguments": value}} for value in (SORT, "{}")]
    message = {"content": "I should look.\n</think>\n\nLooking.", "tool_calls": calls}
    model.play(Reply(raw={"choices": [{"message": message}]}))

    response = model.service().chat(QUESTION, [FIND])

    assert (response.text, response.finish, response.input_tokens) == ("Looking.", "complete", 0)
    assert [each.tool_args for each in response.tool_calls] == [SORT, {}]


@pytest.mark.parametrize(
    "events",
    [
        [piece('{"n":', "find"), piece("1}"), piece('{"n":2}', "find")],
        [piece('{"n":1}', "find", index=0, id="a"), piece('{"n":2}', "find", index=0, id="b")],
        [piece('{"n":', "find", id="a"), piece("1}", "find", id="a"), piece('{"n":2}', "find")],
        [piece('{"n":', "find", index=0), piece('{"n":2}', "find", index=1), piece("1}", index=0)],
        [piece(json.dumps('{"n":1}'), "find", index=0), piece({"n": 2}, "find", index=1)],
    ],
)
def test_a_compatible_server_may_stream_calls_loosely(model, events):
    model.play(Reply(raw=[*events, chunk("stop"), "[DONE]"]))

    response = model.service().chat(QUESTION, [FIND])

    assert [each.tool_args for each in response.tool_calls] == [{"n": 1}, {"n": 2}]


def test_the_end_mark_is_enough_to_end_a_reply(model):
    model.play(Reply(raw=[chunk(content="Twelve."), "[DONE]", Gate()]))

    response = model.service().chat(QUESTION, [])

    assert (response.text, response.finish) == ("Twelve.", "complete")


def test_a_refusal_in_its_own_field_is_kept_as_text(model):
    model.play(Reply(raw=[chunk(refusal="I will not."), chunk("stop"), "[DONE]"]))

    response = model.service().chat(QUESTION, [])

    assert (response.text, response.finish) == ("I will not.", "refused")


def test_a_number_that_json_lacks_becomes_extended_json(model):
    model.play(call("find", '{"sort": {"v": NaN}}'))

    (made,) = model.service().chat(QUESTION, [FIND]).tool_calls

    assert made.tool_args == {"sort": {"v": {"$numberDouble": "NaN"}}}
