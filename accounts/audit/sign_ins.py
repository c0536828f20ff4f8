"""Audit events for signing in and out."""

from typing import Any

from django.contrib.auth.signals import user_logged_in, user_logged_out, user_login_failed
from django.dispatch import receiver

from accounts.audit.log import VISITOR, record
from accounts.models import AuditEvent, User


@receiver(user_logged_in)
def record_sign_in(user: User, **kwargs: Any) -> None:
    record(AuditEvent.Kind.SIGN_IN, "Signed in", actor=user.username)


@receiver(user_logged_out)
def record_sign_out(user: User | None, **kwargs: Any) -> None:
    if user is not None:
        record(AuditEvent.Kind.SIGN_IN, "Signed out", actor=user.username)


@receiver(user_login_failed)
def record_failed_sign_in(credentials: dict[str, Any], **kwargs: Any) -> None:
    # An unknown name is not kept, because it is often a password typed in the wrong box.
    name = credentials.get("username", "")
    known = User.objects.filter(username=name).exists()
    record(AuditEvent.Kind.SIGN_IN, "Failed to sign in", actor=name if known else VISITOR)
