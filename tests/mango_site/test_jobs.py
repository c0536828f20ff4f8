import json
import signal
import sqlite3
from contextlib import closing

import pytest
from django.core.management import CommandError, call_command

from agent.jobs.health import job_health
from agent.models import Job
from mango_site.jobs import serving_jobs
from tests.agent.cast import eventually
from tests.support.jobs import greet


def test_celery_runs_what_was_left_what_is_queued_and_what_is_due(transactional_db, settings):
    settings.MANGO_NIGHTLY_JOBS = [greet.name]
    greet.queue(left="running")
    Job.objects.update(state="running")

    with serving_jobs():
        greet.queue(queued="later")
        eventually(lambda: Job.objects.filter(state="done").count() == 3)
        assert job_health().workers == 1

    assert Job.objects.exclude(night=None).count() == 1 and job_health().workers == 0


def test_a_worker_without_redis_says_where_jobs_run():
    with pytest.raises(CommandError, match="inside 'mango serve'"):
        call_command("worker")


@pytest.mark.slow
def test_a_refresh_beside_the_server_has_it_mark_what_broke(serve, installation, database):
    database.orders.insert_one({"status": "open"})
    query = {"operation": "count", "collection": "orders", "filter": {"status": "open"}}
    example = json.dumps({"question": "How many are open?", "tool_args": query})
    installation.run("train", "--file", "-", stdin=example)
    server = serve()

    database.orders.rename("purchases")
    installation.run("source", "refresh", database.name)

    with closing(sqlite3.connect(next(installation.home.glob("*.sqlite3")))) as stored:
        broken = "SELECT broken_reason FROM memory_admin_example"
        assert "orders" in eventually(lambda: stored.execute(broken).fetchone()[0])
    assert server.stop(signal.SIGINT) == 0 and "Traceback" not in server.output
