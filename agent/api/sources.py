"""Sources as the caller may see them, and the caller's own queries."""

from rest_framework.request import Request
from rest_framework.response import Response

from agent import plugins
from agent.access import find_source, load_principal, usable_sources
from agent.api.base import Pages, View
from agent.api.replies import SchemaSerializer, SourceSerializer, SuggestionsSerializer
from agent.api.requests import QuerySerializer, SuggestionFilterSerializer, checked
from agent.principal import ASK
from agent.sources.reading import run_own_query, visible_schema


class ByName(Pages):
    ordering = "name"


class Sources(View):
    serializer_class = SourceSerializer
    pagination_class = ByName

    def get(self, request: Request) -> Response:
        page = self.paginate_queryset(usable_sources(self.user_id))
        return self.get_paginated_response(self.get_serializer(page, many=True).data)


class Schema(View):
    """The collections and fields that the caller may see."""

    serializer_class = SchemaSerializer

    def get(self, request: Request, name: str) -> Response:
        source = find_source(self.user_id, name)
        return Response({"name": source.name, "collections": visible_schema(self.user_id, source)})


class Suggestions(View):
    """Verified questions that the caller may ask."""

    serializer_class = SuggestionsSerializer

    def get(self, request: Request, name: str) -> Response:
        given = checked(SuggestionFilterSerializer, request.query_params)
        source = find_source(self.user_id, name)
        principal = load_principal(self.user_id, source)
        principal.require(ASK, "ask questions")
        provider = plugins.memory_provider()
        if provider is None:
            return Response({"results": []})
        found = provider.suggestions(source, principal, given.get("text", ""), given["limit"])
        return Response({"results": found})


class Query(View):
    """Run the caller's own query, under the same rules as the model's."""

    serializer_class = QuerySerializer

    def post(self, request: Request) -> Response:
        source = find_source(self.user_id, checked(QuerySerializer, request.data).get("source"))
        # As they were sent, so that an unknown argument is refused instead of dropped.
        args = {name: value for name, value in request.data.items() if name != "source"}
        return Response(run_own_query(self.user_id, source, args).to_dict())
