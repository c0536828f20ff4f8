"""Links that sign a person in once."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from accounts.audit.log import record_change
from accounts.authority import may_manage
from accounts.models import SignInLink, User
from accounts.models.credentials import digest_of
from mango.core.errors import AccessDenied

DEFAULT_HOURS = 72


def make_sign_in_link(
    user: User,
    *,
    base_url: str | None = None,
    made_by: User | None = None,
    hours: int = DEFAULT_HOURS,
) -> str:
    """Without `made_by`, the link is the operator's, who may make one for anybody."""
    if not user.is_active:
        raise AccessDenied(_("“%s” is deactivated. Activate the account first.") % user)
    if made_by is not None and not may_manage(made_by, user):
        raise AccessDenied(_("“%s” has access that you lack. Ask a superuser.") % user)
    now, secret = timezone.now(), secrets.token_hex(24)
    SignInLink.objects.filter(expires_at__lte=now).delete()
    SignInLink.objects.create(
        user=user,
        made_by=made_by,
        digest=digest_of(secret),
        expires_at=now + timedelta(hours=hours),
    )
    record_change(f"Made a sign-in link for {user}")
    return (base_url or settings.MANGO_URL).rstrip("/") + reverse("sign_in_link", args=[secret])


def redeem_sign_in_link(secret: str) -> User | None:
    """Use the link up, and return whom it signs in."""
    links = SignInLink.objects.filter(digest=digest_of(secret), expires_at__gt=timezone.now())
    link = links.select_related("user", "made_by").first()
    # Of two visits at once, only one deletes the row.
    if link is None or not links.delete()[0] or not link.user.is_active:
        return None
    # Whoever made the link may have kept it while the person was promoted past them.
    if link.made_by is not None and not may_manage(link.made_by, link.user):
        return None
    return link.user
