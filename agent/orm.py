"""Runs ORM work for async code, away from the one thread that Django would have all of it share."""

import asyncio
import contextvars
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from django.db import close_old_connections

P = ParamSpec("P")
T = TypeVar("T")

_threads = ThreadPoolExecutor(max_workers=6, thread_name_prefix="mango-orm")


async def in_orm(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    def call() -> T:
        close_old_connections()
        try:
            return function(*args, **kwargs)
        finally:
            close_old_connections()

    # An empty context, so that the work holds on to no request's connection or executor.
    return await asyncio.get_running_loop().run_in_executor(
        _threads, contextvars.Context().run, call
    )
