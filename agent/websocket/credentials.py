"""Who opened a socket, from where, and whether they are still signed in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Self

from django.conf import settings
from django.contrib.auth import get_user
from django.http import HttpRequest, parse_cookie
from django.http.request import split_domain_port, validate_host

from agent import plugins


@dataclass(frozen=True)
class Credentials:
    token: str = field(default="", repr=False)
    session_key: str = field(default="", repr=False)

    @classmethod
    def from_scope(cls, scope: Mapping[str, Any]) -> Self:
        """Empty for a page of another site, whose browser would send our cookie all the same."""
        headers = {name.decode("latin1"): text.decode("latin1") for name, text in scope["headers"]}
        origin = headers.get("origin")
        if origin is not None and not _is_ours(origin, headers.get("host", "")):
            return cls()
        if "authorization" in headers:
            scheme, _, token = headers["authorization"].partition(" ")
            return cls(token=token.strip() if scheme.lower() == "bearer" else "")
        cookies = parse_cookie(headers.get("cookie", "")) if origin else {}
        return cls(session_key=cookies.get(settings.SESSION_COOKIE_NAME, ""))

    def user_id(self) -> int | None:
        """The active person whom these stand for now, if any."""
        if self.token:
            return plugins.access_provider().authenticate_token(self.token)
        if not self.session_key:
            return None
        request = HttpRequest()
        request.session = import_module(settings.SESSION_ENGINE).SessionStore(self.session_key)
        user = get_user(request)
        return user.pk if user.is_active else None


def _is_ours(origin: str, host: str) -> bool:
    """The port counts too: cookies are shared between the ports of one host."""
    if origin in settings.CSRF_TRUSTED_ORIGINS:
        return True
    served = validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)
    return served and origin.lower() in (f"http://{host.lower()}", f"https://{host.lower()}")
