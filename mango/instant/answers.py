"""Finds a query for a question without a model, and words its result."""

import logging
import re

from mango.access.gateway import Gateway
from mango.core import ejson
from mango.core.clock import Clock
from mango.core.query import ResultDict
from mango.instant.plan import Declined, InstantPlan, Way
from mango.memory import MemoryService
from mango.memory.sight import may_see

logger = logging.getLogger(__name__)


async def plan_instant_answer(
    way: Way, question: str, gateway: Gateway, memory: MemoryService | None
) -> InstantPlan | Declined | None:
    if way != "verified" or memory is None:
        return None
    try:
        examples = await memory.get_training_entries(question, 10)
    except Exception:
        logger.exception("Verified examples could not be searched.")
        return None
    for example in examples:
        if _words(example.question) == _words(question) and await may_see(example, gateway):
            return InstantPlan(
                way=way,
                tool_args={**example.tool_args, "question": example.question},
                provenance={"example_id": example.id, "question": example.question},
            )
    return None


def phrase_answer(plan: InstantPlan, result: ResultDict, clock: Clock) -> str:
    rows = result["rows"]
    if len(rows) == 1 and len(rows[0]) == 1:
        return f"The answer is {ejson.dumps(*rows[0].values())}."
    return f"The result has {len(rows):,} rows." if rows else "Nothing matches."


def _words(text: str) -> list[str]:
    return re.findall(r"[\w<>=%]+(?:[.-]\d+)*", text.casefold())
