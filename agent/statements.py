"""Writes a frequent SELECT once. The ORM takes longer to write one than the database to run it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import count
from typing import Any, Generic, TypeAlias, TypeVar
from uuid import UUID

from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connection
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


class _Statement(Generic[M]):
    """What Django's own iterator works out afresh for each read."""

    def __init__(self, rows: QuerySet[M]) -> None:
        self._model = rows.model
        self._compiler: Any = rows.query.get_compiler(DEFAULT_DB_ALIAS)
        self._sql, self._params = self._compiler.as_sql()
        columns = [column for column, _, _ in self._compiler.select]
        self._converters = self._compiler.get_converters(columns)
        self._places: list[int] = self._compiler.klass_info["select_fields"]
        self._names = [columns[place].target.attname for place in self._places]

    def read(self, values: list[Any]) -> list[M]:
        params = [values[p.place] if isinstance(p, _Blank) else p for p in self._params]
        with connection.cursor() as cursor:
            cursor.execute(self._sql, params)
            rows = cursor.fetchall()
        return list(map(self._instance, self._compiler.apply_converters(rows, self._converters)))

    def _instance(self, row: list[Any]) -> M:
        made = self._model.from_db(DEFAULT_DB_ALIAS, self._names, [row[at] for at in self._places])
        for name, place in self._compiler.annotation_col_map.items():
            setattr(made, name, row[place])
        return made


def prepared(build: Callable[..., QuerySet[M]]) -> Callable[..., list[M]]:
    """Turns a function that builds a queryset into one that reads its rows, afresh on each call.

    `build` is given stand-ins, which it may only put into filters or compare with None. Callers
    give values of the column's own type, or lists of them. `select_related` and `values` are
    not supported.
    """

    @lru_cache(maxsize=256)
    def written(*shapes: Shape) -> _Statement[M]:
        blanks = (RawSQL("%s", [_Blank(place)]) for place in count())
        return _Statement(build(*(_stand_in(shape, blanks) for shape in shapes)))

    def read(*arguments: Value | list[Value] | None) -> list[M]:
        try:
            statement = written(*map(_shape, arguments))
        except EmptyResultSet:
            return []
        values = [
            _as_stored(value)
            for given in arguments
            if given is not None
            for value in (given if isinstance(given, list) else [given])
        ]
        return statement.read(values)

    return read


def _as_stored(value: Value) -> object:
    if isinstance(value, datetime):
        return connection.ops.adapt_datetimefield_value(value)
    return _UUID.get_db_prep_value(value, connection) if isinstance(value, UUID) else value


def _shape(argument: object) -> Shape:
    if isinstance(argument, list):
        return len(argument)
    return None if argument is None else "one"


def _stand_in(shape: Shape, blanks: Iterator[RawSQL]) -> RawSQL | list[RawSQL] | None:
    if isinstance(shape, int):
        return [next(blanks) for _ in range(shape)]
    return None if shape is None else next(blanks)
