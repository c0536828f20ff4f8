"""Reads a client's JSON within limits, for requests and websocket messages alike."""

import json
from collections.abc import Mapping
from typing import IO, Any, NoReturn

from rest_framework.parsers import BaseParser

from agent.errors import InvalidRequest
from agent.limits import MAX_BODY_BYTES, MAX_BODY_DEPTH


def parse_object(body: bytes) -> dict[str, Any]:
    if len(body) > MAX_BODY_BYTES:
        raise InvalidRequest(f"Send at most {MAX_BODY_BYTES:,} bytes.", code="too_large")
    too_deep = InvalidRequest(f"Nest JSON at most {MAX_BODY_DEPTH} levels deep.")
    try:
        data = json.loads(body, parse_constant=_refuse_constant)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InvalidRequest(f"That is not valid JSON: {error}.", code="parse_error") from None
    if not isinstance(data, dict):
        raise InvalidRequest("Send a JSON object.")
    level: list[Any] = [data]
    for _ in range(MAX_BODY_DEPTH):
        inside = (item for at in level for item in (at.values() if isinstance(at, dict) else at))
        level = [item for item in inside if isinstance(item, dict | list)]
        if not level:
            return data
    raise too_deep


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f'write {name} as {{"$numberDouble": "{name}"}}')


class BoundedJSONParser(BaseParser):
    media_type = "application/json"

    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        return parse_object(stream.read(MAX_BODY_BYTES + 1))
