"""Stored values and model output as text that cannot move the cursor or carry markup."""

import re

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown
from rich.segment import Segment
from rich.text import Text

# Control characters, lone surrogates, and the marks that reverse the direction of a line.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    return _UNSAFE.sub("�", text.replace("\r\n", "\n"))


def plain(text: str, style: str = "") -> Text:
    return Text(harmless(text), style=style)


class Prose:
    """An answer's Markdown. Links show their address, and HTML stays text."""

    def __init__(self, text: str) -> None:
        self._text = harmless(text)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if not console.is_terminal:
            yield Text(self._text)
            return
        markdown = Markdown("", hyperlinks=False)
        parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
        markdown.parsed = parser.parse(self._text)
        # Again, as Markdown turns `&#13;` into the character.
        for segment in console.render(markdown, options):
            yield Segment(harmless(segment.text), segment.style)
