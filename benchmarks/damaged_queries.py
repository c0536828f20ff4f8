"""Damages each reference query as a model might, and counts how often `run_mql` notices.

The places to damage are found from the query's JSON and a sample of the raw documents, not with
Mango's own walker, so that a place which the walker overlooks counts against it.
"""

import asyncio
import random
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from gzip import open as open_gzip
from itertools import islice
from json import loads
from pathlib import Path
from typing import Any

from benchmarks.datasets import Case, argument_parser, mongo_server
from benchmarks.reference_queries import cases_with_tools, is_right, print_table
from mango.core.query import Document
from mango.tools import RunMQLTool, ToolResult

MIN_NOTICED_SHARE = 0.98
SAMPLED_DOCUMENTS = 500

_COLUMNS = ("queries", "repaired", "refused", "warned", "silent")
_WRAPPERS = ("$date", "$oid", "$numberDecimal", "$numberLong", "$uuid")
_COMPARISONS = ("$eq", "$ne", "$gt", "$gte", "$lt", "$lte", "$in", "$nin", "$all")
_FIELD_ARGUMENTS = ("localField", "foreignField", "distinct_field")
_FILTERS = ("filter", "$match", "$elemMatch", "query")


@dataclass(frozen=True)
class Spot:
    """A value in a query, with the keys that lead to it."""

    holder: Any
    key: Any
    trail: tuple[str, ...]

    @property
    def value(self) -> Any:
        return self.holder[self.key]

    @property
    def parent(self) -> str:
        return self.trail[-1] if self.trail else ""

    @property
    def in_filter(self) -> bool:
        return "$expr" not in self.trail and any(key in _FILTERS for key in self.trail)


def spots(value: Any, trail: tuple[str, ...] = ()) -> Iterator[Spot]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield Spot(value, key, trail)
            yield from spots(item, (*trail, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield Spot(value, index, trail)
            yield from spots(item, trail)


@cache
def stored_names(folder: Path, database: str) -> frozenset[str]:
    names: set[str] = set()
    for file in (folder / "databases" / database).glob("*.jsonl.gz"):
        with open_gzip(file, "rt", encoding="utf-8") as lines:
            for line in islice(lines, SAMPLED_DOCUMENTS):
                names.update(spot.key for spot in spots(loads(line)) if isinstance(spot.key, str))
    return frozenset(name for name in names if name != "_id" and not name.startswith("$"))


def misspelt(name: str, taken: frozenset[str], rng: random.Random) -> str:
    """With one letter dropped, doubled, or swapped with the next."""
    slips = [
        slip
        for at in range(len(name))
        for slip in (
            name[:at] + name[at + 1 :],
            name[: at + 1] + name[at:],
            name[:at] + name[at + 1 : at + 2] + name[at] + name[at + 2 :],
        )
    ]
    return rng.choice([slip for slip in slips if slip and slip != name and slip not in taken])


def _field_read(spot: Spot) -> tuple[bool, str] | None:
    """Whether the key, rather than the value, names a field that is read, and its path."""
    value = spot.value
    if isinstance(value, str) and (value.startswith("$") or spot.key in _FIELD_ARGUMENTS):
        return False, value
    kept = spot.parent in ("projection", "$project") and value in (0, 1)
    sorted_on = spot.parent in ("sort", "$sort", "sortBy")
    if isinstance(spot.key, str) and (kept or sorted_on or spot.in_filter):
        return True, spot.key
    return None


def misspell_field(args: Document, names: frozenset[str], rng: random.Random) -> bool:
    choices = [
        (spot, *read, index)
        for spot in spots(args)
        if (read := _field_read(spot))
        for index, segment in enumerate(read[1].split("."))
        if segment in names or (not read[0] and segment.removeprefix("$") in names)
    ]
    if not choices:
        return False
    spot, is_key, path, index = rng.choice(choices)
    segments = path.split(".")
    name = segments[index].removeprefix("$")
    segments[index] = segments[index].replace(name, misspelt(name, names, rng))
    damaged = ".".join(segments)
    if is_key:
        items = [(damaged if key == spot.key else key, item) for key, item in spot.holder.items()]
        spot.holder.clear()
        spot.holder.update(items)
    else:
        spot.holder[spot.key] = damaged
    return True


def misspell_collection(args: Document, names: frozenset[str], rng: random.Random) -> bool:
    spot = rng.choice([spot for spot in spots(args) if spot.key in ("collection", "from", "coll")])
    spot.holder[spot.key] = misspelt(spot.value, frozenset(), rng)
    return True


def _as_text(spot: Spot) -> str | None:
    value = spot.value
    if isinstance(value, dict) and len(value) == 1 and next(iter(value)) in _WRAPPERS:
        inner = next(iter(value.values()))
        return inner if isinstance(inner, str) else None
    if not isinstance(value, bool | int | float):
        return None
    owner = spot.key if isinstance(spot.key, str) else spot.parent
    compared = owner in _COMPARISONS or (spot.in_filter and not owner.startswith("$"))
    return str(value).lower() if compared else None


def literal_to_text(args: Document, names: frozenset[str], rng: random.Random) -> bool:
    choices = [spot for spot in spots(args) if _as_text(spot) is not None]
    if choices:
        spot = rng.choice(choices)
        spot.holder[spot.key] = _as_text(spot)
    return bool(choices)


DAMAGES = {
    "misspelt field": misspell_field,
    "misspelt collection": misspell_collection,
    "literal as text": literal_to_text,
}


async def outcome(case: Case, tool: RunMQLTool, result: ToolResult) -> str:
    """A warning counts only if the undamaged query does not draw it too."""
    if not result.success:
        return "refused"
    if is_right(case, result):
        return "repaired"
    usual = (await tool.execute(**case.tool_args)).data["warnings"]
    return "warned" if set(result.data["warnings"]) - set(usual) else "silent"


async def measure(folder: Path, uri: str, seed: int) -> bool:
    tallies: dict[str, Counter[str]] = {name: Counter() for name in DAMAGES}
    suggested = 0
    async for case, tool in cases_with_tools(folder, uri):
        for name, damage in DAMAGES.items():
            args, rng = deepcopy(case.tool_args), random.Random(f"{seed} {case.id} {name}")
            if not damage(args, stored_names(folder, case.database), rng):
                continue
            result = await tool.execute(**args)
            verdict = await outcome(case, tool, result)
            tallies[name].update(["queries", verdict])
            suggested += "Did you mean" in (result.error or "")
            if verdict == "silent":
                print(f"{case.id}, {name}, went unnoticed: {args}")
    total = print_table("damage", _COLUMNS, tallies)
    share = 1 - total["silent"] / total["queries"]
    print(f"\n{share:.1%} were repaired or flagged. {suggested} refusals suggested a name.")
    return share >= MIN_NOTICED_SHARE


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--seed", type=int, default=1, help="chooses the places and the slips")
    arguments = parser.parse_args()
    with mongo_server(arguments.uri) as uri:
        raise SystemExit(0 if asyncio.run(measure(arguments.data, uri, arguments.seed)) else 1)


if __name__ == "__main__":
    main()
