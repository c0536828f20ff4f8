"""Each client is sent more than the kernel will buffer, and reads none of it."""

import json
import select
import socket
from contextlib import contextmanager

from websockets.client import ClientProtocol
from websockets.sync.client import connect
from websockets.uri import parse_uri

from tests.faults.people import eventually
from tests.support.installation import SECONDS_TO_WAIT
from tests.support.scripted_model import run_mql

LETTERS = run_mql(operation="find", collection="letters")
ANSWER = "Here are the letters."


@contextmanager
def connection_to(site):
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.settimeout(SECONDS_TO_WAIT)
        client.connect(("127.0.0.1", site.server.port))
        yield client


def send_request(client, person, method, path, body=""):
    headers = {"Host": "127.0.0.1", "Content-Type": "application/json", **person.headers}
    lines = [f"{method} /api/v1/{path} HTTP/1.1", f"Content-Length: {len(body)}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    client.sendall("\r\n".join([*lines, "", body]).encode())


def open_websocket(client, person):
    """Gives a function that sends a message. No thread reads behind the test's back."""
    protocol = ClientProtocol(parse_uri("ws://127.0.0.1/ws/chat"))
    request = protocol.connect()
    request.headers.update(person.headers)
    protocol.send_request(request)
    client.sendall(b"".join(protocol.data_to_send()))
    while not protocol.events_received():
        protocol.receive_data(client.recv(4096))

    def send(message):
        protocol.send_text(json.dumps(message).encode())
        client.sendall(b"".join(protocol.data_to_send()))

    return send


def was_dropped(client):
    hang_ups = select.poll()
    hang_ups.register(client, select.POLLHUP)
    return bool(hang_ups.poll(0))


def is_answered_unread(site, question):
    """The turn ends, and is stored whole, though its follower is stuck at the first result."""
    ended = f"SELECT id FROM agent_turn WHERE question = '{question}' AND status != 'running'"
    [(turn_id,)] = eventually(lambda: site.sql(ended))
    turn = site.asker.turn(turn_id)
    assert (turn["answer"], len(turn["result"]["rows"])) == (ANSWER, 100)


def test_an_event_stream_that_is_never_read_is_dropped_and_its_answer_kept(site, model):
    model.play(*[LETTERS] * 5, ANSWER)
    with connection_to(site) as client:
        question = site.asker.question("Stream the letters")
        send_request(client, site.asker, "POST", "ask/stream", json.dumps(question))
        is_answered_unread(site, question["question"])
        site.bystander.is_answered()
        eventually(lambda: was_dropped(client))


def test_a_websocket_that_only_sends_is_dropped_and_its_answer_kept(site, model):
    model.play(*[LETTERS] * 5, ANSWER)
    with connection_to(site) as client:
        send = open_websocket(client, site.asker)
        send(site.asker.question("Send the letters"))

        def keeps_talking():
            """So that the server never has cause to ping it."""
            try:
                send({"type": "ping"})
            except ConnectionError:
                return False
            return True

        is_answered_unread(site, "Send the letters")
        site.bystander.is_answered()
        eventually(lambda: not keeps_talking())


def test_a_websocket_that_reads_is_sent_a_result_of_megabytes(site, model):
    model.play(LETTERS, ANSWER)
    address = f"ws://127.0.0.1:{site.server.port}/ws/chat"
    with connect(address, additional_headers=site.asker.headers, proxy=None, max_size=None) as ws:
        ws.send(json.dumps(site.asker.question("Read out the letters")))
        events = (json.loads(message) for message in ws)
        result = next(event for event in events if event["type"] in ("result", "error"))
    assert len(result["rows"]) == 100


def test_downloads_that_are_never_read_hold_up_no_other_and_are_dropped(site, model):
    model.play(LETTERS, ANSWER)
    path = f"turns/{site.asker.ask('Fetch the letters').json()['turn_id']}/export.csv"
    # As many as may query at once.
    with connection_to(site) as first, connection_to(site) as second:
        for client in first, second:
            send_request(client, site.asker, "GET", path)
            assert client.recv(12) == b"HTTP/1.1 200"
        site.bystander.is_answered()
        assert len(site.asker.get(path).text.splitlines()) == 801
        eventually(lambda: was_dropped(first) and was_dropped(second))
    assert not list((site.installation.home / "exports").iterdir())
