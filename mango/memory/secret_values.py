"""Finds quoted values that a Policy's own rows do not hold."""

import re
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from bson import ObjectId

from mango.access.gateway import Gateway
from mango.core.query import Document, Query
from mango.core.words import STOP_WORDS
from mango.mql.convert import convert_literals
from mango.mql.probe import Probe, is_addressable, values_at
from mango.mql.shape.model import Shape
from mango.mql.shape.sites import Sites
from mango.mql.shape.trace import trace
from mango.schema.model import CollectionProfile, FieldProfile
from mango.schema.values import match_values
from mango.schema.view import SchemaView

MAX_QUOTES = 60
SEARCHED_COLLECTIONS = 8

_EQUALITIES = ("$eq", "$ne", "$in", "$nin", "$all")
_QUOTED = re.compile(r"""(?<!\w)["'“‘`]([^"'”’`\n]{2,80})["'”’`](?!\w)""")
_TOKEN = re.compile(r"[\w@&+][\w@&+./-]*(?<![./-])")
_CODE = re.compile(r"(?=.*[^\W\d_])(?=.*[\d@_]).{4,}|[A-Z]{2,}-[A-Z-]+|\d{6,}")
_OBJECT_ID = re.compile(r"[0-9a-f]{24}")


class Values:
    def __init__(self, gateway: Gateway, whole: SchemaView | None) -> None:
        self._gateway = gateway
        self._whole = whole

    async def hidden_in_query(self, query: Query, about: Collection[str]) -> bool:
        """Whether it compares a field of filtered rows with a value that none of them has."""
        gateway = self._gateway
        if not any(map(self._is_filtered, about)):
            return False
        converted = await convert_literals(query, gateway.schema, gateway.reader, gateway.clock)
        sites = await trace(converted.query, gateway.schema)
        for shape, test in _comparisons(sites):
            origins = [o for o in shape.origins if self._is_filtered(o.collection.name)]
            sought = test.get("$in", [None])[0]
            if shape.origins and not origins:
                continue
            if not origins:
                # What was computed cannot be looked up, so only a harmless number passes.
                if isinstance(sought, int | float):
                    continue
                return True
            for origin in origins:
                if origin.profile is not None and _sampled(origin.profile, sought):
                    break
                if is_addressable(origin) and await self._finds(
                    origin.collection.name, {origin.path: test}
                ):
                    break
            else:
                return True
        return False

    async def hidden_in_prose(self, text: str, about: Collection[str] | None) -> bool:
        if self._whole is None:
            return False
        policy = self._gateway.policy
        for name in about or await self._likely_collections(text):
            await self._whole.find(name)
        limited = [
            profile
            for profile in await self._whole.profiles()
            if (rule := policy.rule(profile.name)) is None or rule.restricts
        ]
        quotes = _quotes(text)
        found = {
            match.value
            for match in match_values(text, limited)
            if match.exact
            and (
                text[slice(*match.span)] in quotes
                or (about is None and self._is_filtered(match.collection))
            )
        }
        suspects: set[Any] = set(found)
        if sought := sorted(quotes - found)[:MAX_QUOTES]:
            limited.sort(key=lambda p: (p.name not in (about or text), policy.rule(p.name) is None))
            for profile in limited[:SEARCHED_COLLECTIONS]:
                stored = await self._stored(profile, sought)
                if stored is None and any(" " in q or _CODE.fullmatch(q) for q in sought):
                    return self._is_filtered(profile.name) or await self._any_unseen(suspects)
                suspects |= stored or set()
        return await self._any_unseen(suspects)

    async def _likely_collections(self, text: str) -> list[str]:
        """Those to profile first, where the database was never profiled as a whole."""
        assert self._whole is not None
        known = {profile.name for profile in await self._whole.profiles()}
        new = [i.name for i in await self._whole.collections(recent=True) if i.name not in known]
        return sorted(new, key=lambda name: name not in text)[:SEARCHED_COLLECTIONS]

    async def _stored(self, profile: CollectionProfile, quotes: list[str]) -> set[Any] | None:
        """Which of these the part of a collection that may be hidden holds. None if not known."""
        assert self._whole is not None
        rule = self._gateway.policy.rule(profile.name)
        fields = [
            field
            for field in _searchable(profile)
            if rule is None or rule.clauses or rule.hides(field.segments)
        ]
        if not fields:
            return set()
        wanted: list[Any] = [*quotes, *(ObjectId(q) for q in quotes if _OBJECT_ID.fullmatch(q))]
        depth = max(len(field.segments) for field in fields)
        pipeline: list[Document] = [
            {"$match": {"$or": [{field.path: {"$in": wanted}} for field in fields]}},
            {"$project": {"_id": 0, "held": [f"${field.path}" for field in fields]}},
            *values_at("held", depth + 1),
            {"$match": {"value": {"$in": wanted}}},
            {"$group": {"_id": "$value"}},
        ]
        rows = await Probe(self._whole.reader).rows(profile.name, pipeline, limit=MAX_QUOTES)
        return None if rows is None else {r["_id"] for r in rows if not isinstance(r["_id"], list)}

    async def _any_unseen(self, values: set[Any]) -> bool:
        if not values:
            return False
        profiles = await self._gateway.schema.profiles()
        fields = [field for profile in profiles for field in profile.fields]
        names = {key.lower() for field in fields for key in field.segments}
        names |= {profile.name.lower() for profile in profiles}
        for value in values:
            if str(value).lower() in names or any(_sampled(field, value) for field in fields):
                continue
            for profile in profiles[: 2 * SEARCHED_COLLECTIONS]:
                tests = [{field.path: value} for field in _searchable(profile)]
                if tests and await self._finds(profile.name, {"$or": tests}):
                    break
            else:
                return True
        return False

    async def _finds(self, collection: str, conditions: Document) -> bool:
        pipeline = [{"$match": conditions}, {"$project": {"_id": 1}}]
        return bool(await Probe(self._gateway.reader).rows(collection, pipeline))

    def _is_filtered(self, collection: str) -> bool:
        rule = self._gateway.policy.rule(collection)
        return rule is not None and bool(rule.clauses)


def _comparisons(sites: Sites) -> Iterator[tuple[Shape, Document]]:
    """Each field that is compared with a literal, and a test that finds the literal."""
    for condition in sites.conditions:
        for test in _tests(condition.operators):
            yield condition.shape, test
    for call in sites.calls:
        if call.name in (*_EQUALITIES, "$strcasecmp", "$setIsSubset", "$indexOfArray"):
            operands = list(call.arguments.values())
            for field in (operand for operand in operands if operand.shape.origins):
                for other in (operand for operand in operands if operand.reference is None):
                    for test in _tests({"$eq": other.slot.value}):
                        yield field.shape, test


def _tests(operators: Document) -> Iterator[Document]:
    for name, operand in operators.items():
        if name == "$regex":
            yield {key: operators[key] for key in ("$regex", "$options") if key in operators}
        elif name in ("$not", "$elemMatch"):
            yield from _tests(operand if isinstance(operand, dict) else {"$eq": operand})
        elif name in _EQUALITIES:
            for value in operand if isinstance(operand, list) else [operand]:
                if value and not isinstance(value, bool | datetime | dict | list):
                    yield {"$in": [value]}


def _sampled(field: FieldProfile, value: Any) -> bool:
    return value is not None and any(seen == value for seen, _ in field.values)


def _searchable(profile: CollectionProfile) -> list[FieldProfile]:
    return [f for f in profile.fields if f.addressable and f.scalar_types & {"string", "objectId"}]


def _quotes(text: str) -> set[str]:
    """The parts of prose that look like names or codes: quoted, capitalised or with digits."""
    quotes = set(_QUOTED.findall(text))
    tokens = list(_TOKEN.finditer(text))
    for place, first in enumerate(tokens):
        if _CODE.fullmatch(first[0]):
            quotes.add(first[0])
        if not first[0][0].isupper() or first[0].lower() in STOP_WORDS:
            continue
        if first[0].isupper() or text[: first.start()].rstrip(" ")[-1:] not in ("", *".?!\n"):
            quotes.add(first[0])
        for last in tokens[place + 1 : place + 4]:
            if not last[0][0].islower():
                quotes.add(text[first.start() : last.end()])
    return quotes
