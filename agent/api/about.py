"""The service, and who is calling it."""

from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response

from agent.access import usable_sources
from agent.api.base import View
from agent.api.openapi import operation
from agent.api.replies import HealthSerializer, MeSerializer
from agent.language_model import has_model


class Health(View):
    authentication_classes = ()
    permission_classes = ()
    throttle_classes = ()

    @operation("health", "Whether the process lives", HealthSerializer, is_open=True)
    def get(self, request: Request) -> Response:
        return Response({"status": "healthy", "service": "mango"})


class Me(View):
    @operation("who_am_i", "The caller, and what they may do", MeSerializer)
    def get(self, request: Request) -> Response:
        user: Any = request.user
        return Response(
            {
                "username": user.get_username(),
                "is_superuser": user.is_superuser,
                "is_staff": user.is_staff,
                "permissions": sorted(user.get_all_permissions()),
                "sources": [source.name for source in usable_sources(self.user_id)],
                "time_zone": user.clock().time_zone,
                "has_model": has_model(),
            }
        )
