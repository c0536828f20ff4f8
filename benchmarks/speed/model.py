"""A scripted model in a process of its own, which takes next to no CPU from what is measured.

It answers a question with its query, and a query's result with `ANSWER`, as Chat Completions.
"""

# mypy: allow-untyped-calls

import asyncio
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import httpx2

from benchmarks.speed.workload import ANSWER, query_for
from tests.support.scripted_model_replies import Call, Reply
from tests.support.scripted_model_wires import events, frame

# Far above any prompt here, so that the adapter never suspects that one was cut.
INPUT_TOKENS = 5000


class Model:
    """The other process, as the benchmark controls it."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.environ = {
            "MANGO_PROVIDER": "openai",
            "MANGO_MODEL": "scripted",
            "MANGO_API_KEY": "scripted",
            "MANGO_BASE_URL": f"{url}/v1",
        }

    def pace(self, delay: float = 0.0, pause: float = 0.0) -> None:
        """Wait `delay` seconds before each reply, and `pause` after each word."""
        self._post("/pace", {"delay": delay, "pause": pause})

    def first_tokens(self) -> dict[str, float]:
        """When each answer since the last call began, by question, on `time.monotonic`."""
        return dict(self._post("/first-tokens", {}))

    def _post(self, path: str, body: dict[str, float]) -> Any:
        return httpx2.post(self.url + path, json=body, trust_env=False).json()


@contextmanager
def running_model() -> Iterator[Model]:
    command = [sys.executable, "-m", "benchmarks.speed.model"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            yield Model(process.stdout.readline().strip())
        finally:
            process.terminate()


class _Script:
    def __init__(self) -> None:
        self._pace = {"delay": 0.0, "pause": 0.0}
        self._first_tokens: dict[str, float] = {}
        self._answer = _frames(Reply(ANSWER, input_tokens=INPUT_TOKENS))

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                length = int(head.partition(b"content-length:")[2].split()[0])
                body = json.loads(await reader.readexactly(length))
                path = head.split()[1]
                if path == b"/pace":
                    self._pace = body
                    await _send(writer, "application/json", [b"{}"])
                elif path == b"/first-tokens":
                    known, self._first_tokens = self._first_tokens, {}
                    await _send(writer, "application/json", [json.dumps(known).encode()])
                else:
                    await self._reply(body["messages"], writer)

    async def _reply(self, messages: list[dict[str, Any]], writer: asyncio.StreamWriter) -> None:
        question = next(m["content"] for m in reversed(messages) if m["role"] == "user")
        await asyncio.sleep(self._pace["delay"])
        if messages[-1]["role"] == "tool":
            self._first_tokens[question] = time.monotonic()
            await _send(writer, "text/event-stream", self._answer, self._pace["pause"])
        else:
            call = Call("run_mql", query_for(question), f"call_{len(messages)}")
            reply = Reply(calls=[call], input_tokens=INPUT_TOKENS)
            await _send(writer, "text/event-stream", _frames(reply))


def _frames(reply: Reply) -> list[bytes]:
    return [frame("chat", event).encode() for event in events("chat", reply, "scripted")]


async def _send(
    writer: asyncio.StreamWriter, kind: str, pieces: list[bytes], pause: float = 0.0
) -> None:
    length = sum(map(len, pieces))
    head = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\n\r\n".encode()
    # The first piece names the role and the second is the first token, so they leave together.
    together = 2 if pause else len(pieces)
    writer.write(head + b"".join(pieces[:together]))
    for piece in pieces[together:]:
        await asyncio.sleep(pause)
        writer.write(piece)
    await writer.drain()


async def _main() -> None:
    server = await asyncio.start_server(_Script().serve, "127.0.0.1", 0, backlog=1024)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_main())
