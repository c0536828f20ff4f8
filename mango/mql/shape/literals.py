"""The BSON type of a literal."""

import re
from datetime import datetime
from typing import Any
from uuid import UUID

from bson import Decimal128, ObjectId, Regex, Timestamp
from bson.datetime_ms import DatetimeMS

from mango.mql.shape.model import NUMBER_TYPES

_TYPES: tuple[tuple[Any, str], ...] = (
    (bool, "bool"),
    (int, "long"),
    (float, "double"),
    (Decimal128, "decimal"),
    (str, "string"),
    (datetime | DatetimeMS, "date"),
    (ObjectId, "objectId"),
    (UUID | bytes, "binData"),
    (Timestamp, "timestamp"),
    (Regex | re.Pattern, "regex"),
    (dict, "object"),
    (list, "array"),
)


def type_of(value: Any) -> str | None:
    """None for null, and for the bounds that compare with every type."""
    return next((name for classes, name in _TYPES if isinstance(value, classes)), None)


def kind_of(value: Any) -> str | None:
    name = type_of(value)
    return "number" if name in NUMBER_TYPES else name
