"""What `mango serve` does for turns as it starts and stops."""

from collections.abc import Iterator
from contextlib import contextmanager

from agent.turns.endings import end_abandoned
from agent.turns.supervisor import supervisor

DRAIN_SECONDS = 2.0


@contextmanager
def serving_turns() -> Iterator[None]:
    end_abandoned()
    try:
        yield
    finally:
        supervisor.interrupt_all()
        supervisor.drain(DRAIN_SECONDS)
