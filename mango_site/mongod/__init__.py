"""A real MongoDB server on this machine, for the demo and the tests."""

import atexit
from functools import cache
from pathlib import Path

from django.conf import settings

from mango_site.mongod.shared import LocalMongod

__all__ = ["LocalMongod", "home_mongod", "local_uri"]


def local_uri(database: str) -> str:
    """A database on this home's mongod, which then runs for as long as this process does.

    Blocks while it starts.
    """
    return f"{home_mongod().acquire()}/{database}"


def home_mongod() -> LocalMongod:
    return _mongod_in(settings.MANGO_HOME / "mongodb")


@cache
def _mongod_in(folder: Path) -> LocalMongod:
    mongod = LocalMongod(folder)
    atexit.register(mongod.release)
    return mongod
