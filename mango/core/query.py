"""A query, and what running it gives."""

from dataclasses import dataclass, fields
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

from mango.core import ejson

Document: TypeAlias = dict[str, Any]
Pipeline: TypeAlias = list[Document]
Operation: TypeAlias = Literal["find", "aggregate", "count", "distinct"]


@dataclass(frozen=True)
class Query:
    """The arguments of `run_mql`, holding BSON values."""

    operation: Operation
    collection: str
    filter: Document | None = None
    projection: Document | None = None
    sort: Document | None = None
    limit: int | None = None
    pipeline: Pipeline | None = None
    distinct_field: str | None = None
    question: str | None = None

    def to_args(self) -> Document:
        """The arguments that run this query again, as plain JSON, without its reading."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        del values["question"]
        return {name: ejson.to_json(value) for name, value in values.items() if value is not None}


@dataclass(frozen=True)
class QueryWarning:
    """A reason to doubt a result, for the model and the person alike.

    A message that quotes stored values or counts must come with `without_values`, which is what
    a model in private mode is told instead.
    """

    code: str
    message: str
    without_values: str | None = None


class ResultDict(TypedDict):
    """A result as it is stored and sent."""

    reading: str
    query: Document
    columns: list[str]
    rows: list[Document]
    truncated: bool
    warnings: list[str]
    total: NotRequired[int]
    chart: NotRequired[Document]


@dataclass(frozen=True, kw_only=True)
class QueryResult:
    """`query` is the caller's, with its literals repaired, before any hook or row filter.

    `total` is how many rows there are in all, when the result was cut and they could be counted.
    """

    query: Query
    reading: str
    rows: list[Document]
    truncated: bool = False
    total: int | None = None
    warnings: tuple[QueryWarning, ...] = ()

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(key for row in self.rows for key in row))

    def to_dict(self) -> ResultDict:
        data: ResultDict = {
            "reading": self.reading,
            "query": self.query.to_args(),
            "columns": self.columns,
            "rows": ejson.to_json(self.rows),
            "truncated": self.truncated,
            "warnings": [warning.message for warning in self.warnings],
        }
        if self.total is not None:
            data["total"] = self.total
        return data


@dataclass(frozen=True)
class CheckedQuery:
    """A query that is ready to run, with the doubts that checking it raised."""

    query: Query
    warnings: tuple[QueryWarning, ...] = ()
