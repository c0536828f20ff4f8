"""The service, and who is calling it."""

from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response

from agent.access import load_principal, usable_sources
from agent.api.base import View
from agent.api.replies import HealthSerializer, MeSerializer
from agent.language_model import has_model


class Health(View):
    """Says that the process lives."""

    serializer_class = HealthSerializer
    authentication_classes = ()
    permission_classes = ()
    throttle_classes = ()

    def get(self, request: Request) -> Response:
        return Response({"status": "healthy", "service": "mango"})


class Me(View):
    serializer_class = MeSerializer

    def get(self, request: Request) -> Response:
        user: Any = request.user
        sources = list(usable_sources(self.user_id))
        time_zone = load_principal(self.user_id, sources[0]).time_zone if sources else "UTC"
        return Response(
            {
                "username": user.get_username(),
                "is_superuser": user.is_superuser,
                "is_staff": user.is_staff,
                "permissions": sorted(user.get_all_permissions()),
                "sources": [source.name for source in sources],
                "time_zone": time_zone,
                "has_model": has_model(),
            }
        )
