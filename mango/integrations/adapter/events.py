"""Reading the streams of the OpenAI and Anthropic SDKs, which are built alike."""

import json
from collections.abc import Callable
from typing import Any

from mango.integrations.adapter.failures import Failure, reported
from mango.integrations.adapter.reply import Draft

Event = dict[str, Any]


async def read_stream(
    stream: Any, draft: Draft, on_event: Callable[[Event], None], on_whole: Callable[[Event], None]
) -> None:
    """`on_whole` gets the body from a server that ignored the request to stream."""
    async with stream:
        kind = stream.response.headers.get("content-type", "")
        if "json" in kind or "html" in kind:
            body = json.loads(await stream.response.aread())
            if body.get("error"):
                raise reported(None, body["error"])
            on_whole(body)
            return
        async for event in stream:
            draft.heard()
            on_event(event.to_dict(warnings=False))


def sdk_failure(sdk: Any, error: Exception) -> Failure | None:
    if isinstance(error, sdk.APIStatusError):
        return reported(error.status_code, error.body or error.message, error.response.headers)
    if isinstance(error, sdk.APIConnectionError):
        return Failure("model_unreachable", repr(error.__cause__))
    if isinstance(error, sdk.APIError):
        return reported(None, error.body or error.message)
    return None
