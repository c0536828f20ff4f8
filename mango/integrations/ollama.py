"""Local models, through Ollama's own API: the only one of its APIs that sets the context size.

The JSON is posted directly, because Ollama's SDK drops nested schemas and call ids.
"""

import json
from typing import Any

from mango.integrations.adapter.chat_completions import function_tool
from mango.integrations.adapter.context import check_prompt_was_read
from mango.integrations.adapter.failures import Failure, reported
from mango.integrations.adapter.reply import Draft
from mango.integrations.adapter.request import ModelRequest, own_data
from mango.integrations.adapter.service import HttpLlmService
from mango.llm import Message

WIRE = "ollama"
DEFAULT_URL = "http://127.0.0.1:11434"
SMALLEST_CONTEXT = 8192
LARGEST_CONTEXT = 65_536
REPLY_TOKENS = 4096
# Low, because queries and rows are full of digits and punctuation.
_BYTES_PER_TOKEN = 2.5


class OllamaLlmService(HttpLlmService):
    """`max_context` caps the context, in tokens, and with it the memory that Ollama takes."""

    vendor = "Ollama"
    default_model = "qwen3:8b"
    key_variable = "OLLAMA_API_KEY"
    install_hint = " If the name is right, download the model with `ollama pull`."
    default_timeout = 300.0

    def __init__(
        self,
        model: str | None = None,
        api_key: str | None = None,
        base_url: str | None = None,
        *,
        timeout: float | None = None,
        max_context: int | None = None,
    ) -> None:
        super().__init__(model, api_key, base_url, timeout=timeout)
        self.max_context = max_context or LARGEST_CONTEXT
        self._context = SMALLEST_CONTEXT

    def _connect(self) -> Any:
        import httpx2

        return httpx2.AsyncClient(
            base_url=(self.base_url or DEFAULT_URL).removesuffix("/v1").removesuffix("/api"),
            headers={"Authorization": f"Bearer {self._api_key}"} if self._api_key else {},
            timeout=self._http_timeout(),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
        )

    async def _exchange(self, client: Any, request: ModelRequest, draft: Draft) -> None:
        kept: dict[str, str] = {}
        draft.keep(WIRE, kept)
        async with client.stream("POST", "/api/chat", json=self._request_body(request)) as response:
            if response.status_code != 200:
                await response.aread()
                raise reported(response.status_code, response.text, response.headers)
            pending = b""
            # Not by lines of text, which would also break at a separator inside a JSON string.
            async for data in response.aiter_bytes():
                *lines, pending = (pending + data).split(b"\n")
                for line in lines:
                    _read(line, draft, kept)
            _read(pending, draft, kept)
        check_prompt_was_read(request.text(with_tools=False), draft.input_tokens)

    def _failure(self, error: Exception) -> Failure | None:
        return None

    def _request_body(self, request: ModelRequest) -> dict[str, Any]:
        system = [{"role": "system", "content": request.system}] if request.parts else []
        body: dict[str, Any] = {
            "model": self.model,
            "messages": [*system, *map(_message, request.messages)],
            "stream": True,
            "options": {"num_ctx": self._context_for(request), "num_predict": REPLY_TOKENS},
            # Left on, these drop the start of a long prompt without a word.
            "truncate": False,
            "shift": False,
        }
        # There is no way to forbid calls but to leave the tools out.
        if request.tools and request.allow_tools:
            body["tools"] = [function_tool(tool) for tool in request.tools]
        return body

    def _context_for(self, request: ModelRequest) -> int:
        """It doubles and never shrinks, because each change makes Ollama load the model again."""
        needed = len(request.text(with_tools=True).encode()) / _BYTES_PER_TOKEN + REPLY_TOKENS
        while self._context < min(needed, self.max_context):
            self._context *= 2
        return min(self._context, self.max_context)


def _message(message: Message) -> dict[str, Any]:
    item: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.role == "tool":
        item |= {"tool_call_id": message.tool_call_id, "tool_name": message.tool_name}
    if message.tool_calls:
        item["tool_calls"] = [
            {
                "id": call.tool_call_id,
                "function": {"name": call.tool_name, "arguments": call.tool_args},
            }
            for call in message.tool_calls
        ]
    return item | (own_data(message, WIRE) or {})


def _read(line: bytes, draft: Draft, kept: dict[str, str]) -> None:
    if not line.strip():
        return
    chunk = json.loads(line)
    if chunk.get("error"):
        raise reported(None, chunk["error"])
    message = chunk.get("message", {}) if chunk["done"] else chunk["message"]
    draft.heard()
    draft.write(message.get("content"))
    if message.get("thinking"):
        kept["thinking"] = kept.get("thinking", "") + message["thinking"]
    for call in message.get("tool_calls") or ():
        function = call["function"]
        draft.add_call(function.get("name"), call.get("id"), function.get("arguments"))
    if chunk["done"]:
        draft.model = chunk.get("model") or ""
        draft.input_tokens = chunk.get("prompt_eval_count") or 0
        draft.output_tokens = chunk.get("eval_count") or 0
        draft.finish = "complete" if chunk.get("done_reason") in (None, "stop") else "cut"
