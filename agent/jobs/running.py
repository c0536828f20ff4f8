"""The one wrapper round every job: it claims the row, keeps it current, and records the ending."""

import logging
import threading
import time
import uuid
from typing import Any

from django.db import DatabaseError, connection
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from agent.jobs.kinds import JobRun, JobStopped, kind_named
from agent.models import Job
from mango.core.errors import MangoError

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 1.0
GLANCE_SECONDS = 0.05
GRACE_SECONDS = 1.0
CRASHED = "Something went wrong in Mango. The server's log has the details."


def ready_jobs() -> QuerySet[Job]:
    """Those that wait, and whose twin is not running."""
    twin = Job.objects.filter(state=Job.State.RUNNING, key=OuterRef("key"))
    return Job.objects.filter(~Exists(twin), state=Job.State.QUEUED)


def run_job(job_id: int, worker_stopping: threading.Event | None = None) -> bool:
    """False if it was not this caller's to run, which makes a repeated message harmless."""
    worker_stopping = worker_stopping or threading.Event()
    claim, now = uuid.uuid4(), timezone.now()
    taken = {"state": Job.State.RUNNING, "claim": claim, "started_at": now, "heartbeat_at": now}
    if worker_stopping.is_set() or not ready_jobs().filter(pk=job_id).update(**taken):
        return False
    row = Job.objects.filter(pk=job_id, state=Job.State.RUNNING, claim=claim)
    if (job := row.first()) is None:
        return False
    # On a daemon thread, so that a job that is stuck cannot keep the process from stopping.
    work = _Work(JobRun(job))
    work.start()
    _watch(work, row, worker_stopping)
    work.run_of_job.stopping.set()
    work.join(GRACE_SECONDS)
    if work.ending is None:
        row.update(state=Job.State.QUEUED, claim=None, sent_at=None)
    else:
        row.update(**work.ending, **_progress(work), finished_at=timezone.now())
    return True


def cancel_job(job: Job) -> bool:
    """Its worker notices at the next heartbeat."""
    live = Job.objects.filter(pk=job.pk, state__in=Job.LIVE)
    return bool(live.update(state=Job.State.CANCELLED, finished_at=timezone.now()))


class _Work(threading.Thread):
    def __init__(self, run: JobRun) -> None:
        super().__init__(name=f"mango-job-{run.job.pk}", daemon=True)
        self.run_of_job = run
        self.ending: dict[str, Any] | None = None

    def run(self) -> None:
        job = self.run_of_job.job
        try:
            kind = kind_named(job.kind)
            # No id would mean the operator, who sees everything.
            if kind.personal and job.requested_by_id is None:
                raise MangoError("The person who started it has been removed.")
            self.ending = {"state": Job.State.DONE, "outcome": kind.work(self.run_of_job)}
        except JobStopped:
            logger.info("Job %s (%s) was stopped.", job.pk, job.kind)
        except MangoError as error:
            logger.warning("Job %s (%s) failed: %s", job.pk, job.kind, error.message)
            self.ending = {"state": Job.State.FAILED, "outcome": error.message}
        except Exception:
            logger.exception("Job %s (%s) crashed.", job.pk, job.kind)
            self.ending = {"state": Job.State.FAILED, "outcome": CRASHED}
        finally:
            connection.close()


def _watch(work: _Work, row: QuerySet[Job], worker_stopping: threading.Event) -> None:
    """Until the work ends, the worker stops, or the row is no longer this run's."""
    beaten = time.monotonic()
    while work.is_alive() and not worker_stopping.is_set():
        work.join(GLANCE_SECONDS)
        if time.monotonic() - beaten < HEARTBEAT_SECONDS:
            continue
        beaten = time.monotonic()
        try:
            if not row.update(heartbeat_at=timezone.now(), **_progress(work)):
                return
        except DatabaseError:
            logger.warning("A job's progress could not be stored.", exc_info=True)
            connection.close()


def _progress(work: _Work) -> dict[str, int]:
    done, total = work.run_of_job.reached
    return {"done": done, "total": total}
