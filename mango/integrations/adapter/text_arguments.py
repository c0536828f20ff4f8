"""Free-form arguments, carried as JSON text for servers that would alter them as JSON.

Gemini and Ollama both pass arguments through an unordered map of floats. That changes the meaning
of `{"$sort": {"revenue": -1, "id": 1}}`, and the last digits of a long integer.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from mango.llm import ToolCall, ToolDef, ToolParam
from mango.llm.arguments import DECODER


class TextArguments:
    def __init__(self, tools: Sequence[ToolDef]) -> None:
        self.tools = [replace(tool, params=list(map(_as_text, tool.params))) for tool in tools]
        self._carried = {
            (tool.name, param.name) for tool in tools for param in tool.params if _free_form(param)
        }

    def encoded(self, call: ToolCall) -> dict[str, Any]:
        return {
            name: json.dumps(value, ensure_ascii=False)
            if (call.tool_name, name) in self._carried and isinstance(value, dict | list)
            else value
            for name, value in call.tool_args.items()
        }

    def decoded(self, tool_name: str | None, arguments: Any) -> Any:
        """Text that is not JSON is left for the tool, which can read more or say what is wrong."""
        if not isinstance(arguments, dict):
            return arguments
        decoded = dict(arguments)
        for name, value in arguments.items():
            if (tool_name, name) not in self._carried or not isinstance(value, str):
                continue
            if not value.strip():
                del decoded[name]
            with suppress(ValueError, RecursionError):
                decoded[name] = DECODER.decode(value)
        return decoded


def _free_form(param: ToolParam) -> bool:
    return param.type == "object" or param.json_schema().get("items") in ({}, {"type": "object"})


def _as_text(param: ToolParam) -> ToolParam:
    if not _free_form(param):
        return param
    description = f"JSON {param.type}, as a string. {param.description}".strip()
    return replace(param, type="string", description=description, items=None)
