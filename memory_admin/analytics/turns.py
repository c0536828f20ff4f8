"""Which turns a steward may see: those asked with access no wider than their own."""

from collections.abc import Iterable

from django.db.models import Count, OuterRef, Q, Subquery

from agent.access import load_principal
from agent.models import Source, Turn
from agent.principal import Principal
from agent.turns.presenter import may_still_see

VIEW_QUESTIONS = "memory_admin.view_question"
WENT_WRONG = (
    Q(status__in=[Turn.Status.FAILED, Turn.Status.DECLINED])
    | Q(rating=Turn.Rating.DOWN)
    | Q(verdict__in=[Turn.Verdict.CORRECTED, Turn.Verdict.WRONG])
)


def may_read(principal: Principal, turn: Turn) -> bool:
    """A turn that ended before it had a Policy could be anyone's."""
    if not turn.policy_json:
        return not principal.policy.layers
    return may_still_see(principal, turn)


def readable_turns(user_id: int, sources: Iterable[Source]) -> Q:
    readable = Q(pk__in=[])
    for source in sources:
        readable |= Q(source=source) & _under_covered_policies(load_principal(user_id, source))
    return readable


def _under_covered_policies(principal: Principal) -> Q:
    """Each distinct Policy is judged once, however many turns ran under it."""
    if principal.policy.unrestricted:
        return Q()
    turns = Turn.objects.filter(source=principal.source_id)
    one = turns.filter(policy_key=OuterRef("policy_key")).values("policy_json")[:1]
    kinds = turns.values("policy_key").annotate(turns=Count("*"), policy=Subquery(one))
    covered = [k["policy_key"] for k in kinds if may_read(principal, Turn(policy_json=k["policy"]))]
    return Q(policy_key__in=covered)
