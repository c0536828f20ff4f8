"""Writes a frequent SELECT once. The ORM takes longer to write one than the database to run it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import count
from typing import Any, TypeAlias, TypeVar
from uuid import UUID

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import Model, QuerySet, UUIDField
from django.db.models.expressions import RawSQL

M = TypeVar("M", bound=Model)

Value: TypeAlias = int | str | UUID | datetime
# What the SQL depends on: whether an argument is None, one value, or a list of so many.
Shape: TypeAlias = int | str | None

_UUID: "UUIDField[UUID, UUID]" = UUIDField()


@dataclass(frozen=True)
class _Blank:
    place: int


def prepared(build: Callable[..., QuerySet[M]]) -> Callable[..., list[M]]:
    """Turns a function that builds a queryset into one that reads its rows, afresh on each call.

    `build` is given stand-ins, which it may only put into filters or compare with None. Callers
    give values of the column's own type, or lists of them. `select_related` and `values` are
    not supported.
    """

    @lru_cache(maxsize=256)
    def written(*shapes: Shape) -> tuple[type[M], str, tuple[Any, ...]]:
        blanks = (RawSQL("%s", [_Blank(place)]) for place in count())
        rows = build(*(_stand_in(shape, blanks) for shape in shapes))
        return rows.model, *rows.query.sql_with_params()

    def read(*arguments: Value | list[Value] | None) -> list[M]:
        try:
            model, sql, params = written(*map(_shape, arguments))
        except EmptyResultSet:
            return []
        values = [
            _UUID.get_db_prep_value(value, connection) if isinstance(value, UUID) else value
            for given in arguments
            if given is not None
            for value in (given if isinstance(given, list) else [given])
        ]
        filled = [values[each.place] if isinstance(each, _Blank) else each for each in params]
        return list(QuerySet(model).raw(sql, filled))

    return read


def _shape(argument: object) -> Shape:
    if isinstance(argument, list):
        return len(argument)
    return None if argument is None else "one"


def _stand_in(shape: Shape, blanks: Iterator[RawSQL]) -> RawSQL | list[RawSQL] | None:
    if isinstance(shape, int):
        return [next(blanks) for _ in range(shape)]
    return None if shape is None else next(blanks)
