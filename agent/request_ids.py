"""The id that ties a reply, its turn and their lines in the log together."""

import uuid
from contextvars import Context, ContextVar

request_id: ContextVar[str] = ContextVar("request_id", default="")


def current_request_id() -> str:
    """That of the request or turn in hand, or else a new one."""
    return request_id.get() or uuid.uuid4().hex


def bare_context(known_as: str) -> Context:
    """A context that holds on to nothing of a request but its id."""
    context = Context()
    context.run(request_id.set, known_as)
    return context
