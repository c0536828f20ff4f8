"""Ten questions at once against one alone, through `mango serve`, with a scripted slow model."""

# mypy: allow-untyped-calls

import argparse
import asyncio
import json
import statistics
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx2
from pymongo import MongoClient
from websockets.asyncio.client import connect

from benchmarks.datasets import mongo_server
from tests.support.installation import Installation
from tests.support.scripted_model import Call, Reply, ScriptedModel, say

QUESTION = {"question": "How many orders are there?"}
ORDERS = 1000
ANSWER = f"There are {ORDERS} orders."

Ask = Callable[[], Awaitable[str]]


def reply(request: Any, *, seconds: float) -> Any:
    if request.after_tool:
        return say(ANSWER, delay=seconds)
    return Reply("", [Call("run_mql", {"operation": "count", "collection": "orders"})])


async def over_http(client: httpx2.AsyncClient) -> str:
    return str((await client.post("/api/v1/ask", json=QUESTION)).json()["answer"])


async def over_events(client: httpx2.AsyncClient) -> str:
    lines = (await client.post("/api/v1/ask/stream", json=QUESTION)).text.splitlines()
    events = [json.loads(line[5:]) for line in lines if line.startswith("data:")]
    return "".join(event["text"] for event in events if event["type"] == "answer")


async def over_socket(url: str, headers: dict[str, str]) -> str:
    address = f"{url.replace('http', 'ws', 1)}/ws/chat"
    async with connect(address, additional_headers=headers, proxy=None) as socket:
        await socket.send(json.dumps({"type": "ask", **QUESTION}))
        while (event := json.loads(await socket.recv()))["type"] not in ("answer", "error"):
            pass
    return str(event.get("text"))


async def seconds_for(ask: Ask, people: int) -> float:
    started = time.perf_counter()
    answers = await asyncio.gather(*(ask() for _ in range(people)))
    if set(answers) != {ANSWER}:
        raise SystemExit(f"Not every question was answered: {set(answers)}")
    return time.perf_counter() - started


async def measure(url: str, token: str, people: int, rounds: int) -> None:
    headers = {"Authorization": f"Bearer {token}"}
    async with httpx2.AsyncClient(
        base_url=url, headers=headers, timeout=120, trust_env=False
    ) as client:
        routes: dict[str, Ask] = {
            "`POST /ask`": partial(over_http, client),
            "`POST /ask/stream`": partial(over_events, client),
            "Websocket": partial(over_socket, url, headers),
        }
        print(f"| Route | One question | {people} at once | Ratio |\n|---|---|---|---|")
        for name, ask in routes.items():
            await seconds_for(ask, 1)
            pairs = [
                (await seconds_for(ask, 1), await seconds_for(ask, people)) for _ in range(rounds)
            ]
            alone, together = map(statistics.median, zip(*pairs, strict=True))
            print(f"| {name} | {alone:.2f} s | {together:.2f} s | {together / alone:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=1.0, help="the model's time per question")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with TemporaryDirectory() as folder, mongo_server() as server, ScriptedModel() as model:
        client: MongoClient[dict[str, Any]]
        with MongoClient(server) as client:
            client.shop.orders.insert_many([{"total": total} for total in range(ORDERS)])
        model.always(partial(reply, seconds=options.seconds))
        environ = {"MONGODB_URI": f"{server}/shop", "MANGO_RATE_LIMIT": "off", **model.environ}
        installation = Installation(Path(folder) / "home", **environ)
        site = installation.serve()
        try:
            token = installation.run("token", "admin").stdout.strip()
            asyncio.run(measure(site.url, token, options.people, options.rounds))
        finally:
            site.stop()


if __name__ == "__main__":
    main()
