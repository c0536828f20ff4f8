"""People at a real server, as its API and its websocket see them."""

import json
import time
from contextlib import contextmanager

import httpx2
from websockets.sync.client import connect

from tests.support.installation import SECONDS_TO_WAIT
from tests.support.scripted_model import run_mql

ORDERS = 3
COUNT = "Tell me the size of the order book"


def eventually(condition, pause=0.1):
    deadline = time.monotonic() + SECONDS_TO_WAIT
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(pause)
    return found


def count_orders(request):
    if request.after_tool:
        return f"There are {ORDERS} orders."
    return run_mql(operation="count", collection="orders")


class Person:
    def __init__(self, site, token):
        self.site = site
        self.headers = {"Authorization": f"Bearer {token}"}
        self.http = httpx2.Client(headers=self.headers, timeout=SECONDS_TO_WAIT)

    def url(self, path):
        return f"{self.site.server.url}/api/v1/{path}"

    def get(self, path, **parameters):
        return self.http.get(self.url(path), params=parameters)

    def post(self, path, body=None):
        return self.http.post(self.url(path), json=body or {})

    def question(self, text, **more):
        return {"question": text, "source": self.site.source, **more}

    def ask(self, text, **more):
        return self.post("ask", self.question(text, **more))

    def is_answered(self, **more):
        """Asks a question that needs the model, MongoDB and Mango's own database."""
        reply = self.ask(COUNT, **more)
        assert reply.status_code == 200, reply.text
        assert reply.json()["answer"] == f"There are {ORDERS} orders."
        assert reply.json()["result"]["rows"] == [{"count": ORDERS}]
        return reply.json()

    def turn(self, turn_id):
        reply = self.get(f"turns/{turn_id}")
        assert reply.status_code == 200, reply.text
        return reply.json()

    def ended(self, turn_id):
        eventually(lambda: self.turn(turn_id)["status"] != "running", pause=0.25)
        return self.turn(turn_id)

    @contextmanager
    def streaming(self, text, **more):
        body = self.question(text, **more)
        with self.http.stream("POST", self.url("ask/stream"), json=body) as reply:
            assert reply.status_code == 200, reply.read()
            yield (json.loads(line[5:]) for line in reply.iter_lines() if line.startswith("data:"))

    def websocket(self, **options):
        address = f"ws://127.0.0.1:{self.site.server.port}/ws/chat"
        return connect(
            address,
            additional_headers=self.headers,
            open_timeout=SECONDS_TO_WAIT,
            ping_interval=None,
            max_size=None,
            **options,
        )


def events_of(websocket):
    while True:
        yield json.loads(websocket.recv(SECONDS_TO_WAIT))


def until(events, *kinds):
    """The first event of one of these types. An ending on the way to it fails the test."""
    for event in events:
        if event["type"] in kinds:
            return event
        assert event["type"] not in ("done", "error"), event
    raise AssertionError(f"The events ended before any of {kinds}.")
