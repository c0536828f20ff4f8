"""A BSON value as the one plain value that a cell holds, with nothing rounded."""

import json
import math
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from typing import Any, TypeAlias

from bson import DatetimeMS, Decimal128, ObjectId

from mango.core import ejson

Cell: TypeAlias = str | bool | int | float | Decimal | datetime | None


def to_cell(value: Any, zone: tzinfo) -> Cell:
    """NaN and the infinities are Decimals, which spell them as MongoDB does."""
    if value is None or isinstance(value, str | bool | Decimal):
        return value
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else Decimal(value)
    if isinstance(value, Decimal128):
        return value.to_decimal()
    if isinstance(value, ObjectId):
        return str(value)
    if isinstance(value, datetime):
        return _in_zone(value if value.tzinfo else value.replace(tzinfo=UTC), zone)
    if isinstance(value, DatetimeMS):
        return f"Date out of range ({int(value)} ms from 1970)"
    plain = ejson.to_json(value)
    if not isinstance(value, dict | list) and "$uuid" in plain:
        return str(plain["$uuid"])
    return json.dumps(plain, ensure_ascii=False, separators=(",", ":"))


def _in_zone(moment: datetime, zone: tzinfo) -> datetime:
    try:
        return moment.astimezone(zone)
    except OverflowError:
        return moment


def date_text(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")
