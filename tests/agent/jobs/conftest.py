import pytest

from agent.jobs import running
from tests.support import jobs


@pytest.fixture(autouse=True)
def fresh_jobs(transactional_db, monkeypatch):
    monkeypatch.setattr(running, "HEARTBEAT_SECONDS", 0.05)
    jobs.started.clear()
    jobs.released.clear()
    yield
    jobs.released.set()
