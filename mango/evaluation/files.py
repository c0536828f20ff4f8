"""Reads a file of cases, however it was saved."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from bson.errors import BSONError

from mango.core import ejson
from mango.core.errors import QueryError
from mango.core.query import Document, Query
from mango.evaluation.cases import Case
from mango.memory.files import json_records
from mango.memory.records import MAX_TEXT, InvalidEntries, Problem
from mango.mql.parse import parse_query

_ARGUMENTS = [field.name for field in fields(Query) if field.name != "question"]


def read_cases(data: bytes) -> list[Case]:
    """From JSON Lines or a JSON list. Raises `InvalidEntries`, naming each bad line."""
    cases, problems = [], []
    for place, record in json_records(data):
        try:
            if isinstance(record, Problem):
                problems.append(record)
            else:
                cases.append(_case(place, record))
        except (ValueError, QueryError) as error:
            problems.append(Problem(place, str(error)))
    if problems or not cases:
        raise InvalidEntries(problems or [Problem("the file", "It holds no case.")])
    return cases


def _case(place: str, record: Any) -> Case:
    if not isinstance(record, Mapping):
        raise ValueError('Each case must be a JSON object, such as {"question": "…", …}.')
    question, database = _text(record, "question"), _text(record, "database")
    if not question:
        raise ValueError("'question' is missing or empty.")
    ordered = record.get("ordered")
    if not isinstance(ordered, bool | None):
        raise ValueError("'ordered' must be true or false.")
    expected = _expected(record.get("expected"))
    return Case(
        id=str(record.get("id") or place),
        question=question,
        database=database or None,
        reference=_reference(record) if expected is None else None,
        expected=expected,
        ordered=bool(ordered),
    )


def _text(record: Mapping[str, Any], key: str) -> str:
    value = record.get(key)
    if value is None:
        return ""
    if not isinstance(value, str) or len(value) > MAX_TEXT:
        raise ValueError(f"'{key}' must be text, of at most {MAX_TEXT:,} characters.")
    if "\0" in value or value.encode(errors="replace").decode() != value:
        raise ValueError(f"'{key}' holds a character that is not valid text. Retype it.")
    return value.strip()


def _expected(value: Any) -> list[Any] | None:
    if value is None:
        return None
    try:
        ejson.from_json(value)
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError, BSONError):
        raise ValueError(
            "'expected' is not valid Extended JSON. Check its $date, $oid and $number values."
        ) from None
    return value if isinstance(value, list) else [value]


def _reference(record: Mapping[str, Any]) -> Document:
    # A file of verified examples, with its `tool_args`, can serve as cases too.
    args = record.get("args") or record.get("tool_args") or {}
    if not isinstance(args, Mapping):
        raise ValueError('\'args\' must be an object, such as {"filter": {"status": "open"}}.')
    reference = {name: record[name] for name in _ARGUMENTS if name in record} | dict(args)
    if not {"operation", "collection"} <= reference.keys():
        raise ValueError(
            "Give the 'expected' rows, or a reference query: 'operation', 'collection' and 'args'."
        )
    parse_query(reference)
    return reference
