"""Whether the first request to the model names what a question's reference query uses.

Each database gets look-alike collections, and a real `MangoAgent` sends its request to a scripted
model. This measures what a model is shown, and not how well one answers.
"""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from statistics import median
from typing import Any

from pymongo import MongoClient
from pymongo.database import Database

from benchmarks import datasets
from benchmarks.datasets import Case
from benchmarks.lookalikes import add_lookalikes
from mango import MangoAgent
from mango.core.embedder import Embedder
from mango.core.query import Document
from mango.integrations.minilm import default_embedder
from mango.integrations.mongodb import MongoRunner
from mango.schema.cache import ProfileCache
from mango.schema.profiler import profile_database
from mango.tools import ToolRegistry, build_mongo_tools
from tests.support.scripted_model import ScriptedModel

LOOKALIKES = 300
GROWTH = (10, 1000)


@dataclass(frozen=True)
class Shown:
    case: Case
    characters: int
    system: str
    missing: list[str]


def stored_paths(value: Any, prefix: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for item in value[:20]:
            yield from stored_paths(item, prefix)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield prefix + key
            yield from stored_paths(item, f"{prefix}{key}.")


def names_in(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each collection that a query joins, and each text in it that could be a field's path."""
    if isinstance(value, list):
        for item in value:
            yield from names_in(item, key)
    elif isinstance(value, dict):
        for inner, item in value.items():
            yield "field", inner
            yield from names_in(item, inner)
    elif isinstance(value, str):
        if key in ("from", "coll", "$unionWith"):
            yield "collection", value
        elif value.startswith("$") or key.lower().endswith("field"):
            yield "field", value.lstrip("$")


def missing_from(text: str, case: Case, paths: dict[str, set[str]]) -> list[str]:
    """A field counts only under its own collection's heading, never under a look-alike's."""
    names = set(names_in(case.args))
    used = {case.collection} | {name for kind, name in names if kind == "collection"}
    sections = {}
    for name in used:
        found = re.search(rf"^{re.escape(name)}(?:[ :].*)?$(?:\n .*)*", text, re.MULTILINE)
        sections[name] = found[0] if found else ""
    missing = [name for name in used if not sections[name]]
    for written in {name for kind, name in names if kind == "field"}:
        keys = [key for key in written.split(".") if not key.isdigit()]
        # A leading part may be a join's alias or a variable.
        for path in (".".join(keys[start:]) for start in range(len(keys))):
            if owners := [name for name in used if path in paths[name]]:
                pattern = rf"(?<![\w.]){re.escape(path)}(?!\w)"
                if not any(re.search(pattern, sections[owner]) for owner in owners):
                    missing.append(path)
                break
    return sorted(set(missing))


async def first_requests(
    uri: str, cases: list[Case], paths: dict[str, set[str]], embedders: list[Embedder | None]
) -> list[list[Shown]]:
    runner = MongoRunner()
    runner.connect(uri)
    tools = ToolRegistry()
    for tool in build_mongo_tools(runner):
        tools.register(tool)
    profiles = ProfileCache(await profile_database(runner))
    runs = []
    with ScriptedModel() as model:
        model.always("Noted.")
        for embedder in embedders:
            agent = MangoAgent(model.service(), tools, runner, profiles=profiles, embedder=embedder)
            shown = []
            for case in cases:
                model.requests.clear()
                await agent.new_session().ask(case.question)
                text, system = model.requests[0].shown, model.requests[0].system
                shown.append(Shown(case, len(text), system, missing_from(text, case, paths)))
            runs.append(shown)
    await runner.aclose()
    return runs


def report(label: str, shown: list[Shown]) -> None:
    named = sum(not each.missing for each in shown)
    sizes = [each.characters for each in shown]
    print(
        f"| {label} | {len(shown)} | {named / len(shown):.1%} "
        f"| {median(sizes):,.0f} | {max(sizes):,} |",
        flush=True,
    )


class Trial:
    """One database of the data, loaded under a name of its own so that it can be added to."""

    def __init__(self, arguments: Any, server: str, name: str, suffix: str) -> None:
        self.cases = datasets.load_cases(arguments.data, name)
        self._server, self._name = server, f"{name}_{suffix}"
        self._uri = datasets.load_database(arguments.data, name, server, into=self._name)
        files = (arguments.data / "databases" / name).glob("*.jsonl.gz")
        self.real = sorted(file.name.removesuffix(".jsonl.gz") for file in files)

    def run(self, lookalikes: int, embedders: list[Embedder | None]) -> list[list[Shown]]:
        client: MongoClient[Document]
        with MongoClient(self._server) as client:
            database: Database[Document] = client[self._name]
            add_lookalikes(database, self.real, lookalikes)
            paths = {n: set(stored_paths_of(database, n)) for n in self.real}
        return asyncio.run(first_requests(self._uri, self.cases, paths, embedders))


def stored_paths_of(database: Database[Document], name: str) -> Iterator[str]:
    for document in database[name].find(limit=5000):
        yield from stored_paths(document)


def measure_selection(arguments: Any, server: str) -> None:
    embedders = {"keywords": None} | ({"MiniLM": default_embedder()} if arguments.embedder else {})
    totals: dict[str, list[Shown]] = {label: [] for label in embedders}
    for name in arguments.database or datasets.database_names(arguments.data):
        runs = Trial(arguments, server, name, "selection").run(LOOKALIKES, [*embedders.values()])
        for label, shown in zip(embedders, runs, strict=True):
            report(f"{name}, {label}", shown)
            totals[label] += shown
    for label, shown in totals.items():
        report(f"all, {label}", shown)
    for label, shown in totals.items():
        columns = zip(*(each.system for each in shown), strict=False)
        prefix = len(list(takewhile(lambda column: len(set(column)) == 1, columns)))
        print(f"{label}: every system prompt starts with the same {prefix:,} characters")
        for each in shown:
            if each.missing and arguments.misses:
                print(f"  {each.case.id} lacks {', '.join(each.missing)}: {each.case.question}")


def measure_growth(arguments: Any, server: str, name: str) -> None:
    trial = Trial(arguments, server, name, "growth")
    if len(trial.real) > GROWTH[0]:
        raise SystemExit(
            f"{name} has more than {GROWTH[0]} collections. Choose a smaller database."
        )
    sizes = []
    for total in GROWTH:
        [shown] = trial.run(total - len(trial.real), [None])
        report(f"{name}, {total:,} collections", shown)
        sizes.append(median(each.characters for each in shown))
    print(f"{name}: the request grows by {sizes[1] / sizes[0] - 1:.1%}")


def main() -> None:
    parser = datasets.argument_parser(__doc__)
    parser.add_argument("--database", action="append", help="only this database")
    parser.add_argument("--embedder", action="store_true", help="measure with MiniLM as well")
    parser.add_argument("--misses", action="store_true", help="list the questions that miss")
    parser.add_argument("--growth", metavar="DATABASE", help="measure growth on this one instead")
    arguments = parser.parse_args()
    print("| Database | Questions | All named | Median characters | Largest |\n|-|-|-|-|-|")
    with datasets.mongo_server(arguments.uri) as server:
        if arguments.growth:
            measure_growth(arguments, server, arguments.growth)
        else:
            measure_selection(arguments, server)


if __name__ == "__main__":
    main()
