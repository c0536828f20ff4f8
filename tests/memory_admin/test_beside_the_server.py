"""Real processes: commands that write, and die, while `mango serve` answers from its index."""

import json
import shutil
import signal

import httpx2
import pytest

from tests.agent.cast import eventually
from tests.support import depot
from tests.support.depot import count, example, note

COLLECTED = example("How many orders were collected?", count(state=5))
LOST = example("Which clients lost parcels?", count(state=2))
# Revisions are written last, so the examples are then in the open transaction.
KILLED_HALFWAY = """
import os, signal
from django.core.management import call_command
from memory_admin.models import Revision

Revision.objects.bulk_create = lambda *args, **kwargs: os.kill(os.getpid(), signal.SIGKILL)
call_command("train", file={file!r})
"""


@pytest.mark.timeout(400)
@pytest.mark.slow
def test_training_is_used_at_once_and_outlasts_a_killed_load_and_a_deleted_index(
    installation, serve, database, model, tmp_path
):
    depot.fill(database)
    server = serve(MANGO_EMBEDDER="tests.support.embedders.WordEmbedder")
    model.always("I would have to look.")
    headers = {"Authorization": f"Bearer {installation.run('token', 'admin').stdout.strip()}"}
    file, index = tmp_path / "memory.jsonl", installation.home / "chroma"

    def api(method, path, **options):
        address = f"{server.url}/api/v1/{path}"
        reply = httpx2.request(method, address, headers=headers, timeout=60, **options)
        return reply.raise_for_status().json()

    def answered_by(question):
        return api("POST", "ask", json={"question": question})["answered_by"]

    assert answered_by(COLLECTED["question"]) == "model"
    file.write_text(json.dumps(COLLECTED), encoding="utf-16")
    installation.run("train", "--file", file)
    assert answered_by(COLLECTED["question"]) == "verified"

    stored = api("GET", "memory/export")
    file.write_text(json.dumps([LOST, note("Lost is 2.")]))
    killed = installation.run("shell", "-c", KILLED_HALFWAY.format(file=str(file)), check=False)
    assert killed.returncode == -signal.SIGKILL
    assert api("GET", "memory/export") == stored
    assert api("POST", "memory/import", content=file.read_bytes()) == {"imported": 2}

    eventually(lambda: (index / "chroma.sqlite3").exists())
    shutil.rmtree(index, ignore_errors=True)
    assert answered_by(COLLECTED["question"]) == "verified"
    # Only the vectors know that clients are buyers, and parcels orders.
    assert answered_by("Tell me about buyers and orders") == "model"
    assert LOST["question"] in model.requests[-1].system
    installation.run("export", "--output", file)
    assert json.loads(file.read_text())["count"] == 3
