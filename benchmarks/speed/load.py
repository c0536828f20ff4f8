"""Many people at once."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from statistics import median

from benchmarks.speed.people import ROUTES, STREAMING, Asked, Person, Route
from benchmarks.speed.report import against, milliseconds, p95, row, table
from benchmarks.speed.site import Site

CALLS = 2
SLOW_CALL_SECONDS = 2.0
CROWD_TARGET = 2
MEMORY_TARGET = 700
MEMORY_READINGS = 10
# The last reading against the first.
FLAT_TARGET = 1.1
# Long enough that no running turn ends while the others queue.
CLOGGING_CALL_SECONDS = 8.0


async def together(site: Site, people: Sequence[Person], route: Route) -> list[Asked]:
    """Each asks a new question at the same moment."""
    asked = await asyncio.gather(*(person.ask(route, next(site.questions)) for person in people))
    if route == "websocket":
        await asyncio.gather(*map(Person.leave, people, asked))
    return asked


async def ten_at_once(site: Site, rounds: int) -> None:
    site.model.pace(delay=1 / CALLS)
    title = "Ten questions at once, to a model that takes a second"
    table(title, "Route", "One question", "The slowest of ten", "Ratio")
    async with site.people(10) as people:

        async def slowest(askers: Sequence[Person], route: Route) -> float:
            return max(each.checked().seconds for each in await together(site, askers, route))

        for route in ROUTES:
            pairs = [
                (await slowest(people[:1], route), await slowest(people, route))
                for _ in range(rounds)
            ]
            one, ten = map(median, zip(*pairs, strict=True))
            row(route, f"{one:.2f} s", f"{ten:.2f} s", f"{ten / one:.2f}×")


async def crowd(site: Site, size: int, rounds: int) -> None:
    site.model.pace(delay=SLOW_CALL_SECONDS)
    title = f"{size} people at once, with {CALLS} model calls of {SLOW_CALL_SECONDS:g} s"
    columns = ("Median", "p95", "Target", "Failed", "First word, p95", "CPU a question", "Memory")
    table(title, "Route", *columns)
    for route in STREAMING:
        async with site.people(size, sockets=route == "websocket") as people:
            cpu = site.cpu_seconds()
            asked = [each for _ in range(rounds) for each in await together(site, people, route)]
            cpu, megabytes = site.cpu_seconds() - cpu, site.megabytes()
        sent = site.model.first_tokens()
        answered = [each for each in asked if each.was_answered()]
        slow = p95(each.seconds for each in asked)
        ratio = slow / (CALLS * SLOW_CALL_SECONDS)
        row(
            route,
            f"{median(each.seconds for each in asked):.2f} s",
            f"{slow:.2f} s, {ratio:.2f}× the model's",
            against(ratio, CROWD_TARGET),
            f"{len(asked) - len(answered)} of {len(asked)}",
            milliseconds(p95(each.first_word - sent[each.question] for each in answered)),
            milliseconds(cpu / len(asked)),
            f"{megabytes:.0f} MB",
        )


async def memory(site: Site, size: int, questions: int) -> None:
    """Half ask over the websocket and half over server-sent events, with no pause."""
    site.model.pace()
    title = f"Resident memory over {questions:,} questions from {size} people at once"
    table(title, "Questions", "Memory", "Target", "Failed", "CPU a question")
    done, readings = 0, []
    async with site.people(size) as people:
        halves = [(people[start::2], route) for start, route in enumerate(STREAMING)]
        for reading in range(1, MEMORY_READINGS + 1):
            asked: list[Asked] = []
            cpu = site.cpu_seconds()
            if done >= (due := questions * reading / MEMORY_READINGS):
                continue
            while done + len(asked) < due:
                for half in await asyncio.gather(*(together(site, *half) for half in halves)):
                    asked += half
            done, megabytes = done + len(asked), site.megabytes()
            readings.append(megabytes)
            row(
                f"{done:,}",
                f"{megabytes:.0f} MB",
                against(megabytes, MEMORY_TARGET, " MB"),
                sum(not each.was_answered() for each in asked),
                milliseconds((site.cpu_seconds() - cpu) / len(asked)),
            )
    grown = readings[-1] / readings[0]
    row("The last against the first", f"{grown:.2f}×", against(grown, FLAT_TARGET), "", "")


async def past_capacity(site: Site, size: int) -> None:
    title = f"{size} people at once, with model calls of {CLOGGING_CALL_SECONDS:g} s"
    table(title, "Route", "Outcome", "People", "Median", "Longest")
    for route in STREAMING:
        site.model.pace(delay=CLOGGING_CALL_SECONDS)
        async with site.people(size, sockets=route == "websocket") as people:
            asked = await together(site, people, route)
            site.model.pace()
            after = await together(site, people[:1], route)
        outcomes = [*map(_outcome, asked), f"next question: {_outcome(after[0])}"]
        for outcome, number in Counter(outcomes).items():
            pairs = zip(asked + after, outcomes, strict=True)
            waits = [each.seconds for each, its in pairs if its == outcome]
            row(route, outcome, number, f"{median(waits):.1f} s", f"{max(waits):.1f} s")


def _outcome(asked: Asked) -> str:
    if asked.was_answered():
        return "answered"
    return f"`{asked.ending.get('code')}`: {asked.ending.get('message')}"
