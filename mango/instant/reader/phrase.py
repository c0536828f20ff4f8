"""A tagged question as a string of class letters, from which rules take what they read."""

import re
from collections.abc import Iterator, Sequence

from mango.instant.reader.fields import Field
from mango.instant.reader.reading import Unreadable
from mango.instant.reader.tags import Tag

TAKEN = "_"


class Match(list[Tag]):
    """The tags that one rule matched."""

    def all(self, letters: str) -> list[Tag]:
        return [tag for tag in self if tag.letter in letters]

    def one(self, letters: str) -> Tag | None:
        return next(iter(self.all(letters)), None)

    def fields(self, letters: str = "NDBTRA") -> list[Field]:
        return [tag.field for tag in self.all(letters) if tag.field]

    def direction(self, letters: str) -> int | None:
        signs = {-1 if tag.value == "-" else 1 for tag in self.all(letters)}
        if len(signs) > 1:
            raise Unreadable
        return signs.pop() if signs else None


class Phrase:
    def __init__(self, tags: Sequence[Tag]) -> None:
        self.tags = list(tags)

    @property
    def letters(self) -> str:
        return "".join(tag.letter for tag in self.tags)

    def take(self, pattern: str) -> Iterator[Match]:
        """Each match in turn, which leaves a mark in its place."""
        while found := re.search(pattern, self.letters):
            start, end = found.span()
            match = Match(self.tags[start:end])
            self.tags[start:end] = [Tag(TAKEN, "")]
            yield match

    def drop(self, pattern: str) -> None:
        gone = {at for m in re.finditer(pattern, self.letters) for at in range(*m.span())}
        self.tags = [tag for at, tag in enumerate(self.tags) if at not in gone]

    def has(self, pattern: str) -> bool:
        return re.search(pattern, self.letters) is not None

    def whole(self, pattern: str) -> Match | None:
        return Match(self.tags) if re.fullmatch(pattern, self.letters) else None
