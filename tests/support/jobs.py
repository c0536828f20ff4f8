"""Jobs for tests to queue, and a stand-in for the worker's loop."""

import asyncio
import threading

from agent.jobs.kinds import background_job
from agent.jobs.running import ready_jobs, run_job
from mango.core.errors import MangoError

CURATE = "memory_admin.change_example"

started = []
released = threading.Event()


def run_queued():
    while job := ready_jobs().order_by("pk").first():
        assert run_job(job.pk)


@background_job("Greet", permission=CURATE, per_source=False)
def greet(run):
    started.append(run.job.pk)
    if fault := run.arguments.get("fault"):
        raise {"expected": MangoError, "crash": RuntimeError}[fault]("canary-detail")
    return "Hello."


@background_job("Linger", permission=CURATE)
def linger(run):
    async def until_released():
        while not released.is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.01)

    run.progress(1, 4)
    started.append(run.job.pk)
    run.wait(until_released())
    return "Released."


@background_job("Read as someone", permission=CURATE, personal=True)
def read_as_someone(run):
    started.append(run.job.pk)
    return "Read."
