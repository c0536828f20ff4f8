"""Refusals that the site adds to the library's own."""

from mango.core.errors import MangoError


class InvalidRequest(MangoError):
    code = "invalid_request"


class NotFound(MangoError):
    """Missing, or someone else's: the two are never told apart."""

    code = "not_found"


class Conflict(MangoError):
    """The request does not fit the present state of the turn or the conversation."""

    code = "conflict"


class LimitReached(MangoError):
    """Raised by the access provider when a person's rate limit or token budget is used up."""

    code = "rate_limited"
    retryable = True

    def __init__(
        self, message: str, *, code: str | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message, code=code)
        self.retry_after = retry_after
