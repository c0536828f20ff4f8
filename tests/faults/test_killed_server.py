import signal
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.faults.people import events_of, eventually, until
from tests.support.scripted_model import Gate, run_mql, say

NOTES = 4000


def notes_in(site):
    reply = site.asker.get("memory/export", source=site.source)
    return sum(entry.get("text", "").startswith("Shelf") for entry in reply.json()["entries"])


def kill(site):
    assert site.server.stop(signal.SIGKILL) == -signal.SIGKILL


def test_a_kill_in_mid_turn_loses_only_the_unfinished_answer(site, model):
    asker = site.asker
    earlier = asker.is_answered()
    conversation = {"session_id": earlier["session_id"]}
    model.play(run_mql(operation="count", collection="orders"), say("There ", Gate(), "are 3."))
    with asker.streaming("And now?", **conversation) as events:
        last_seen = until(events, "answer_delta")
        finished = site.bystander.is_answered()
        rated = asker.post(f"turns/{earlier['turn_id']}/feedback", {"rating": "up"}).json()
        kill(site)

    site.start()
    assert asker.turn(earlier["turn_id"]) == rated
    assert site.bystander.turn(finished["turn_id"]) == finished
    site.bystander.is_answered()

    # As the page does when its socket is back.
    with asker.websocket() as websocket:
        turn_id, after = last_seen["turn_id"], last_seen["number"]
        websocket.send(f'{{"type": "follow", "turn_id": "{turn_id}", "after": {after}}}')
        error = until(events_of(websocket), "error")
    assert (error["code"], error["retryable"]) == ("interrupted", True)
    assert "ask again" in error["message"]
    turn = asker.turn(turn_id)
    assert (turn["question"], turn["status"]) == ("And now?", "failed")
    asker.is_answered(**conversation)


def test_a_kill_in_mid_import_loads_none_of_it_and_a_kill_after_it_loses_none(site):
    notes = [{"type": "text", "text": f"Shelf {n} is in aisle {n % 40}."} for n in range(NOTES)]
    path = f"memory/import?source={site.source}"
    log = site.database_file.with_name("mango.sqlite3-wal")
    eventually(lambda: site.sql("PRAGMA wal_checkpoint(TRUNCATE)")[0][0] == 0)

    with ThreadPoolExecutor() as threads:
        importing = threads.submit(site.asker.post, path, notes)
        # A transaction this large spills into SQLite's log long before it commits.
        eventually(lambda: log.stat().st_size > 500_000 or importing.done(), pause=0.002)
        kill(site)
        with pytest.raises(httpx2.TransportError):
            importing.result()
    site.start()
    assert notes_in(site) == 0

    assert site.asker.post(path, notes).json()["imported"] == NOTES
    kill(site)
    site.start()
    assert notes_in(site) == NOTES
