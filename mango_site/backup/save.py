"""Writes a backup from one moment of the database, while others go on writing to it."""

import os
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from django.apps import apps
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model
from django.utils import timezone

from agent.encryption import decrypt
from mango.core.errors import MangoError
from mango_site.backup import archive
from mango_site.backup.archive import Manifest, Row, Table

ROWS_AT_ONCE = 500
# Not `atomic()`: on SQLite that takes the write lock, and would hold up the server.
BEGIN_SNAPSHOT = {
    "sqlite": "BEGIN DEFERRED",
    "postgresql": "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY",
}


@dataclass(frozen=True)
class Saved:
    """`lost_uris` names the sources whose URI the present secret key could not decrypt."""

    manifest: Manifest
    lost_uris: list[str]


def save_backup(path: Path) -> Saved:
    """`path` then holds the whole backup, or else is as it was."""
    _check_replaceable(path)
    try:
        with _replacing(path.resolve()) as draft, ZipFile(draft, "w", ZIP_DEFLATED) as zipped:
            return _write(zipped)
    except OSError as error:
        raise MangoError(
            f"{path} could not be written ({error.strerror}). Choose another place, or make room."
        ) from error


def _check_replaceable(path: Path) -> None:
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return
    if not path.is_file():
        raise MangoError(f"{path} is not a file. Name a file, such as mango-backup.zip.")
    try:
        with ZipFile(path) as zipped:
            Manifest.read(zipped)
    except (BadZipFile, KeyError, TypeError, ValueError, MangoError):
        raise MangoError(
            f"{path} exists and is not a backup of this Mango's. Delete it, or name another file."
        ) from None


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """The draft is made readable by its owner alone."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".mango-backup-")
    try:
        with os.fdopen(descriptor, "wb") as draft:
            yield draft
            draft.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


@contextmanager
def _snapshot() -> Iterator[None]:
    with connection.cursor() as cursor:
        cursor.execute(BEGIN_SNAPSHOT[connection.vendor])
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def _write(zipped: ZipFile) -> Saved:
    salt = secrets.token_hex(16)
    seal = archive.seal(salt, archive.passphrase())
    lost_uris = []

    def reseal(source: dict[str, str]) -> str:
        try:
            stored = source[archive.SEALED_COLUMN]
            return stored and seal.encrypt(decrypt(stored).encode()).decode()
        except MangoError:
            lost_uris.append(source["name"])
            return f"{archive.UNSEALED}{stored}"

    with _snapshot():
        manifest = Manifest(
            mango_version=version("mango-site"),
            created_at=timezone.now().isoformat(timespec="seconds"),
            migrations=MigrationLoader(None).graph.leaf_nodes(),
            salt=salt,
            has_passphrase=bool(archive.passphrase()),
            tables={
                label: _write_table(zipped, model, reseal)
                for label, model in archive.stored_models(apps).items()
            },
        )
    manifest.write(zipped)
    return Saved(manifest, lost_uris)


def _write_table(
    zipped: ZipFile, model: type[Model], reseal: Callable[[dict[str, str]], str]
) -> Table:
    label, count = model._meta.label_lower, 0
    columns = [field.attname for field in model._meta.local_concrete_fields]
    with zipped.open(archive.member_of(label), "w", force_zip64=True) as member:
        for row in _rows(model, columns):
            if label == archive.SEALED_TABLE:
                sealed = reseal(dict(zip(columns, row, strict=True)))
                row[columns.index(archive.SEALED_COLUMN)] = sealed
            member.write(archive.encode_row(row))
            count += 1
    return Table(columns=columns, rows=count)


def _rows(model: type[Model], columns: list[str]) -> Iterator[Row]:
    """A page at a time, since PostgreSQL would otherwise send the whole table at once."""
    everything = rest = model._meta.base_manager.order_by("pk").values_list("pk", *columns)
    while page := list(rest[:ROWS_AT_ONCE]):
        yield from (list(row[1:]) for row in page)
        rest = everything.filter(pk__gt=page[-1][0])
