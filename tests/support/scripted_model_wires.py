"""A scripted reply as each vendor would stream it: events, with any gates between them."""

import json

from tests.support.scripted_model_replies import Gate

_UNFINISHED = ("drop", "eof", "overloaded")


def events(wire, reply, model):
    yield from _WIRES[wire](reply, model)
    if reply.ending == "overloaded":
        yield error_body(wire, 529 if wire == "anthropic" else 503, "Overloaded")


def error_body(wire, status, message):
    if wire == "ollama":
        return {"error": message}
    if wire == "gemini":
        return {"error": {"code": status, "message": message, "status": "SCRIPTED"}}
    kind = "overloaded_error" if status in (503, 529) else "api_error"
    return {"type": "error", "error": {"type": kind, "message": message}}


def frame(wire, event):
    data = event if isinstance(event, str) else json.dumps(event)
    if wire == "ollama":
        return f"{data}\n"
    named = wire in ("anthropic", "responses") and isinstance(event, dict)
    return (f"event: {event['type']}\n" if named else "") + f"data: {data}\n\n"


def _pieces(reply, event):
    return (piece if isinstance(piece, Gate) else event(piece) for piece in reply.pieces)


def _arguments(call):
    return call.args if isinstance(call.args, str) else json.dumps(call.args)


def _halves(call):
    text = _arguments(call)
    return text[: len(text) // 2], text[len(text) // 2 :]


def _chat(reply, model):
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": model}

    def chunk(delta, finish=None):
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk({"role": "assistant"})
    if reply.thinking:
        yield chunk({"reasoning_content": reply.thinking})
    yield from _pieces(reply, lambda piece: chunk({"content": piece}))
    for index, call in enumerate(reply.calls):
        function = {"name": call.name, "arguments": ""}
        opening = {"index": index, "id": call.id, "type": "function", "function": function}
        if reply.signature and index == 0:
            opening["extra_content"] = {"google": {"thought_signature": reply.signature}}
        yield chunk({"tool_calls": [opening]})
        for half in _halves(call):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
    if reply.ending in _UNFINISHED:
        return
    reasons = {"length": "length", "refusal": "content_filter"}
    yield chunk({}, reasons.get(reply.ending, "tool_calls" if reply.calls else "stop"))
    usage = {
        "prompt_tokens": reply.input_tokens,
        "completion_tokens": reply.output_tokens,
        "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
    }
    yield head | {"choices": [], "usage": usage}
    yield "[DONE]"


def _responses(reply, model):
    output = []

    def event(kind, **fields):
        return {"type": f"response.{kind}", "output_index": len(output), **fields}

    def done(item):
        yield event("output_item.done", item=item)
        output.append(item)

    response = {"id": "resp_1", "object": "response", "model": model}
    yield event("created", response=response | {"status": "in_progress", "output": []})
    if reply.signature:
        item = {"type": "reasoning", "id": "rs_1", "summary": []}
        yield from done(item | {"encrypted_content": reply.signature})
    if reply.pieces:
        item = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
        yield event("output_item.added", item=item)
        yield from _pieces(reply, lambda piece: event("output_text.delta", delta=piece))
        content = [{"type": "output_text", "text": reply.whole_text, "annotations": []}]
        phase = "commentary" if reply.calls else "final_answer"
        yield from done(item | {"content": content, "status": "completed", "phase": phase})
    for index, call in enumerate(reply.calls):
        item = {"type": "function_call", "id": f"fc_{index}", "call_id": call.id, "name": call.name}
        yield event("output_item.added", item=item | {"arguments": ""})
        yield from (event("function_call_arguments.delta", delta=half) for half in _halves(call))
        yield from done(item | {"arguments": _arguments(call), "status": "completed"})
    if reply.ending in _UNFINISHED:
        return
    reason = {"length": "max_output_tokens", "refusal": "content_filter"}.get(reply.ending)
    status = "incomplete" if reason else "completed"
    usage = {
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "input_tokens_details": {"cached_tokens": reply.cached_tokens},
    }
    response |= {"status": status, "output": output, "usage": usage}
    yield event(status, response=response | {"incomplete_details": reason and {"reason": reason}})


def _anthropic(reply, model):
    usage = {
        "input_tokens": reply.input_tokens - reply.cached_tokens,
        "cache_read_input_tokens": reply.cached_tokens,
        "output_tokens": 1,
    }
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    yield {"type": "ping"}
    for index, (block, deltas) in enumerate(_anthropic_blocks(reply)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            event = {"type": "content_block_delta", "index": index, "delta": delta}
            yield delta if isinstance(delta, Gate) else event
        yield {"type": "content_block_stop", "index": index}
    if reply.ending in _UNFINISHED:
        return
    reasons = {"length": "max_tokens", "refusal": "refusal"}
    stop = {"stop_reason": reasons.get(reply.ending, "tool_use" if reply.calls else "end_turn")}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": reply.output_tokens}}
    yield {"type": "message_stop"}


def _anthropic_blocks(reply):
    if reply.thinking or reply.signature:
        thought = {"type": "thinking_delta", "thinking": reply.thinking}
        signed = {"type": "signature_delta", "signature": reply.signature}
        yield {"type": "thinking", "thinking": "", "signature": ""}, [thought, signed]
    if reply.pieces:
        deltas = _pieces(reply, lambda piece: {"type": "text_delta", "text": piece})
        yield {"type": "text", "text": ""}, deltas
    for call in reply.calls:
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(call)]
        yield {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}, deltas


def _gemini(reply, model):
    def chunk(*parts, **fields):
        candidate = {"content": {"role": "model", "parts": list(parts)}, **fields}
        return {"candidates": [candidate], "modelVersion": model}

    if reply.thinking:
        yield chunk({"text": reply.thinking, "thought": True})
    yield from _pieces(reply, lambda piece: chunk({"text": piece}))
    signed = {"thoughtSignature": reply.signature} if reply.signature else {}
    reasons = {"length": "MAX_TOKENS", "refusal": "SAFETY"}
    reason = reasons.get(reply.ending, "STOP")
    for call in reply.calls:
        try:
            function = {"name": call.name, "args": json.loads(_arguments(call) or "{}")}
        except ValueError:
            reason = "MALFORMED_FUNCTION_CALL"
            continue
        yield chunk({"functionCall": function | ({"id": call.id} if call.id else {}), **signed})
        signed = {}
    if reply.ending in _UNFINISHED:
        return
    usage = {
        "promptTokenCount": reply.input_tokens,
        "candidatesTokenCount": reply.output_tokens,
        "cachedContentTokenCount": reply.cached_tokens,
    }
    yield chunk({"text": "", **signed}, finishReason=reason) | {"usageMetadata": usage}


def _ollama(reply, model):
    def chunk(**message):
        message = {"role": "assistant", "content": "", **message}
        return {"model": model, "message": message, "done": False}

    if reply.thinking:
        yield chunk(thinking=reply.thinking)
    yield from _pieces(reply, lambda piece: chunk(content=piece))
    for call in reply.calls:
        function = {"name": call.name, "arguments": call.args}
        yield chunk(tool_calls=[{"id": call.id, "function": function}])
    if reply.ending in _UNFINISHED:
        return
    yield chunk() | {
        "done": True,
        "done_reason": "length" if reply.ending == "length" else "stop",
        "prompt_eval_count": reply.input_tokens,
        "eval_count": reply.output_tokens,
    }


_WIRES = {
    "chat": _chat,
    "responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "ollama": _ollama,
}
