"""Keeps the words that a person has been sent in step with the answer."""

from mango.agent.state import Event
from mango.llm.recover import may_start_tool_call


class AnswerStream:
    """The deltas since the last reset always add up to the start of the reply in hand."""

    def __init__(self, *, early: bool) -> None:
        self._early = early
        self._received = ""
        self._sent = ""

    def feed(self, piece: str) -> list[Event]:
        self._received += piece
        text = self._received.strip()
        if not self._early or may_start_tool_call(text):
            return []
        return self._send(text)

    def take_back(self) -> list[Event]:
        was_sent, self._received, self._sent = self._sent, "", ""
        return [{"type": "answer_reset"}] if was_sent else []

    def finish(self, answer: str) -> list[Event]:
        events = [] if answer.startswith(self._sent) else self.take_back()
        return events + self._send(answer)

    def _send(self, text: str) -> list[Event]:
        delta, self._sent = text[len(self._sent) :], text
        return [{"type": "answer_delta", "text": delta}] if delta else []
