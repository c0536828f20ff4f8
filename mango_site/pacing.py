"""Back-pressure for daphne, which would hold in memory whatever a slow client has yet to read."""

import asyncio
from typing import Any
from weakref import WeakKeyDictionary

from daphne.server import Server

STALL_SECONDS = 300.0


class _Valve:
    """Twisted tells a push producer when the socket's buffer fills and when it empties."""

    def __init__(self) -> None:
        self.open = asyncio.Event()
        self.open.set()

    def pauseProducing(self) -> None:
        self.open.clear()

    def resumeProducing(self) -> None:
        self.open.set()

    stopProducing = resumeProducing


class PacedServer(Server):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._valves: WeakKeyDictionary[Any, _Valve] = WeakKeyDictionary()

    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        more = message.get("more_body", False)
        if more and protocol not in self._valves and _is_connected(protocol):
            self._valves[protocol] = _Valve()
            protocol.registerProducer(self._valves[protocol], True)
        elif not more and self._valves.pop(protocol, None) and _is_connected(protocol):
            protocol.unregisterProducer()
        await super().handle_reply(protocol, message)
        if (valve := self._valves.get(protocol)) is not None and not valve.open.is_set():
            try:
                await asyncio.wait_for(valve.open.wait(), STALL_SECONDS)
            except TimeoutError:
                protocol.transport.abortConnection()


def _is_connected(request: Any) -> bool:
    return getattr(request, "channel", None) is not None
