"""Which stored entries a person's own access lets them see."""

import logging
from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any, Self, TypeVar

from django.db import models
from django.db.models import Q

from agent.access import load_principal, usable_sources
from agent.models import Source
from agent.principal import Principal
from agent.turns.supervisor import supervisor
from mango.access.gateway import Gateway
from mango.core.errors import MangoError
from mango.memory.entries import Entry
from mango.memory.sight import Sight, hidden_names

logger = logging.getLogger(__name__)

# Each entry is checked against the data, so a list under a narrow grant holds only the newest.
CHECKED_PER_LIST = 2_000

Row = TypeVar("Row", bound=models.Model)


def seen_by(principal: Principal, source: Source, entries: Sequence[Entry]) -> list[bool]:
    if principal.policy.unrestricted or not entries:
        return [True] * len(entries)
    # Here, so that loading the models does not load the agent and the driver.
    from agent.sources.runtime import runtime_for

    try:
        runtime = runtime_for(source)
        gateway = Gateway(
            runtime.runner,
            policy=principal.policy,
            profiles=runtime.profiles,
            clock=principal.clock(),
        )
        sight = Sight(gateway, db=runtime.runner, profiles=runtime.profiles)
        return supervisor.loop.wait(sight.verdicts(entries))
    except MangoError as error:
        logger.warning("Entries of %s are withheld, unchecked: %s", source.name, error.message)
        return [False] * len(entries)


class VisibleQuerySet(models.QuerySet[Row]):
    """For models with `source`, `collection`, `created_at`, `SEARCHED` and `to_entry`."""

    def visible_to(self, user: Any) -> Self:
        """Empty without the permission to view. Filter first: fewer rows then need checking."""
        meta = self.model._meta
        if not user.has_perm(f"{meta.app_label}.view_{meta.model_name}"):
            return self.none()
        allowed = Q(pk__in=[])
        for source in usable_sources(user.pk):
            allowed |= self._allowed(load_principal(user.pk, source), source, CHECKED_PER_LIST)
        return self.filter(allowed)

    def visible_in(self, source: Source, principal: Principal) -> Self:
        """One source's rows, however many must be checked. It asks for no permission."""
        return self.filter(self._allowed(principal, source, None))

    def _allowed(self, principal: Principal, source: Source, most: int | None) -> Q:
        policy, everything = principal.policy, Q(source=source)
        if policy.unrestricted:
            return everything
        rows = self.filter(everything)
        if policy.layers:
            names = rows.order_by().values_list("collection", flat=True).distinct()
            rows = rows.filter(collection__in=[n for n in names if not n or policy.rule(n)])
        else:
            rows = rows.filter(self._mentioning(hidden_names(policy)))
        checked: list[Any] = list(rows.order_by("-created_at")[: most or None])
        verdicts = seen_by(principal, source, [row.to_entry() for row in checked])
        seen = Q(pk__in=[row.pk for row, ok in zip(checked, verdicts, strict=True) if ok])
        if policy.layers:
            return seen
        return seen | (everything & ~self._mentioning(hidden_names(policy)))

    def _mentioning(self, names: set[str]) -> Q:
        columns = self.model.SEARCHED  # type: ignore[attr-defined]
        tests = (Q(**{f"{column}__icontains": name}) for name in names for column in columns)
        return reduce(or_, tests, Q(pk__in=[]))
