"""Reading the JSON that a model writes for a call. Nothing is repaired, and nothing is dropped."""

import json
from typing import Any


class RepeatedKey(ValueError):
    """As in `{"n": {"$gt": 1}, "n": {"$lt": 5}}`, where a plain parser loses a condition."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs) and any(members[key] != value for key, value in pairs):
        raise RepeatedKey
    return members


# NaN and Infinity become Extended JSON, since no vendor would take them back in the history.
DECODER = json.JSONDecoder(
    strict=False, object_pairs_hook=_object, parse_constant=lambda name: {"$numberDouble": name}
)


def parse_arguments(arguments: Any) -> dict[str, Any] | None:
    """None unless they are one whole object, or its text."""
    # Twice, because some servers encode the text once more.
    for _ in range(2):
        if isinstance(arguments, str):
            try:
                arguments = DECODER.decode(arguments.strip() or "{}")
            except (ValueError, RecursionError):
                return None
    if arguments is None:
        return {}
    return arguments if isinstance(arguments, dict) else None
