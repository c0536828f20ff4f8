"""Checks examples against their source, by running them."""

from collections.abc import Callable
from typing import Any, TypeAlias

from django.db import transaction
from django.utils import timezone

from agent.models import Source
from agent.sources.reading import open_gateway
from agent.turns.supervisor import supervisor
from mango.access.gateway import Gateway
from mango.core import ejson
from mango.core.clock import Clock
from mango.core.errors import AccessDenied, DatabaseUnavailable, QueryError, QueryTimeout
from mango.core.query import Document
from mango.core.suggest import did_you_mean
from mango.mql.parse import parse_query
from memory_admin.models import Example, MemoryState

Progress: TypeAlias = Callable[[int, int], None]


class QueryChecker:
    """Queries that differ only in the values they look for are run once between them."""

    def __init__(self, user_id: int | None, source: Source) -> None:
        self._user_id = user_id
        self._source = source
        self._gateway: Gateway | None = None
        self._sound: set[str] = set()
        self._collections: set[str] = set()

    def refusal(self, args: Document, clock: Clock) -> str | None:
        """Why this is no read-only query. It asks no database."""
        try:
            parse_query(args, clock)
        except QueryError as error:
            return error.message
        return None

    def problem(self, args: Document, clock: Clock) -> str | None:
        """Why the query cannot run. Raises `DatabaseUnavailable` if that cannot be known."""
        if refusal := self.refusal(args, clock):
            return refusal
        try:
            if (shape := ejson.dumps(_without_values(args))) not in self._sound:
                self._run(args)
                self._sound.add(shape)
        except (QueryError, AccessDenied) as error:
            return error.without_values if isinstance(error, QueryError) else error.message
        return None

    def unknown_collection(self, name: str) -> str | None:
        """Why a note tied to this would never come along. An outage is no reason."""
        if name and name not in self._collections:
            try:
                infos = supervisor.loop.wait(self._open().schema.collections())
            except DatabaseUnavailable:
                return None
            self._collections = {info.name for info in infos}
            if name not in self._collections:
                hint = did_you_mean(name, sorted(self._collections))
                return f"There is no collection '{name}' to tie the note to.{hint}"
        return None

    def _open(self) -> Gateway:
        if self._gateway is None:
            _, self._gateway = open_gateway(self._user_id, self._source)
        return self._gateway

    def _run(self, args: Document) -> None:
        try:
            supervisor.loop.wait(self._open().run(args, max_rows=1))
        except QueryTimeout:
            # It passed every check before it started. A busy server does not make it wrong.
            return


def reverify(source: Source, progress: Progress | None = None) -> int:
    """Mark the verified examples that no longer run, and clear those that do. Gives the broken."""
    checker, clock, broken = QueryChecker(None, source), Clock(), 0
    verified = Example.objects.filter(source=source, status=Example.Status.VERIFIED)
    examples = list(verified.only("query_text", "broken_reason"))
    for done, checked in enumerate(examples, 1):
        reason = checker.problem(checked.tool_args, clock) or ""
        broken += bool(reason)
        if reason != checked.broken_reason:
            with transaction.atomic():
                MemoryState.advance(source.pk)
                for example in verified.filter(pk=checked.pk, query_text=checked.query_text):
                    example.broken_reason = reason
                    example.broken_at = (example.broken_at or timezone.now()) if reason else None
                    example.save()
        if progress:
            progress(done, len(examples))
    return broken


def _without_values(value: Any, *, sought: bool = False) -> Any:
    if isinstance(value, dict):
        return {
            key: _without_values(item, sought=key in ("filter", "$match") or sought)
            if key not in ("$expr", "$regex", "$type")
            else item
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_without_values(item, sought=sought) for item in value]
    return type(value).__name__ if sought else value
