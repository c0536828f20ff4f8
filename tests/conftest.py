"""Fixtures for every test: a home of its own, and a real MongoDB for those that ask."""

import os
import shutil
import uuid

import pytest
from django.conf import settings as django_settings
from pymongo import MongoClient

from mango_site.mongod import LocalMongod
from tests.support.scripted_model import ScriptedModel

pytest_plugins = ["tests.support.cast", "tests.support.installation", "tests.support.browser"]


@pytest.fixture(autouse=True)
def mango_home(tmp_path_factory, monkeypatch, settings):
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("MANGO_HOME", str(home))
    # Subprocesses must run as a user's would.
    monkeypatch.delenv("DJANGO_SETTINGS_MODULE", raising=False)
    settings.MANGO_HOME = home
    return home


@pytest.fixture(autouse=True, scope="session")
def no_embedding_model():
    """A test that needs an embedder configures one."""
    os.environ["MANGO_EMBEDDER"] = django_settings.MANGO_EMBEDDER = "none"


@pytest.fixture(scope="session")
def mongod_uri(tmp_path_factory):
    """`mongodb://127.0.0.1:PORT`, with fail points enabled."""
    folder = tmp_path_factory.mktemp("mongod")
    with LocalMongod(folder, options=["--setParameter", "enableTestCommands=1"]) as uri:
        yield uri
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def mongo_client(mongod_uri):
    with MongoClient(mongod_uri, tz_aware=True, uuidRepresentation="standard") as client:
        yield client


@pytest.fixture
def database(mongo_client):
    name = f"test_{uuid.uuid4().hex[:12]}"
    yield mongo_client[name]
    mongo_client.drop_database(name)


@pytest.fixture
def database_uri(mongod_uri, database):
    return f"{mongod_uri}/{database.name}"


@pytest.fixture
def runner(database_uri):
    from mango.integrations.mongodb import MongoRunner

    runner = MongoRunner()
    runner.connect(database_uri)
    yield runner
    runner.close()


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model
