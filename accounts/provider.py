"""Tells the `agent` app who may do what. Nothing is cached, so a change holds at once."""

import logging
from collections.abc import Iterable

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from accounts.budgets import check_budgets
from accounts.models import Grant, User
from accounts.rates import count_request
from accounts.tokens import find_token
from agent.models import Source
from agent.principal import Principal
from mango.access.policy import Policy
from mango.core.errors import AccessDenied

logger = logging.getLogger(__name__)


def policy_from(user: User, grants: Iterable[Grant]) -> Policy:
    """What these grants, all on one source, give this person."""
    if user.is_superuser:
        return Policy.allow_all()
    try:
        return Policy([grant.bind(user.attributes) for grant in grants])
    except ValueError as error:
        # Skipping it would not be safe: it may be the grant that hides a field.
        logger.error("A grant that %s holds is damaged: %s", user, error)
        message = _("One of your grants is damaged. Ask an administrator to mend it.")
        raise AccessDenied(message) from error


class AccessProvider:
    def load_principal(self, user_id: int, source: Source) -> Principal:
        user = User.objects.filter(pk=user_id, is_active=True).first()
        if user is None:
            raise AccessDenied(_("This account is deactivated. Ask an administrator."))
        return Principal(
            user_id=user.pk,
            name=user.username,
            source_id=source.pk,
            source_name=source.name,
            policy=policy_from(user, Grant.objects.held_by(user_id).filter(source=source)),
            permissions=frozenset(() if user.is_superuser else user.get_all_permissions()),
            is_superuser=user.is_superuser,
            time_zone=user.time_zone,
            week_start=user.week_start,
            review_first=user.review_queries,
        )

    def sources(self, user_id: int) -> QuerySet[Source]:
        if User.objects.filter(pk=user_id, is_active=True, is_superuser=True).exists():
            return Source.objects.all()
        return Source.objects.filter(pk__in=Grant.objects.held_by(user_id).values("source"))

    def admit(self, principal: Principal) -> None:
        if principal.user_id is not None:
            count_request(principal.user_id)
            check_budgets(principal.user_id)

    def authenticate_token(self, token: str) -> int | None:
        found = find_token(token)
        return found.user_id if found else None
