"""`mango serve` on a fresh home, with data, memory, people and a past."""

# mypy: allow-untyped-calls

import json
import os
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.datasets import database_uri
from benchmarks.speed import workload
from benchmarks.speed.model import Model
from benchmarks.speed.people import Person, arriving
from tests.support.installation import Installation

# Counted as on any site, and never reached.
RATE_LIMIT = "1000000/min"
IDLE_CPU_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class Site:
    """`restricted` is the token of a person who has a row filter and a hidden field."""

    url: str
    database: str
    sizes: workload.Sizes
    model: Model
    tokens: list[str]
    restricted: str
    process: psutil.Process
    questions: Iterator[str]
    first_seconds: float

    def people(
        self, how_many: int, *, sockets: bool = True
    ) -> AbstractAsyncContextManager[list[Person]]:
        tokens = [self.tokens[number % len(self.tokens)] for number in range(how_many)]
        return arriving(self.url, tokens, sockets=sockets)

    def cpu_seconds(self) -> float:
        times = self.process.cpu_times()
        return times.user + times.system

    def megabytes(self) -> float:
        return float(self.process.memory_info().rss) / 1e6


@asynccontextmanager
async def running_site(
    mongodb: str, model: Model, sizes: workload.Sizes, people: int
) -> AsyncIterator[Site]:
    database = database_uri(mongodb, f"company_{uuid.uuid4().hex[:8]}")
    workload.fill_database(database, sizes)
    questions = workload.new_questions()
    model.pace()
    with TemporaryDirectory(prefix="mango-benchmark-") as folder:
        installation = Installation(
            Path(folder) / "home",
            MANGO_ENV_FILE=os.devnull,
            MANGO_RATE_LIMIT=RATE_LIMIT,
            MONGODB_URI=database,
            **dict.fromkeys(("DATABASE_URL", "REDIS_URL", "CHROMA_URL", "MANGO_EMBEDDER"), ""),
            **model.environ,
        )
        lines = "\n".join(map(json.dumps, workload.memory_entries(sizes)))
        loaded = installation.run("train", "--file", "-", stdin=lines)
        if "keywords" in loaded.stderr:
            raise SystemExit(f"The benchmark needs the embedder. {loaded.stderr}")
        *tokens, restricted = json.loads(_furnish(installation, f"enrol({people})"))
        server = installation.serve()
        try:
            process = psutil.Process(server.process.pid)
            _wait_until_idle(process)
            async with arriving(server.url, tokens[:1], sockets=True) as [person]:
                first = (await person.ask("websocket", next(questions))).checked()
            _furnish(installation, f"copy_turns({sizes.turns})")
            yield Site(
                url=server.url,
                database=database,
                sizes=sizes,
                model=model,
                tokens=tokens,
                restricted=restricted,
                process=process,
                questions=questions,
                first_seconds=first.seconds,
            )
        finally:
            server.stop()


def _furnish(installation: Installation, call: str) -> str:
    code = f"from benchmarks.speed import furnish; furnish.{call}"
    return str(installation.run("shell", "--no-imports", "--command", code).stdout)


def _wait_until_idle(process: psutil.Process) -> None:
    """A new server embeds and indexes what it was given."""
    while process.cpu_percent(interval=1.0) > 100 * IDLE_CPU_SHARE:
        pass
