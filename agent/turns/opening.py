"""How a turn opens: with a question alone, or with a query that is run as it stands."""

from dataclasses import dataclass, replace
from uuid import UUID

from agent import plugins
from agent.access import own_turn, refusals_reported
from agent.errors import BUDGET_SPENT, InvalidRequest, LimitReached
from agent.models import Turn
from agent.principal import RUN_QUERY, Principal
from agent.turns.presenter import WITHHELD, may_still_see
from mango.core.errors import AccessDenied
from mango.core.query import Document
from mango.memory.relative import relative_as_asked
from mango.mql.parse import parse_query


@dataclass(frozen=True)
class Opening:
    """With `spent_budget`, the model is not asked, and a turn that needed it fails with that."""

    instant: bool = True
    query: Document | None = None
    spent_budget: LimitReached | None = None


def admitted(principal: Principal, opening: Opening) -> Opening:
    """Raises `LimitReached`, unless only tokens are used up and the answer may need none."""
    try:
        plugins.access_provider().admit(principal)
    except LimitReached as limit:
        if limit.code != BUDGET_SPENT or (opening.query is None and not opening.instant):
            raise
        return replace(opening, spent_budget=limit)
    return opening


def own_query(principal: Principal, query: Document) -> Opening:
    with refusals_reported(principal, query):
        principal.require(RUN_QUERY, "run your own queries")
        parse_query(query, principal.clock())
    return Opening(query=query)


def refreshed(principal: Principal, turn_id: UUID | str) -> Opening:
    """An earlier turn's query with "last week" moved on to today, or else its question afresh."""
    earlier = own_turn(principal.user_id, turn_id)
    if earlier.source_id != principal.source_id:
        raise InvalidRequest("That turn is about another source. Refresh it in its conversation.")
    if not may_still_see(principal, earlier):
        raise AccessDenied(WITHHELD, code="withheld")
    if not earlier.results or not (query := earlier.results[-1]["query"]):
        raise InvalidRequest("That turn ran no query, so there is nothing to refresh.")
    if earlier.answered_by in (Turn.AnsweredBy.VERIFIED, Turn.AnsweredBy.READER):
        return Opening()
    reading = earlier.results[-1]["reading"] or earlier.question
    moved = relative_as_asked(reading, query, replace(principal.clock(), now=earlier.created_at))
    if moved is not None:
        return Opening(query={**moved, "question": reading})
    # Dates that no period explains: only the model knows what they stood for.
    return Opening() if earlier.answered_by else Opening(query=query)
