"""Asking, and everything that can be done with a turn."""

from typing import Any

from asgiref.sync import async_to_sync
from django.http.response import HttpResponseBase
from rest_framework.request import Request
from rest_framework.response import Response

from agent.access import own_turn
from agent.api import requests
from agent.api.base import View
from agent.api.replies import TurnSerializer
from agent.api.requests import checked
from agent.api.sse import event_stream
from agent.models import Turn
from agent.orm import release_connection
from agent.turns.actions import cancel_turn, decide, give_feedback, start_turn
from agent.turns.endings import settled
from agent.turns.follow import wait_for
from agent.turns.presenter import Presenter


class TurnView(View):
    def shown(self, turn: Turn) -> Response:
        return Response(Presenter(self.user_id).turn(turn))

    def when_finished(self, turn: Turn) -> Response:
        # Under ASGI each request has a thread of its own, so this holds up nobody else.
        release_connection()
        async_to_sync(wait_for)(turn)
        response = self.shown(own_turn(self.user_id, turn.pk))
        if "error" in response.data:
            response.status_code = response.data["error"]["http_status"]
        return response

    def streamed(self, turn: Turn, after: int = 0) -> HttpResponseBase:
        release_connection()
        return event_stream(turn, after)


class Ask(TurnView):
    """Answer a question. A turn that fails has an `error`, and that error's HTTP status."""

    serializer_class = requests.AskSerializer

    def start(self, request: Request) -> Turn:
        data: dict[str, Any] = dict(request.data)
        if key := request.headers.get("Idempotency-Key"):
            data["idempotency_key"] = key
        return start_turn(self.user_id, **checked(self.serializer_class, data))

    def post(self, request: Request) -> HttpResponseBase:
        return self.when_finished(self.start(request))


class AskStream(Ask):
    """Answer a question as server-sent events, of which the last is `done` or `error`."""

    def post(self, request: Request) -> HttpResponseBase:
        return self.streamed(self.start(request))


class ReadTurn(TurnView):
    serializer_class = TurnSerializer

    def get(self, request: Request, turn_id: str) -> Response:
        return self.shown(settled(own_turn(self.user_id, turn_id)))


class Events(TurnView):
    """A turn's events after `Last-Event-ID` or `after`. 204 means that there will be no more."""

    serializer_class = requests.AfterSerializer

    def get(self, request: Request, turn_id: str) -> HttpResponseBase:
        turn = settled(own_turn(self.user_id, turn_id))
        given = request.headers.get("Last-Event-ID") or request.query_params.get("after") or 0
        after = checked(self.serializer_class, {"after": given})["after"]
        if turn.status != Turn.Status.RUNNING and after >= turn.last_event:
            return Response(status=204)
        return self.streamed(turn, after)


class Cancel(TurnView):
    """Stop a turn. One that has already ended is given back as it is."""

    serializer_class = TurnSerializer

    def post(self, request: Request, turn_id: str) -> Response:
        return self.shown(cancel_turn(self.user_id, turn_id))


class Reject(TurnView):
    """Refuse the staged call, and wait for what the model says to that."""

    serializer_class = requests.RejectSerializer
    approved = False

    def post(self, request: Request, turn_id: str) -> Response:
        given = checked(self.serializer_class, request.data)
        return self.when_finished(decide(self.user_id, turn_id, approved=self.approved, **given))


class Approve(Reject):
    """Run the staged call, and wait for the answer or the next pause."""

    serializer_class = requests.ApproveSerializer
    approved = True


class Feedback(TurnView):
    serializer_class = requests.FeedbackSerializer

    def post(self, request: Request, turn_id: str) -> Response:
        given = checked(self.serializer_class, dict(request.data))
        return self.shown(give_feedback(self.user_id, turn_id, **given))
