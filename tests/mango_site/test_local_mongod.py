import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from pymongo import MongoClient

from mango.core.errors import MangoError
from mango_site.mongod import LocalMongod

HOLD = """
import sys, pathlib
from mango_site.mongod import LocalMongod
mongod = LocalMongod(pathlib.Path(sys.argv[1]))
print(mongod.acquire(), flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local-mongod")
    yield folder
    shutil.rmtree(folder)


@contextmanager
def another_process_using(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLD, folder], **pipes) as process:
        yield process, process.stdout.readline().strip()


def listens(uri):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(uri.rpartition(":")[2]))) == 0


def command(uri, name):
    with MongoClient(uri, serverSelectionTimeoutMS=120_000) as client:
        return client.admin.command(name)


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_it_is_shared_on_loopback_and_stops_with_its_last_user(folder):
    first, second = LocalMongod(folder), LocalMongod(folder)
    uri = first.acquire()
    assert second.acquire() == uri

    first.release()
    assert command(uri, "getCmdLineOpts")["parsed"]["net"]["bindIp"] == "127.0.0.1"

    second.release()
    assert not listens(uri)
    assert not (folder / "address").exists()


def test_it_stops_when_its_user_is_killed(folder):
    with another_process_using(folder) as (process, uri):
        assert listens(uri)
        process.kill()
        eventually(lambda: not listens(uri))


@pytest.mark.slow
def test_it_comes_back_at_the_same_address_after_a_crash(folder):
    with LocalMongod(folder) as uri:
        crashed = command(uri, "serverStatus")["pid"]
        os.kill(crashed, signal.SIGKILL)
        eventually(lambda: not listens(uri))
        assert command(uri, "serverStatus")["pid"] != crashed


@pytest.mark.slow
def test_a_mongod_left_without_its_keeper_does_not_block_the_next_start(folder):
    with another_process_using(folder) as (_, orphan_uri):
        orphan = command(orphan_uri, "serverStatus")["pid"]
        # The keeper leads the session that its mongod runs in.
        os.kill(os.getsid(orphan), signal.SIGKILL)

    with LocalMongod(folder) as uri:
        assert command(uri, "serverStatus")["pid"] != orphan
    assert not listens(orphan_uri)


def test_a_failed_start_points_to_the_log(tmp_path):
    mongod = LocalMongod(tmp_path, options=["--no-such-option"])
    with pytest.raises(MangoError, match=r"did not start.*mongod\.log"):
        mongod.acquire()
    mongod.release()
    assert "no-such-option" in (tmp_path / "mongod.log").read_text()
