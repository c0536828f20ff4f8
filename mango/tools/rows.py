"""Rows made small enough for a model, saying what was left out."""

from typing import Any

from mango.core import ejson
from mango.core.query import Document

_VECTOR_FROM = 64
# Tried in turn until the rows fit: characters of a text, and items of an array or keys of a map.
_LEVELS = ((4_000, 200), (400, 20), (120, 6))


def abridge(value: Any, *, text_limit: int, item_limit: int = 20) -> Any:
    """Plain JSON with long texts, binaries, vectors, arrays and maps cut short, and marked so."""

    def shorter(item: Any) -> Any:
        return abridge(item, text_limit=text_limit, item_limit=item_limit)

    if isinstance(value, str) and len(value) > text_limit:
        return f"{value[:text_limit]}… [{len(value):,} characters in all]"
    if isinstance(value, list):
        if len(value) >= _VECTOR_FROM and all(isinstance(item, float) for item in value):
            return f"[a vector of {len(value):,} numbers]"
        rest = [f"… [{len(value):,} items in all]"] if len(value) > item_limit else []
        return [shorter(item) for item in value[:item_limit]] + rest
    if isinstance(value, dict):
        binary = value.get("$binary")
        if isinstance(binary, dict) and len(binary.get("base64", "")) > 64:
            return f"[binary data of about {len(binary['base64']) * 3 // 4:,} bytes]"
        key_limit = item_limit * 5
        kept = {key: shorter(item) for key, item in list(value.items())[:key_limit]}
        return kept | ({"…": f"[{len(value):,} keys in all]"} if len(value) > key_limit else {})
    return value


def rows_within(rows: list[Document], budget: int) -> list[Document]:
    """As many of the first rows as fit in `budget` characters, as whole as they can be."""
    fitting: list[Document] = []
    for text_limit, item_limit in _LEVELS:
        fitting, used = [], 0
        for row in rows:
            short = abridge(row, text_limit=text_limit, item_limit=item_limit)
            used += len(ejson.dumps(short)) + 1
            if used > budget:
                break
            fitting.append(short)
        if len(fitting) == len(rows):
            break
    return fitting
