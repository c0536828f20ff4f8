"""The grammar of whole questions. Its letters are those of `tags`.

Conditions, order and grouping are taken out first. What remains must be one of a few shapes.
"""

from collections.abc import Sequence

from mango.core.words import split_identifier
from mango.instant.reader.conditions import check_units, own_date, read_conditions
from mango.instant.reader.fields import CURRENCIES, Field, fields_of
from mango.instant.reader.phrase import Match, Phrase
from mango.instant.reader.reading import Group, Measure, Reading, Unreadable
from mango.instant.reader.tags import Tag
from mango.instant.tokens import word_key
from mango.instant.wording import COMPARISONS, word_set
from mango.schema.model import CollectionProfile

FIELD = "[NDBTRA]"

_ADDITIVE = word_set("revenue sales turnover income spend spending")
_SAME_SHARE = 0.02


def read(tags: Sequence[Tag], profile: CollectionProfile) -> Reading:
    """Raises `Unreadable` unless every tag has a part in the reading."""
    phrase, reading = Phrase(tags), Reading(profile)
    phrase.drop(r"(?<=C)C|[,.]+$|^[,.]+")
    dated = read_conditions(phrase, reading)
    _order(phrase, reading)
    _groups(phrase, reading, dated)
    _shown(phrase, reading)
    _shape(phrase, reading)
    _check_fields(reading)
    return reading


def _order(phrase: Phrase, reading: Reading) -> None:
    keyed = rf"[sx]y?(?:C?{FIELD}|#(?:e?C)?),?(?:o|[mr]f)?"
    for match in phrase.take(rf"{keyed}|s?o|(?<=[,.])[mr]{FIELD}?f(?!n)"):
        by = next(iter(match.fields()), None)
        direction = match.direction("omr")
        if by is None and match.one("r") and not phrase.has("r"):
            by = own_date(reading)
        if direction is None and (by is None or (by.letter == "N" and "rank" in match[0].text)):
            raise Unreadable
        if match.one("x") and not reading.order and not phrase.has("[mrt]"):
            raise Unreadable
        reading.order.append((by, direction or 1))


def _groups(phrase: Phrase, reading: Reading, dated: Field | None) -> None:
    # After "top 5 products", "by" names what they are ranked on.
    opener = "g" if phrase.has("t") else "[gy]"
    key = r"(?:C?[TBRN]|u)"
    for match in phrase.take(rf"{opener}{key}(?:,?[&,]{opener}?{key}(?!e))*(?<!,{FIELD})|v"):
        for tag in match.all("TBRNuv"):
            if tag.field is None:
                date = dated or own_date(reading)
                if date.profile.scalar_types != {"date"}:
                    raise Unreadable(f"{date.label} is not always stored as a date.")
                reading.groups.append(Group(date, tag.value))
            elif tag.letter == "N" and not tag.field.profile.values_complete:
                raise Unreadable
            else:
                reading.groups.append(Group(tag.field))


def _shown(phrase: Phrase, reading: Reading) -> None:
    """Fields listed after the subject: "...; show their name and city"."""
    listed = rf"C?{FIELD}U?(?:[,&]+C?{FIELD}U?)*"
    if not phrase.has("C"):
        return
    subject = phrase.letters.index("C") + 1
    rest = Phrase(phrase.tags[subject:])
    for match in rest.take(rf"(?:[,.]l*|h?l+|h(?={FIELD}[,&]+{FIELD})){listed}(?=[,._]|$)"):
        if match.one("U"):
            check_units(match, match.fields()[-1])
        reading.shown += match.fields()
    phrase.tags[subject:] = rest.tags


def _shape(phrase: Phrase, reading: Reading) -> None:
    listing = phrase.has("^l") and phrase.tags[0].text.lower().startswith("list")
    of_each = phrase.has(rf"{FIELD}_*e_*C")
    # "Orders with a coupon" is a condition that this grammar lacks, not a column to show.
    if phrase.has(rf"h{FIELD}(?![mr])") or phrase.has(r"C_*g"):
        raise Unreadable
    phrase.drop(r"[_,.&lqhe]")
    if match := phrase.whole(r"#CC?|C#|aC#"):
        reading.measures = [Measure("$sum")]
    elif match := phrase.whole(r"C?#dC?TC?"):
        reading.measures, reading.distinct = [Measure("$sum")], match.fields()[0]
    elif match := phrase.whole(r"C?(?:#C?)?(?:[amr]+C?[ND]U?C?)+(?:#C?)?(?<!^Cm[ND])(?<!^Cr[ND])"):
        _measures(match, reading)
    elif (match := phrase.whole(r"C?NU?C?")) and word_key(match.all("N")[0].text) in _ADDITIVE:
        _measures(Match([Tag("a", "", "$sum"), *match]), reading)
    elif reading.groups:
        subject = phrase.whole("C")
        if (
            not subject
            or listing
            or any(g.field.letter == "N" and not _is_coded(g.field) for g in reading.groups)
        ):
            raise Unreadable
        reading.measures = [Measure("$sum")]
    elif match := phrase.whole(r"C?T(?:c#?nC|aNcnU?)"):
        _ranked_groups(match, reading)
        reading.having = {COMPARISONS[match.all("c")[0].value]: match.all("n")[0].value}
    elif match := phrase.whole(r"(?:tn?|n)?C?T(?:m|(?<=t..)y|(?<=t...)y)(?:#?C|aC?NU?C?)"):
        _ranked_groups(match, reading)
        _rank(match, reading, None, match.all("T")[0])
    elif (match := phrase.whole(r"dC?[TN]C?|CdT")) or (
        (match := phrase.whole(r"CT|TC")) and not of_each and _repeats(match)
    ):
        reading.distinct = match.fields()[0]
    else:
        _listing(phrase, reading)
    if reading.measures and not reading.groups and reading.shown:
        raise Unreadable


def _is_coded(field: Field) -> bool:
    return field.core[-1:] in (("status",), ("typ",), ("type",), ("year",))


def _repeats(match: Match) -> bool:
    tag = match.all("T")[0]
    assert tag.field is not None
    return tag.plural and any(count > 1 for _, count in tag.field.profile.values)


def _measures(match: Match, reading: Reading) -> None:
    operators: list[Tag] = []
    for at, tag in enumerate(match):
        if tag.letter in "amr":
            operators.append(tag)
        elif tag.letter == "#":
            reading.measures.append(Measure("$sum"))
        elif tag.field:
            units = Match(other for other in match[at + 1 : at + 2] if other.letter == "U")
            check_units(units, tag.field)
            for operator in operators:
                is_date = tag.letter == "D"
                impure = is_date and tag.field.profile.scalar_types != {"date"}
                if impure or operator.letter not in ("mr" if is_date else "am"):
                    raise Unreadable
                name = {"-": "$max", "+": "$min"}.get(operator.value, operator.value)
                reading.measures.append(Measure(name, tag.field))
            operators = []


def _ranked_groups(match: Match, reading: Reading) -> None:
    reading.groups = [Group(match.fields("T")[0])]
    if total := match.one("a"):
        check_units(match, match.fields("N")[0])
        reading.measures = [Measure(total.value, match.fields("N")[0])]
    else:
        reading.measures = [Measure("$sum")]


def _rank(match: Match, reading: Reading, by: Field | None, subject: Tag) -> None:
    number, direction = match.one("n"), match.direction("mr") or match.direction("t")
    if direction is None or (number is None and subject.plural):
        raise Unreadable("it does not say how many to show." if direction else "")
    # "Largest first" may repeat the ranking, but not contradict it.
    repeated = [entry for entry in reading.order[:1] if entry[0] in (None, by)]
    if repeated and repeated[0][1] != direction:
        raise Unreadable
    reading.order = [(by, direction), *reading.order[len(repeated) :]]
    reading.limit = _limit(number) if number else 1


def _limit(number: Tag) -> int:
    if not isinstance(number.value, int) or number.value < 1:
        raise Unreadable
    return number.value


def _listing(phrase: Phrase, reading: Reading) -> None:
    columns = rf"(?:{FIELD}U?)*?"
    ranks = r"(?:tn?|n)?(?:C[mr][ND]U?|[mr]n?[ND]C|rn?C)|tn?Cy[ND]U?|Cn[mr][ND]"
    for size in range(len(phrase.tags)):
        first, rest = Phrase(phrase.tags[:size]), Phrase(phrase.tags[size:])
        if (shown := first.whole(columns)) is not None and (match := rest.whole(ranks)):
            by = next(iter(match.fields()), None) or own_date(reading)
            if match.one("r") and by.letter != "D":
                raise Unreadable
            check_units(match, by)
            reading.shown = [*shown.fields(), *reading.shown]
            _rank(match, reading, by, match.all("C")[0])
            return
    plain = phrase.whole(rf"(?:f?n)?(?:C{FIELD}*|{FIELD}+(?:f?n)?C)")
    if plain is None or (plain.one("f") and not reading.order):
        raise Unreadable
    fields = plain.all("NDBTRA")
    identified = any(c.field.profile.unique or c.field.core == ("nam",) for c in reading.conditions)
    # "The total for last month" is not a list of totals, and "orders delivered" not one of dates.
    if fields and not identified and len(fields) == 1 and not fields[0].plural:
        raise Unreadable
    reading.shown = [*plain.fields(), *reading.shown]
    reading.limit = _limit(number) if (number := plain.one("n")) else None


def _check_fields(reading: Reading) -> None:
    used = [condition.field for condition in reading.conditions]
    used += [group.field for group in reading.groups]
    measured = [measure.field for measure in reading.measures if measure.field]
    for field in (
        *used,
        *measured,
        *filter(None, [reading.distinct, *(by for by, _ in reading.order)]),
    ):
        if twin := _twin(field, reading.profile):
            raise Unreadable(
                f"some documents have {twin.label} in place of {field.label}, "
                "and I can't tell how the two compare."
            )
    for currency in fields_of(reading.profile):
        mixed = len(currency.profile.values) > 1 and currency not in used and currency.letter == "T"
        if mixed and currency.profile.segments[-1].lower() in ("currency", "ccy"):
            for field in measured:
                if field.unit not in CURRENCIES and _MONEY & set(split_identifier(field.path)):
                    raise Unreadable(f"{field.label} is in several currencies.")


_MONEY = word_set("amount price total cost fee salary revenue value balance subtotal")


def _twin(field: Field, profile: CollectionProfile) -> Field | None:
    """A field that just those documents have which lack this one, as after a change of schema."""
    share = field.profile.frequency
    if field.arrays or share > 1 - _SAME_SHARE:
        return None
    others = (f for f in fields_of(profile) if f is not field and f.letter == field.letter)
    rest = (f for f in others if abs(f.profile.frequency + share - 1) <= _SAME_SHARE / 4)
    return next((f for f in rest if not f.arrays), None)
