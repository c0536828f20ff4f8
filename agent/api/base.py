"""What the API's views share."""

from collections.abc import Iterable
from typing import Any

from rest_framework.exceptions import NotAuthenticated
from rest_framework.generics import GenericAPIView
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.pagination import CursorPagination
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from agent.api.parsing import BoundedJSONParser


class AlwaysJSON(DefaultContentNegotiation):
    """DRF would answer `Accept: text/event-stream` with a 406."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type


class Pages(CursorPagination):
    page_size = 50
    page_size_query_param = "limit"
    max_page_size = 200


class View(GenericAPIView[Any]):
    parser_classes = [BoundedJSONParser]
    content_negotiation_class = AlwaysJSON

    @property
    def user_id(self) -> int:
        # None would mean the operator, who sees everything.
        if self.request.user.pk is None:
            raise NotAuthenticated
        return int(self.request.user.pk)
