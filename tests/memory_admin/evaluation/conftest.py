import pytest

from agent.sources.manage import add_source
from tests.memory_admin.evaluation.library import BOOKS


@pytest.fixture
def source(transactional_db, settings, monkeypatch, model, database, database_uri):
    settings.MANGO_RATE_LIMIT = "off"
    for name, value in model.environ.items():
        monkeypatch.setenv(name, value)
    database.books.insert_many([dict(book) for book in BOOKS])
    database.fines.insert_one({"reader": "canary-reader", "owed": 3})
    return add_source("library", database_uri)
