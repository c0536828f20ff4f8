"""One person's wait."""

import asyncio
from collections.abc import Iterator, Mapping
from functools import partial
from statistics import median

from benchmarks.speed.library import Timed, floor, library
from benchmarks.speed.people import STREAMING, Person, Route, arriving
from benchmarks.speed.report import against, milliseconds, p95, row, table
from benchmarks.speed.site import Site
from benchmarks.speed.workload import varied_questions, verified_questions

WARM_UP = 10
LIBRARY_TARGET, SITE_TARGET, VERIFIED_TARGET = 3, 6, 0.5
FIRST_WORD_MILLISECONDS = 100
# What the server does after its last event must not be charged to the next measure.
REST_SECONDS = 0.01


async def medians(measures: Mapping[str, Timed], rounds: int) -> dict[str, float]:
    """They take turns, so that whatever else the machine does falls on all of them alike."""
    times: dict[str, list[float]] = {name: [] for name in measures}
    for _ in range(WARM_UP + rounds):
        for name, measure in measures.items():
            times[name].append(await measure())
            await asyncio.sleep(REST_SECONDS)
    return {name: median(seconds[WARM_UP:]) for name, seconds in times.items()}


async def timed(person: Person, route: Route, questions: Iterator[str], by: str = "model") -> float:
    """A question in a new conversation, until its `done`."""
    asked = (await person.ask(route, next(questions))).checked(by)
    if route == "websocket":
        await person.leave(asked)
    return asked.seconds


async def question(site: Site, rounds: int) -> None:
    site.model.pace()
    verified = verified_questions(site.sizes)
    async with (
        floor(site) as bare,
        library(site) as alone,
        arriving(site.url, [site.tokens[0], site.restricted], sockets=True) as [person, limited],
    ):
        measures = {"Floor": bare, "Library": alone}
        for route in STREAMING:
            measures[f"Site, {route}"] = partial(timed, person, route, site.questions)
            measures[f"Verified, {route}"] = partial(timed, person, route, verified, "verified")
        varied = partial(timed, person, "websocket", varied_questions(), "verified")
        measures["Verified, websocket, with another number in the question"] = varied
        restricted = "Site, websocket, with a row filter and a hidden field"
        measures[restricted] = partial(timed, limited, "websocket", site.questions)
        seconds = await medians(measures, rounds)
    table("A question, with an instant model", "Measure", "Median", "Ratio", "Target")
    row("Floor", milliseconds(seconds["Floor"]), "", "")
    for name in sorted(seconds.keys() - {"Floor"}):
        base, most = "Floor", LIBRARY_TARGET if name == "Library" else SITE_TARGET
        if name.startswith("Verified"):
            base, most = f"Site, {name.split(', ')[1]}", VERIFIED_TARGET
        ratio = seconds[name] / seconds[base]
        of = "the floor" if base == "Floor" else "the site's"
        row(name, milliseconds(seconds[name]), f"{ratio:.2f}× {of}", against(ratio, most))
    row("The server's first question", milliseconds(site.first_seconds), "", "")


async def first_word(site: Site, rounds: int) -> None:
    site.model.pace(delay=0.05, pause=0.01)
    table("First word, after the model's first token", "Route", "Median", "p95", "Target")
    async with site.people(1) as [person]:
        for route in STREAMING:
            asked = [(await person.ask(route, next(site.questions))) for _ in range(rounds)]
            sent = site.model.first_tokens()
            waits = [each.checked().first_word - sent[each.question] for each in asked]
            verdict = against(1000 * p95(waits), FIRST_WORD_MILLISECONDS, " ms")
            row(route, milliseconds(median(waits)), milliseconds(p95(waits)), verdict)
