"""Runs ORM work for async code, away from the one thread that Django would have all of it share."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from django.db import connection

P = ParamSpec("P")
T = TypeVar("T")

_threads = ThreadPoolExecutor(max_workers=6, thread_name_prefix="mango-orm")


async def in_orm(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    def call() -> T:
        # These few threads keep their connections: opening one costs more than most calls do.
        if connection.connection is not None and not connection.is_usable():
            connection.close()
        return function(*args, **kwargs)

    # An empty context, so that the work holds on to no request's connection or executor.
    return await asyncio.get_running_loop().run_in_executor(
        _threads, contextvars.Context().run, call
    )
