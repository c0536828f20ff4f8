"""OpenAI's models, and any server that speaks its API."""

from typing import Any, Literal
from urllib.parse import urlsplit

from mango.integrations.adapter import chat_completions, responses
from mango.integrations.adapter.context import check_prompt_was_read
from mango.integrations.adapter.events import EventReader, read_stream, sdk_failure
from mango.integrations.adapter.failures import Failure
from mango.integrations.adapter.reply import Draft
from mango.integrations.adapter.request import ModelRequest
from mango.integrations.adapter.service import HttpLlmService


class OpenAILlmService(HttpLlmService):
    """Speaks the Responses API, or with a `base_url` Chat Completions. `api` overrides that."""

    vendor = "OpenAI"
    default_model = "gpt-6.1-terra"
    key_variable = "OPENAI_API_KEY"

    def __init__(
        self,
        model: str | None = None,
        api_key: str | None = None,
        base_url: str | None = None,
        *,
        timeout: float | None = None,
        api: Literal["responses", "chat"] | None = None,
    ) -> None:
        super().__init__(model, api_key, base_url, timeout=timeout)
        # OpenAI's own reasoning models call tools only through Responses.
        at_openai = not self.base_url or urlsplit(self.base_url).hostname == "api.openai.com"
        self.api = api or ("responses" if at_openai else "chat")

    def _connect(self) -> Any:
        from openai import AsyncOpenAI

        client = AsyncOpenAI(
            api_key=self._key(), base_url=self.base_url, max_retries=0, timeout=self._http_timeout()
        )
        # The SDK imports each API when it is first touched, which is slow, so touch it here.
        return client.responses if self.api == "responses" else client.chat.completions

    async def _exchange(self, client: Any, request: ModelRequest, draft: Draft) -> None:
        reader: EventReader
        if self.api == "responses":
            body, reader = responses.request_body(request, self.model), responses.Reader(draft)
        else:
            body, reader = chat_completions.request_body(request), chat_completions.Reader(draft)
        # As arguments, the SDK would walk every message and tool against its types on each call.
        required: dict[str, Any] = {"messages": []} if self.api == "chat" else {}
        stream = await client.create(model=self.model, stream=True, extra_body=body, **required)
        await read_stream(stream, draft, reader)
        if self.base_url:
            check_prompt_was_read(request.text(with_tools=False), draft.input_tokens)

    def _failure(self, error: Exception) -> Failure | None:
        import openai

        return sdk_failure(openai, error)
