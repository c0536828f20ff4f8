"""Finds the figures in a text that its evidence does not hold, allowing for rounding."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b\.?"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_DAYS = rf"{_DAY}(?:\s*(?:[–-]|to|and)\s*{_DAY})?"
_YEAR = r"(?:19|20)\d\d"
_NOT_A_FIGURE = re.compile(
    "|".join(
        [
            r"```.*?```|`[^`\n]*`",
            r"^\s*\d+[.)](?=\s)",
            r"\d{4}-\d\d(?:-\d\d)?(?:[T ]\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:?\d\d)?)?(?!\d)",
            r"\b\d{1,2}[/.]\d{1,2}[/.]\d{4}\b|\b\d{1,2}:\d\d(?::\d\d)?\b|(?:UTC|GMT)[+−-]\d+",
            rf"(?<![\d,.])\b{_DAYS}\s+(?:of\s+)?{_MONTH}(?:,?\s+{_YEAR}\b)?",
            rf"\b{_MONTH}\s+(?:{_YEAR}|{_DAYS}(?:,?\s+{_YEAR})?)\b(?![,.]\d)",
            rf"(?i:\b(?:in|for|of|since|during|until|from|to|and|or|year|Q[1-4]|H[12]))\s+{_YEAR}\b"
            r"(?![,.-]\d)",
            r"(?i:\b(?:top|bottom|first|last|past|next))\s+\d+\b(?![,.]\d)",
        ]
    ),
    re.DOTALL | re.MULTILINE,
)
_FIGURE = re.compile(
    r"(?<![\w.,#/])(?<!\w-)(?P<digits>\d{1,3}(?:[   '’]\d{3})+(?:[.,]\d+)?(?!\d)|\d+(?:[.,]\d+)*)"
    r"(?:\s?(?P<unit>%|percent\b|thousand\b|million\b|billion\b|bn\b)|(?P<letter>[kKmMB]\b))?"
    r"(?![\w]|[.,]\d)"
)
_PLAIN_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:[eE][+-]?\d{1,3}(?!\w))?")
_SCALES = {"k": 3, "thousand": 3, "m": 6, "million": 6, "b": 9, "bn": 9, "billion": 9}


@dataclass(frozen=True)
class Figure:
    """`ranges` holds the true values that it could be a rounding of, for each way to read it."""

    text: str
    start: int
    ranges: tuple[tuple[Decimal, Decimal], ...]


def figures_in(text: str) -> list[Figure]:
    """Quantities in prose. Dates, times, list numbers, code and identifiers are not figures."""
    prose = _NOT_A_FIGURE.sub(lambda match: "\0" * len(match.group()), text)
    return [
        Figure(match.group(), match.start(), tuple(_ranges(match, prose)))
        for match in _FIGURE.finditer(prose)
    ]


def unsupported_figures(text: str, evidence: Iterable[str]) -> list[Figure]:
    figures = figures_in(text)
    if not figures:
        return []
    known: set[Decimal] = set()
    for source in evidence:
        known.update(Decimal(number) for number in _PLAIN_NUMBER.findall(source))
        for match in _FIGURE.finditer(source):
            if not match["digits"].isdigit() or match["unit"] or match["letter"]:
                known.update(value for value, _ in _readings(match))
    ordered = sorted(known)

    def holds(low: Decimal, high: Decimal) -> bool:
        position = bisect_left(ordered, low)
        return position < len(ordered) and ordered[position] <= high

    return [figure for figure in figures if not any(holds(*bounds) for bounds in figure.ranges)]


def _ranges(match: re.Match[str], prose: str) -> Iterator[tuple[Decimal, Decimal]]:
    before = prose[max(0, match.start() - 20) : match.start()]
    loose = re.search(r"(?i)(about|around|roughly|approx\w*\.?|nearly|almost|~|≈)\s*\W?$", before)
    for value, step in _readings(match):
        if loose and value:
            step = max(step, Decimal(1).scaleb(int(value.normalize().as_tuple().exponent)))
        yield value - step / 2, value + step / 2


def _readings(match: re.Match[str]) -> Iterator[tuple[Decimal, Decimal]]:
    """Each value that the figure may mean, with the step that it was rounded to."""
    digits = re.sub(r"[^\d.,]", "", match["digits"])
    unit = (match["unit"] or match["letter"] or "").lower()
    powers = (0, -2) if unit in ("%", "percent") else (_SCALES.get(unit, 0),)
    for group, point in ((",", "."), (".", ",")):
        grouped = rf"[1-9]\d{{0,2}}(?:\{group}\d{{2,3}})*\{group}\d{{3}}"
        if re.fullmatch(rf"(?:\d+|{grouped})(?:\{point}\d+)?", digits):
            plain = digits.replace(group, "").replace(point, ".")
            decimals = len(plain.partition(".")[2])
            # "1,234" is far more often a thousand and more than a fraction given to three places.
            if point == "," and decimals == 3 and group not in digits and digits[0] != "0":
                continue
            for power in powers:
                yield Decimal(f"{plain}e{power}"), Decimal(1).scaleb(power - decimals)
