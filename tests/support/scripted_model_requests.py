"""A request to a scripted model, read back into the same form whichever wire it came by."""

import json
import threading
from dataclasses import dataclass, field

from mango.llm import Message, ToolCall


@dataclass
class Request:
    wire: str
    path: str
    headers: dict
    body: dict
    system: str
    messages: list[Message]
    tools: dict[str, dict]
    tools_allowed: bool
    abandoned: threading.Event = field(default_factory=threading.Event)

    @property
    def question(self):
        """The last thing that the user said."""
        return next((m.content for m in reversed(self.messages) if m.role == "user"), "")

    @property
    def tool_results(self):
        return [message.content for message in self.messages if message.role == "tool"]

    @property
    def after_tool(self):
        return bool(self.messages) and self.messages[-1].role == "tool"

    @property
    def shown(self):
        """Everything that the model could read, as one text."""
        parts = [self.system, json.dumps(self.tools, ensure_ascii=False)]
        for message in self.messages:
            parts.append(message.content)
            parts += [json.dumps(call.tool_args, ensure_ascii=False) for call in message.tool_calls]
        return "\n".join(parts)


def read_request(path, headers, body):
    wire, reader = next(found for mark, found in _ROUTES.items() if mark in path)
    system, messages, declared, forbidden = reader(body)
    tools = {
        tool["name"]: {"description": tool.get("description", ""), "parameters": _schema(tool)}
        for tool in declared
    }
    allowed = bool(tools) and not forbidden
    return Request(wire, path, headers, body, system, messages, tools, allowed)


def _schema(tool):
    keys = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema")
    return next((tool[key] for key in keys if key in tool), {})


def _text(content):
    if isinstance(content, list):
        return "\n\n".join(part["text"] for part in content if "text" in part)
    return content or ""


def _arguments(value):
    return json.loads(value) if isinstance(value, str) else value


def _chat(body):
    system, messages = [], []
    for item in body["messages"]:
        if item["role"] == "system":
            system.append(_text(item["content"]))
            continue
        calls = tuple(
            ToolCall(c["function"]["name"], _arguments(c["function"]["arguments"]), c.get("id", ""))
            for c in item.get("tool_calls", ())
        )
        content = _text(item.get("content"))
        messages.append(Message(item["role"], content, item.get("tool_call_id"), tool_calls=calls))
    tools = [tool["function"] for tool in body.get("tools", ())]
    return "\n\n".join(system), messages, tools, body.get("tool_choice") == "none"


def _responses(body):
    messages = []
    for item in body["input"]:
        kind = item.get("type", "message")
        if kind == "message":
            messages.append(Message(item["role"], _text(item["content"])))
        elif kind == "function_call_output":
            messages.append(Message("tool", item["output"], item["call_id"]))
        elif kind == "function_call":
            joins = messages and messages[-1].role == "assistant"
            last = messages.pop() if joins else Message("assistant", "")
            call = ToolCall(item["name"], _arguments(item["arguments"]), item["call_id"])
            messages.append(Message("assistant", last.content, tool_calls=(*last.tool_calls, call)))
    forbidden = body.get("tool_choice") == "none"
    return body.get("instructions", ""), messages, body.get("tools", ()), forbidden


def _anthropic(body):
    messages = []
    for item in body["messages"]:
        blocks = item["content"]
        blocks = [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks
        calls = [ToolCall(b["name"], b["input"], b["id"]) for b in blocks if "input" in b]
        messages += [
            Message("tool", _text(b.get("content")), b["tool_use_id"], is_error=b["is_error"])
            for b in blocks
            if b["type"] == "tool_result"
        ]
        if calls or _text(blocks):
            messages.append(Message(item["role"], _text(blocks), tool_calls=tuple(calls)))
    forbidden = body.get("tool_choice") == {"type": "none"}
    return _text(body.get("system")), messages, body.get("tools", ()), forbidden


def _gemini(body):
    messages = []
    for item in body["contents"]:
        parts = [part for part in item["parts"] if not part.get("thought")]
        sent = [part["functionCall"] for part in parts if "functionCall" in part]
        calls = tuple(ToolCall(c["name"], c.get("args", {}), c.get("id", "")) for c in sent)
        for result in (part["functionResponse"] for part in parts if "functionResponse" in part):
            ((key, content),) = result["response"].items()
            messages.append(Message("tool", content, result.get("id"), is_error=key == "error"))
        if calls or _text(parts):
            role = "assistant" if item["role"] == "model" else "user"
            messages.append(Message(role, _text(parts), tool_calls=calls))
    tools = [tool for group in body.get("tools", ()) for tool in group["functionDeclarations"]]
    mode = body.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode")
    return _text(body.get("systemInstruction", {}).get("parts")), messages, tools, mode == "NONE"


_ROUTES = {
    "/chat/completions": ("chat", _chat),
    "/responses": ("responses", _responses),
    "/messages": ("anthropic", _anthropic),
    ":streamGenerateContent": ("gemini", _gemini),
    "/api/chat": ("ollama", _chat),
}
