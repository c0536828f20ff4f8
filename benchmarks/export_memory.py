"""Peak memory of `mango serve` while it exports, and how long others' questions take meanwhile."""

# mypy: allow-untyped-calls

import argparse
import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx2
from bson import Decimal128
from pymongo import MongoClient

from benchmarks.datasets import mongo_server
from tests.support.installation import Installation
from tests.support.scripted_model import Call, Reply, ScriptedModel, say

SMALL = 10_000
START = datetime(2026, 1, 1, tzinfo=UTC)
STALL_SECONDS = 5


def order(number: int) -> dict[str, Any]:
    return {
        "placed_at": START + timedelta(seconds=number),
        "status": ("pending", "shipped", "delivered")[number % 3],
        "total": Decimal128(f"{number % 900}.{number % 100:02}"),
        "customer": {"name": f"Customer {number}", "country": ("DE", "IT")[number % 2]},
        "quantity": number % 7,
    }


def reply(request: Any) -> Any:
    if request.after_tool:
        return say("Here they are.")
    collection = "large" if "List large" in request.question else "small"
    return Reply("", [Call("run_mql", {"operation": "find", "collection": collection})])


def peak_megabytes(pid: int) -> float:
    """Linux's high-water mark of resident memory."""
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) / 1024


def ask(client: httpx2.Client, question: str) -> tuple[str, float]:
    started = time.perf_counter()
    turn = client.post("/ask", json={"question": question, "instant": False}).raise_for_status()
    return turn.json()["turn_id"], time.perf_counter() - started


def download(client: httpx2.Client, path: str) -> tuple[int, int, float]:
    """Rows, bytes, and seconds until the first byte. It then stalls, as a slow client would."""
    started = time.perf_counter()
    with client.stream("GET", path) as response:
        response.raise_for_status()
        waited = time.perf_counter() - started
        time.sleep(STALL_SECONDS)
        size = sum(map(len, response.iter_bytes()))
    return int(response.headers["X-Mango-Rows"]), size, waited


def measure(installation: Installation, collection: str, extension: str) -> tuple[str, float]:
    """On a server of its own, so that no earlier peak counts."""
    site = installation.serve()
    try:
        asker, other = (
            httpx2.Client(
                base_url=f"{site.url}/api/v1",
                headers={
                    "Authorization": f"Bearer {installation.run('token', name).stdout.strip()}"
                },
                timeout=1800,
                trust_env=False,
            )
            for name in ("admin", "other")
        )
        turn_id, _ = ask(asker, f"List {collection}")
        alone = statistics.median(ask(other, "List small")[1] for _ in range(9))
        meanwhile = []
        with ThreadPoolExecutor(1) as pool:
            export = pool.submit(download, asker, f"/turns/{turn_id}/export.{extension}")
            while not export.done():
                meanwhile.append(ask(other, "List small")[1])
                time.sleep(1)
        rows, size, waited = export.result()
        peak = peak_megabytes(site.process.pid)
    finally:
        site.stop()
    questions = f"{alone:.2f} s | {statistics.median(meanwhile):.2f} s | {max(meanwhile):.2f} s"
    return f"| {extension} | {rows:,} | {size / 1e6:.1f} MB | {waited:.1f} s | {questions}", peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--formats", nargs="+", default=["csv"], choices=["csv", "xlsx", "json"])
    options = parser.parse_args()
    with TemporaryDirectory() as folder, mongo_server() as server, ScriptedModel() as model:
        client: MongoClient[dict[str, Any]]
        with MongoClient(server) as client:
            for name, rows in (("small", SMALL), ("large", options.rows)):
                for first in range(0, rows, SMALL):
                    client.shop[name].insert_many(
                        map(order, range(first, min(first + SMALL, rows)))
                    )
        model.always(reply)
        environ = {"MONGODB_URI": f"{server}/shop", "MANGO_RATE_LIMIT": "off", **model.environ}
        installation = Installation(Path(folder) / "home", **environ)
        people = Path(folder) / "people.yaml"
        people.write_text("users: {admin: {superuser: true}, other: {superuser: true}}")
        installation.run("access", "apply", people)
        print(
            "| Format | Rows | File | Ready after | A question alone | Meanwhile | Slowest ", end=""
        )
        print("| Peak memory | Ratio |\n" + "|---" * 9 + "|")
        for extension in options.formats:
            peaks = []
            for collection in ("small", "large"):
                line, peak = measure(installation, collection, extension)
                peaks.append(peak)
                print(f"{line} | {peak:.0f} MB | {peak / peaks[0]:.2f} |", flush=True)


if __name__ == "__main__":
    main()
