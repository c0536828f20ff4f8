"""What went wrong with a model, in words that say what to do.

A server's own words can quote a key, an address or the prompt, so they go to the log alone.
"""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from mango.core.errors import ModelError

# Never an error to the caller, who gets a cut reply and asks again.
GARBLED_CALL = "garbled_call"

_REMEDIES = {
    "model_auth": (
        "{vendor} did not accept the API key. Set MANGO_API_KEY or {key_variable} to a key that "
        "may use the model {model!r}."
    ),
    "model_quota": "The account at {vendor} has no credit or quota left. Check its billing.",
    "model_not_found": (
        "{vendor} has no model {model!r} at this address. Check MANGO_MODEL and MANGO_BASE_URL."
        "{install_hint}"
    ),
    "model_no_tools": (
        "The model {model!r} cannot call tools on this server. Turn on the server's tool calling, "
        "or set MANGO_MODEL to a model that supports it."
    ),
    "model_context_too_long": (
        "The conversation is too long for the model {model!r}. Start a new conversation, or use a "
        "model with a larger context."
    ),
    "model_context_truncated": (
        "The model {model!r} read only part of the prompt, so its reply was discarded. Give it a "
        "larger context on its server (for Ollama, use MANGO_PROVIDER=ollama and raise "
        "MANGO_MODEL_CONTEXT), or start a new conversation."
    ),
    "model_rate_limited": "{vendor} is rate limiting requests. Wait a minute and ask again.",
    "model_overloaded": "{vendor} is overloaded or failing. Try again in a moment.",
    "model_unreachable": (
        "{vendor} could not be reached. Check that it is running, the network, and MANGO_BASE_URL."
    ),
    "model_timeout": (
        "The model {model!r} timed out: it may be silent for {timeout:g} seconds, and take "
        "{reply_timeout:g} in all. Try again, or raise MANGO_MODEL_TIMEOUT if it is just slow."
    ),
    "model_flood": (
        "The reply of the model {model!r} was far too long, so Mango stopped it and used none of "
        "it. Ask again, for less at once. If it keeps happening, an administrator should try "
        "another model."
    ),
    "model_bad_reply": (
        "{vendor} sent something that is not a model's reply. Check that MANGO_BASE_URL and "
        "MANGO_PROVIDER name the same kind of API."
    ),
    "model_not_configured": (
        "The client for {vendor} could not be set up. Check the proxy and certificate variables, "
        "and that Mango's requirements are installed; Mango's log has the cause."
    ),
    "model_bad_request": (
        "{vendor} rejected the request. Check that MANGO_MODEL names a chat model that can call "
        "tools; Mango's log has the reason that was given."
    ),
}
_PASSING = {"model_rate_limited", "model_overloaded", "model_unreachable"}

# Vendors disagree on statuses (a bad key is a 400 at Google), so their words are read first.
_SIGNS = {
    GARBLED_CALL: r"error parsing tool call|tool_use_failed|failed to parse tool call",
    "model_quota": r"insufficient_quota|credit balance|billing_error|billing_hard_limit",
    "model_rate_limited": r"rate.limit|resource_exhausted",
    "model_auth": r"api.key.(not.valid|invalid|expired)|(invalid|incorrect).(x-)?api.key"
    r"|authentication_error",
    "model_context_too_long": r"context.(length|window|size)|prompt is too long|too many tokens"
    r"|exceeds the maximum number of tokens|request_too_large",
    "model_no_tools": r"support tool(s| use)|enable-auto-tool-choice|requires --jinja",
    "model_not_found": r"model_not_found|not a valid model|invalid model",
}
_STATUSES = {
    401: "model_auth",
    402: "model_quota",
    403: "model_auth",
    404: "model_not_found",
    405: "model_not_found",
    408: "model_overloaded",
    409: "model_overloaded",
    413: "model_context_too_long",
    429: "model_rate_limited",
}


class Failure(Exception):
    """One attempt failed. Raised by adapters; the service backs off or makes it a `ModelError`."""

    def __init__(self, code: str, detail: str = "", retry_after: float | None = None) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.retry_after = retry_after

    @property
    def rejects_a_signature(self) -> bool:
        """As happens when the model or the key has changed since the signature was given."""
        about_one = re.search(r"signature|encrypted.content", self.detail, re.I)
        return self.code == "model_bad_request" and about_one is not None

    @property
    def passing(self) -> bool:
        return self.code in _PASSING

    def explained(self, **facts: object) -> ModelError:
        message = _REMEDIES[self.code].format(**facts)
        retryable = self.passing or self.code in ("model_timeout", "model_flood")
        return ModelError(message[0].upper() + message[1:], code=self.code, retryable=retryable)


def reported(status: int | None, body: object, headers: Mapping[str, str] | None = None) -> Failure:
    """A server's own error. One that came inside a stream has no `status`, or 200."""
    detail = str(body)
    code = next((code for code, sign in _SIGNS.items() if re.search(sign, detail, re.I)), None)
    if status == 429 and code != "model_quota":
        code = "model_rate_limited"
    if code is None:
        passing = status is None or status == 200 or status >= 500
        code = "model_overloaded" if passing else _STATUSES.get(status or 0, "model_bad_request")
    return Failure(code, f"HTTP {status or 200}: {detail}", _retry_after(headers or {}, detail))


def _retry_after(headers: Mapping[str, str], detail: str) -> float | None:
    number = r"\d+(\.\d+)?"
    if re.fullmatch(number, milliseconds := headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    if re.fullmatch(number, value := headers.get("retry-after", "")):
        return float(value)
    if in_body := re.search(rf"retryDelay\W+({number})s", detail):
        return float(in_body[1])
    try:
        return max(0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    except (TypeError, ValueError):
        return None
