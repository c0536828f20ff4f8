"""Open models often think aloud in a tagged block before they answer. That is no answer."""

_TAGS = {"<think>": "</think>", "<thinking>": "</thinking>", "<thought>": "</thought>"}


class ThinkingFilter:
    """Drops the blocks that open a streamed text, wherever the stream splits their tags."""

    def __init__(self) -> None:
        self._held = ""
        self._closing = ""
        self._answering = False

    def feed(self, text: str) -> str:
        if self._answering:
            return text
        self._held += text
        while True:
            if self._closing:
                _, found, rest = self._held.partition(self._closing)
                if not found:
                    self._held = self._held[-len(self._closing) :]
                    return ""
                self._held, self._closing = rest, ""
            self._held = self._held.lstrip()
            opening = next((tag for tag in _TAGS if self._held.startswith(tag)), None)
            if opening is None:
                break
            self._closing = _TAGS[opening]
        if any(tag.startswith(self._held) for tag in _TAGS):
            return ""
        self._answering = True
        return self.flush()

    def flush(self) -> str:
        held, self._held = self._held, ""
        return "" if self._closing else held


def after_unopened_block(text: str) -> str:
    """Some chat templates open the block in the prompt, so that the reply only closes it."""
    _, closed, answer = text.partition("\n</think>")
    return answer.lstrip() if closed else text
