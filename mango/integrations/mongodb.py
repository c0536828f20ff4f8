"""Reads from MongoDB through PyMongo."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

import bson
from bson.raw_bson import RawBSONDocument
from pymongo import AsyncMongoClient
from pymongo.asynchronous.command_cursor import AsyncCommandCursor
from pymongo.asynchronous.database import AsyncDatabase
from pymongo.errors import OperationFailure, PyMongoError

from mango.core import ejson
from mango.core.background import BackgroundLoop
from mango.core.errors import DatabaseUnavailable, MangoError, QueryError
from mango.core.query import Document, Pipeline
from mango.integrations.mongodb_errors import UNAUTHORIZED, translated_errors
from mango.integrations.mongodb_plans import summarise_plan
from mango.mql.names import check_collection_name, is_system_collection
from mango.nosql_runner import (
    CODEC_OPTIONS,
    DEFAULT_TIMEOUT_SECONDS,
    CollectionInfo,
    CollectionStats,
    IndexInfo,
    NoSQLRunner,
    PlanSummary,
)

T = TypeVar("T")
Database: TypeAlias = AsyncDatabase[Document]
Cursor: TypeAlias = AsyncCommandCursor[Any]

REACH_SECONDS = 4
_COUNT_SECONDS = 1.0
_BATCH_ROWS = 2000
_BATCH_BYTES = 1_000_000
_NOT_ON_A_VIEW = 166
_SERVER_DATABASES = {"admin", "config", "local"}
_WRITE_ACTIONS = {"anyAction", "insert", "update", "remove", "dropCollection", "dropDatabase"}
_URI_FORM = "mongodb://USER:PASSWORD@HOST:PORT/DATABASE"

_DECODING = CODEC_OPTIONS.with_options(unicode_decode_error_handler="replace")
_RAW = _DECODING.with_options(document_class=RawBSONDocument)

# A client is bound to the loop that first uses it, so every client lives on this one.
_LOOP = BackgroundLoop("mango-mongodb")


class MongoRunner(NoSQLRunner):
    """One MongoDB database, usable from any thread or event loop."""

    def __init__(self) -> None:
        self._uri = ""
        self._database: Database | None = None
        self._bound_to: asyncio.AbstractEventLoop | None = None

    @property
    def database_name(self) -> str:
        return self._configured().name

    def configure(self, uri: str) -> None:
        """Check the URI's form and keep it. The server is first contacted by the first read."""
        database = _open(uri)
        self.close()
        self._uri, self._database = uri, database

    def connect(self, uri: str) -> None:
        """Configure, then check that the server answers and accepts the sign-in."""
        self.configure(uri)
        try:
            _LOOP.wait(self.check())
        except MangoError:
            self.close()
            raise

    async def check(self) -> None:
        """Raise `DatabaseUnavailable` unless the database can be listed."""
        try:
            await self._call(_names_only, timeout=REACH_SECONDS)
        except QueryError as error:
            slow = "MongoDB did not answer in time. Check the server's load, then try again."
            message = slow if error.code == "query_timeout" else error.message
            raise DatabaseUnavailable(message) from None

    def close(self) -> None:
        if self._database is not None:
            _LOOP.wait(self.aclose())

    async def aclose(self) -> None:
        database, used = self._database, self._bound_to is not None
        self._database = self._bound_to = None
        if database is not None and used:
            await _LOOP.call(database.client.close())

    async def can_write(self) -> bool | None:
        """Whether the account could change this database, or None if the server won't say."""
        try:
            status = await self._call(
                lambda db: db.command("connectionStatus", showPrivileges=True)
            )
        except QueryError:
            return None
        account = status.get("authInfo", {})
        if not account.get("authenticatedUsers"):
            # A server that lets a stranger list its collections has no access control.
            await self.check()
            return True
        privileges = account.get("authenticatedUserPrivileges")
        if privileges is None:
            return None
        return any(_allows_writes(privilege, self.database_name) for privilege in privileges)

    async def list_collections(self) -> list[CollectionInfo]:
        found = [_collection_info(entry) for entry in await self._call(_collections)]
        visible = [info for info in found if not is_system_collection(info.name)]
        return sorted(visible, key=lambda info: info.name)

    async def stream(
        self, collection: str, pipeline: Pipeline, *, timeout: float = DEFAULT_TIMEOUT_SECONDS
    ) -> AsyncGenerator[list[Document], None]:
        """`timeout` counts the server's work alone, so a slow reader does not use it up."""
        _check_is_a_read(collection, pipeline)
        cursors: list[Cursor] = []

        async def next_batch(db: Database) -> list[Document]:
            if not cursors:
                source = db.get_collection(collection, codec_options=_RAW)
                limit = _milliseconds(timeout)
                cursor = await source.aggregate(pipeline, maxTimeMS=limit, batchSize=_BATCH_ROWS)
                cursors.append(cursor)
            return await _read_batch(cursors[0])

        try:
            while batch := await self._call(next_batch, timeout=timeout):
                yield batch
                if not cursors[0].alive:
                    break
        finally:
            if cursors and cursors[0].alive:
                await asyncio.shield(_LOOP.call(_close(cursors[0])))

    async def indexes(self, collection: str) -> list[IndexInfo]:
        check_collection_name(collection)

        async def read(db: Database) -> list[IndexInfo]:
            try:
                return [_index_info(entry) async for entry in await db[collection].list_indexes()]
            except OperationFailure as error:
                if error.code in (_NOT_ON_A_VIEW, UNAUTHORIZED):
                    return []
                raise

        return await self._call(read)

    async def stats(self, collection: str) -> CollectionStats:
        """From the server's own totals. A view or time series has none, so is counted briefly."""
        check_collection_name(collection)
        shards: list[Document] = []
        with suppress(QueryError):
            totals = {"count": "$storageStats.count", "size": "$storageStats.size"}
            pipeline: Pipeline = [{"$collStats": {"storageStats": {}}}, {"$project": totals}]
            shards = (await self.fetch(collection, pipeline)).rows
        size = sum(int(shard.get("size", 0)) for shard in shards) if shards else None
        if shards and all("count" in shard for shard in shards):
            documents = sum(int(shard["count"]) for shard in shards)
            return CollectionStats(documents=documents, size_bytes=size)
        return CollectionStats(documents=await self._quick_count(collection), size_bytes=size)

    async def explain(
        self,
        collection: str,
        pipeline: Pipeline,
        *,
        execute: bool = False,
        timeout: float = DEFAULT_TIMEOUT_SECONDS,
    ) -> PlanSummary:
        _check_is_a_read(collection, pipeline)
        command = {
            "explain": {"aggregate": collection, "pipeline": pipeline, "cursor": {}},
            "verbosity": "executionStats" if execute else "queryPlanner",
            "maxTimeMS": _milliseconds(timeout),
        }
        explained = await self._call(
            lambda db: db.command(
                command, read_preference=db.read_preference, codec_options=_DECODING
            ),
            timeout=timeout,
        )
        return summarise_plan(explained)

    async def _quick_count(self, collection: str) -> int | None:
        try:
            return await self._call(
                lambda db: db[collection].estimated_document_count(
                    maxTimeMS=_milliseconds(_COUNT_SECONDS)
                ),
                timeout=_COUNT_SECONDS,
            )
        except QueryError:
            return None

    async def _call(
        self, read: Callable[[Database], Awaitable[T]], *, timeout: float = DEFAULT_TIMEOUT_SECONDS
    ) -> T:
        async def on_own_loop() -> T:
            with translated_errors(timeout):
                # The server keeps the time limit. This one is for a server that has gone silent.
                async with asyncio.timeout(timeout + REACH_SECONDS + 2):
                    return await read(self._bound())

        return await _LOOP.call(on_own_loop())

    def _configured(self) -> Database:
        if self._database is None:
            raise DatabaseUnavailable("No database is connected. Call connect(uri) first.")
        return self._database

    def _bound(self) -> Database:
        database, loop = self._configured(), asyncio.get_running_loop()
        if self._bound_to not in (None, loop):
            # After a fork, the parent's client and its sockets cannot be used.
            database = self._database = _open(self._uri)
        self._bound_to = loop
        return database


def _open(uri: str) -> Database:
    if not isinstance(uri, str) or not uri.strip().startswith(("mongodb://", "mongodb+srv://")):
        raise _bad_uri(f"The connection string must have the form {_URI_FORM}.")
    defaults: dict[str, Any] = {
        "serverSelectionTimeoutMS": REACH_SECONDS * 1000,
        "connectTimeoutMS": REACH_SECONDS * 1000,
        "appname": "mango",
    }
    given = uri.partition("?")[2].lower()
    options = {name: value for name, value in defaults.items() if f"{name.lower()}=" not in given}
    try:
        # A timeoutMS in the URI would override each query's own time limit.
        client: AsyncMongoClient[Document] = AsyncMongoClient(
            uri.strip(), timeoutMS=None, **options
        )
    except (PyMongoError, ValueError, TypeError, OSError):
        raise _bad_uri(
            f"The connection string is not valid. Write it as {_URI_FORM}, percent-encode any "
            "of : / ? # @ % in the password, and check its options and the files they name."
        ) from None
    try:
        database = client.get_default_database(codec_options=_DECODING)
    except PyMongoError:
        raise _bad_uri(
            f"The connection string names no database. Put one after the host: {_URI_FORM}."
        ) from None
    if database.name in _SERVER_DATABASES:
        raise _bad_uri(
            "The connection string names one of MongoDB's own databases. Name the one that holds "
            "your data, and add ?authSource=admin if the account is kept there."
        )
    return database


def _bad_uri(message: str) -> DatabaseUnavailable:
    return DatabaseUnavailable(message, code="invalid_uri")


def _check_is_a_read(collection: str, pipeline: Pipeline) -> None:
    """A second line of defence behind the guard. MongoDB takes these only at the top level."""
    check_collection_name(collection)
    if any(name in stage for stage in pipeline for name in ("$out", "$merge")):
        raise QueryError("Mango only reads, so $out and $merge are not allowed.", code="read_only")


def _milliseconds(seconds: float) -> int:
    # To MongoDB, zero means no limit.
    return max(1, round(seconds * 1000))


async def _read_batch(cursor: Cursor) -> list[Document]:
    rows: list[Document] = []
    size = 0
    async for document in cursor:
        rows.append(bson.decode(document.raw, _DECODING))
        size += len(document.raw)
        if len(rows) == _BATCH_ROWS or size >= _BATCH_BYTES:
            break
    return rows


async def _close(cursor: Cursor) -> None:
    with suppress(PyMongoError, TimeoutError):
        async with asyncio.timeout(REACH_SECONDS):
            await cursor.close()


async def _names_only(db: Database) -> list[Any]:
    return await (await db.list_collections(nameOnly=True, authorizedCollections=True)).to_list()


async def _collections(db: Database) -> list[Any]:
    try:
        return await (await db.list_collections()).to_list()
    except OperationFailure as error:
        if error.code != UNAUTHORIZED:
            raise
    return [await _with_collation(db, entry) for entry in await _names_only(db)]


async def _with_collation(db: Database, entry: Document) -> Document:
    """An account that may not list a collection's options can still see this one in a plan."""
    with suppress(OperationFailure):
        plan = await db.command("explain", {"find": entry["name"]}, verbosity="queryPlanner")
        planner = plan["stages"][0].get("$cursor", {}) if "stages" in plan else plan
        return {**entry, "options": {"collation": planner.get("queryPlanner", {}).get("collation")}}
    return entry


def _collection_info(entry: Mapping[str, Any]) -> CollectionInfo:
    kind, options = entry.get("type"), entry.get("options", {})
    return CollectionInfo(
        name=entry["name"],
        kind=kind if kind in ("view", "timeseries") else "collection",
        time_field=options.get("timeseries", {}).get("timeField"),
        collation=ejson.dumps(options["collation"]) if options.get("collation") else None,
    )


def _index_info(entry: Mapping[str, Any]) -> IndexInfo:
    keys: list[tuple[str, int | str]] = []
    for path, kind in entry["key"].items():
        if path == "_fts":
            keys += [(covered, "text") for covered in entry.get("weights", {})]
        elif path != "_ftsx":
            keys.append((path, kind if isinstance(kind, str) else -1 if "-" in str(kind) else 1))
    return IndexInfo(
        name=entry["name"],
        keys=tuple(keys),
        unique=bool(entry.get("unique")) or entry["name"] == "_id_",
        partial="partialFilterExpression" in entry or bool(entry.get("sparse")),
    )


def _allows_writes(privilege: Mapping[str, Any], database_name: str) -> bool:
    resource = privilege.get("resource", {})
    applies = resource.get("anyResource") or resource.get("db") in ("", database_name)
    return bool(applies) and not _WRITE_ACTIONS.isdisjoint(privilege.get("actions", ()))
