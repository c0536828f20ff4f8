"""Questions with their right answers."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mango.core.query import Document


@dataclass(frozen=True, kw_only=True)
class Case:
    """The right answer is `expected` if that is given, and else what `reference` gives today."""

    id: str
    question: str
    database: str | None = None
    reference: Document | None = None
    expected: list[Any] | None = None
    ordered: bool = False


def sample_cases(cases: Sequence[Case], count: int, seed: int = 0) -> list[Case]:
    """The same ones for the same seed, so that two runs can be compared. They keep their order."""
    chosen = random.Random(seed).sample(range(len(cases)), min(count, len(cases)))
    return [cases[at] for at in sorted(chosen)]
