"""Which turns a steward may see: those asked with access no wider than their own."""

from collections.abc import Iterable

from django.db.models import Q

from agent.access import load_principal
from agent.models import Source, Turn
from agent.principal import Principal
from agent.turns.presenter import may_still_see

VIEW_QUESTIONS = "memory_admin.view_question"


def may_read(principal: Principal, turn: Turn) -> bool:
    """A turn that ended before it had a Policy could be anyone's."""
    if not turn.policy_json:
        return not principal.policy.layers
    return may_still_see(principal, turn)


def readable_turns(user_id: int, sources: Iterable[Source]) -> Q:
    """Each distinct Policy is judged once, however many turns ran under it."""
    readable = Q(pk__in=[])
    for source in sources:
        principal = load_principal(user_id, source)
        readable |= Q(source=source) & _under_covered_policies(principal)
    return readable


def _under_covered_policies(principal: Principal) -> Q:
    if principal.policy.unrestricted:
        return Q()
    turns = Turn.objects.filter(source=principal.source_id)
    policies = turns.values_list("policy_json", flat=True).distinct()
    return Q(policy_json__in=[p for p in policies if may_read(principal, Turn(policy_json=p))])
