"""Measures Mango's speed through `mango serve`, a real mongod and a scripted model."""

import argparse
import asyncio
import os
import platform
import sys
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from functools import partial

import psutil

from benchmarks.datasets import mongo_server
from benchmarks.speed import latency, load
from benchmarks.speed.growth import DIMENSIONS, growth
from benchmarks.speed.model import running_model
from benchmarks.speed.site import Site, running_site
from benchmarks.speed.workload import Sizes

PARTS = ("growth", "question", "first-word", "ten", "crowd", "capacity", "memory")
QUICK = {
    "only": ("question", "first-word", "ten", "crowd", "memory"),
    "samples": 20,
    "rounds": 1,
    "questions": 300,
    "turns": 1000,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="make bench",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run")
    add("--quick", action="store_true", help=f"a rough run, with these defaults: {QUICK}")
    add("--grow", nargs="+", choices=DIMENSIONS, default=DIMENSIONS, help="what `growth` varies")
    add("--samples", type=_positive, default=60, help="questions behind each median")
    add("--rounds", type=_positive, default=2, help="times that `ten` and `crowd` ask")
    add("--people", type=_positive, default=100, help="in `crowd` and `memory`")
    add("--too-many", type=_positive, default=200, help="people in `capacity`")
    add("--questions", type=_positive, default=10_000, help="in `memory`")
    for name in ("examples", "notes", "turns"):
        add(f"--{name}", type=_positive, default=getattr(Sizes(), name), help="stored at the start")
    if parser.parse_args().quick:
        parser.set_defaults(**QUICK)
    return parser.parse_args()


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


async def measure(options: argparse.Namespace) -> None:
    sizes = Sizes(examples=options.examples, notes=options.notes, turns=options.turns)
    print(
        f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, "
        f"Python {platform.python_version()}. Sizes: {asdict(sizes)}"
    )
    parts: dict[str, Callable[[Site], Awaitable[None]]] = {
        "question": partial(latency.question, rounds=options.samples),
        "first-word": partial(latency.first_word, rounds=options.samples // 4 + 1),
        "ten": partial(load.ten_at_once, rounds=options.rounds),
        "crowd": partial(load.crowd, size=options.people, rounds=options.rounds),
        "capacity": partial(load.past_capacity, size=options.too_many),
        "memory": partial(load.memory, size=options.people, questions=options.questions),
    }
    with mongo_server() as mongodb, running_model() as model:
        start = partial(running_site, mongodb, model, people=options.people)
        parts["growth"] = partial(
            growth, start=start, dimensions=options.grow, rounds=options.samples // 2 + 1
        )
        started = time.monotonic()
        async with start(sizes) as site:
            _say_took("setting up", started)
            for name in sorted(set(options.only), key=PARTS.index):
                started = time.monotonic()
                await parts[name](site)
                _say_took(name, started)


def _say_took(what: str, started: float) -> None:
    """On standard error, so that the output is nothing but Markdown."""
    took, busy = time.monotonic() - started, psutil.getloadavg()[0]
    print(f"\n({what}: {took:.0f} s, load average {busy:.1f})", file=sys.stderr, flush=True)


if __name__ == "__main__":
    asyncio.run(measure(parse_arguments()))
