"""Finds a query for a question without a model, and words its result."""

from mango.access.gateway import Gateway
from mango.core.clock import Clock
from mango.core.query import ResultDict
from mango.instant.plan import Declined, InstantPlan, Way
from mango.instant.sentence import tell_result
from mango.instant.verified import find_candidates, match_verified
from mango.memory import MemoryService


async def plan_instant_answer(
    way: Way, question: str, gateway: Gateway, memory: MemoryService | None
) -> InstantPlan | Declined | None:
    if way == "verified":
        examples = await find_candidates(question, memory)
        return await match_verified(question, examples, gateway) if examples else None
    return None


def phrase_answer(plan: InstantPlan, result: ResultDict, clock: Clock) -> str:
    return tell_result(plan.tool_args, result, clock)
