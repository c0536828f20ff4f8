"""Adding, testing, refreshing and removing sources. All are sync, and raise `MangoError`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from agent.errors import Conflict, InvalidRequest
from agent.models import Source
from agent.signals import source_refreshed
from agent.sources.naming import name_for
from agent.sources.profiles import load_profiles, store_profiles
from agent.sources.runtime import source_uri
from mango.core.background import run_sync
from mango.core.errors import MangoError
from mango.integrations.mongodb import MongoRunner
from mango.schema.model import CollectionProfile
from mango.schema.profiler import Progress, profile_database

CAN_WRITE = (
    "This source's MongoDB account can write. Mango only ever reads, but an account with just "
    "the 'read' role is safer."
)


@dataclass(frozen=True, kw_only=True)
class Connection:
    database: str
    collections: int
    can_write: bool | None


@dataclass(frozen=True, kw_only=True)
class Survey:
    profiles: Sequence[CollectionProfile]
    can_write: bool | None


@contextmanager
def _connected(uri: str) -> Iterator[MongoRunner]:
    runner = MongoRunner()
    runner.connect(uri)
    try:
        yield runner
    finally:
        runner.close()


@sensitive_variables()
def check_connection(uri: str) -> Connection:
    with _connected(uri) as runner:
        return Connection(
            database=runner.database_name,
            collections=len(run_sync(runner.list_collections())),
            can_write=run_sync(runner.can_write()),
        )


@sensitive_variables()
def add_source(name: str, uri: str, progress: Progress | None = None) -> Source:
    source = Source(name=name)
    try:
        source.clean_fields()
    except ValidationError:
        # The name is not quoted: it may be the URI, given in the wrong place.
        raise InvalidRequest(
            "A source's name is up to 64 letters, digits, hyphens and underscores."
        ) from None
    taken = Conflict(f"There is already a source '{name}'. Choose another name, or remove it.")
    if Source.objects.filter(name=name).exists():
        raise taken
    source.set_uri(uri)
    try:
        return save_surveyed(source, survey(uri, progress=progress))
    except IntegrityError:
        raise taken from None


@sensitive_variables()
def ensure_source_from_uri(uri: str, progress: Progress | None = None) -> Source:
    """The source named after the URI's database, added or pointed at `uri` if need be."""
    MongoRunner().configure(uri)
    source = Source.objects.filter(name=name_for(uri)).first() or Source(name=name_for(uri))
    if source.is_local:
        # Taking it over would open this database to everyone who holds a grant on the demo.
        raise Conflict(
            f"MONGODB_URI names a database '{source.name}', which is also the name of Mango's "
            f"demo. Remove the demo first, with 'mango source remove {source.name}'."
        )
    if source.profiled_at is not None and _holds(source, uri):
        return source
    source.set_uri(uri)
    try:
        return save_surveyed(source, survey(uri, progress=progress))
    except IntegrityError:
        # Another process has just added it.
        return Source.objects.get(name=source.name)


def ensure_configured_source(progress: Progress | None = None) -> None:
    if uri := os.environ.get("MONGODB_URI"):
        ensure_source_from_uri(uri, progress)


def ensure_local_source(name: str, progress: Progress | None = None) -> Source:
    source = Source.objects.filter(name=name).first() or Source(name=name, is_local=True)
    return source if source.profiled_at else refresh_source(source, progress)


def refresh_source(source: Source, progress: Progress | None = None) -> Source:
    """Profile it again. A field that the new sample misses is not forgotten."""
    previous = load_profiles(source) if source.pk else ()
    return save_surveyed(source, survey(source_uri(source), previous, progress))


@sensitive_variables()
@transaction.atomic
def point_at(source: Source, uri: str, tested: Connection) -> None:
    """Store a connection string, and forget the profiles of the last. A job makes the new ones."""
    source.set_uri(uri)
    source.can_write, source.profiled_at = tested.can_write, None
    source.save(update_fields=["encrypted_uri", "can_write", "profiled_at"])
    source.profiles.all().delete()
    store_profiles(source.pk, [])


def _holds(source: Source, uri: str) -> bool:
    try:
        return source.reveal_uri() == uri
    except MangoError:
        return False


@sensitive_variables()
def survey(
    uri: str, previous: Sequence[CollectionProfile] = (), progress: Progress | None = None
) -> Survey:
    """Slow, so never call it inside a transaction."""
    with _connected(uri) as runner:
        return Survey(
            can_write=run_sync(runner.can_write()),
            profiles=run_sync(profile_database(runner, previous=previous, progress=progress)),
        )


@transaction.atomic
def save_surveyed(source: Source, found: Survey) -> Source:
    """In one transaction, so that no source is ever there before its secrets are hidden."""
    source.can_write, source.profiled_at = found.can_write, timezone.now()
    changed = ["encrypted_uri", "is_local", "can_write", "profiled_at"]
    source.save(update_fields=changed if source.pk else None)
    store_profiles(source.pk, found.profiles)
    dropped = set(source.profiles.values_list("collection", flat=True))
    dropped -= {profile.name for profile in found.profiles}
    source.profiles.filter(collection__in=dropped).delete()
    source.refresh_from_db()
    transaction.on_commit(partial(source_refreshed.send_robust, Source, source=source))
    return source
