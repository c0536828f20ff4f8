"""What a scripted model can be told to do."""

import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field


class Gate:
    """Holds a reply until the test releases it, or the client hangs up."""

    def __init__(self):
        self.reached = threading.Event()
        self.released = threading.Event()

    def release(self):
        self.released.set()


@dataclass(frozen=True)
class Call:
    """`args` given as text is sent as it is, so it need not be JSON."""

    name: str
    args: dict | str = field(default_factory=dict)
    id: str | None = None


@dataclass(frozen=True)
class Reply:
    """`text` is sent word by word, or is a list of pieces with any gates between them.

    `ending` is "complete", "length" (a token limit), "refusal", "drop" (the connection breaks),
    "eof" (the stream ends tidily, but early) or "overloaded" (an error inside the stream).
    `raw` replaces the whole body: a dict is sent as plain JSON, a list as a stream of events.
    """

    text: str | Sequence[str | Gate] = ""
    calls: Sequence[Call] = ()
    delay: float = 0
    pause: float = 0
    gate: Gate | None = None
    ending: str = "complete"
    thinking: str = ""
    signature: str = ""
    input_tokens: int = 100
    output_tokens: int = 20
    cached_tokens: int = 0
    status: int = 200
    headers: dict = field(default_factory=dict)
    raw: dict | list | str | None = None

    @property
    def pieces(self):
        return re.findall(r"\s*\S+|\s+", self.text) if isinstance(self.text, str) else self.text

    @property
    def whole_text(self):
        return "".join(piece for piece in self.pieces if isinstance(piece, str))


def say(*pieces, **options):
    return Reply(pieces[0] if len(pieces) == 1 else pieces, **options)


def call(name, args=None, **options):
    return Reply(calls=[Call(name, {} if args is None else args)], **options)


def run_mql(**args):
    return call("run_mql", args)


def fail(status, message="Scripted failure.", *, retry_after=0):
    """An HTTP error. Adapters try a 429 or a 5xx four times, and a 401 once."""
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Reply(message, status=status, headers=headers)


def hang():
    return Reply(gate=Gate())
