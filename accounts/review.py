"""Compares grants with the profiled data: a misspelt hidden path hides nothing."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from django.utils.translation import gettext as _

from accounts.models import Grant
from agent.models import Source
from mango.access.paths import Segments, hidden_keys, hidden_path, may_overlap, split
from mango.access.policy import Policy
from mango.access.row_filter import LOGICAL
from mango.core.suggest import did_you_mean
from mango.schema.model import ANY_KEY
from mango.schema.storage import UnreadableProfile, profile_from_dict


def known_fields(source: Source, viewer: Policy | None = None) -> dict[str, list[Segments]]:
    """By collection. A viewer with a row filter gets no fields, as they may be of other rows."""
    known: dict[str, list[Segments]] = {}
    for stored in source.profiles.order_by("collection"):
        rule = (viewer or Policy.allow_all()).rule(stored.collection)
        if rule is None:
            continue
        known[stored.collection] = []
        with suppress(UnreadableProfile):
            fields = (
                () if rule.clauses else profile_from_dict(json.loads(stored.profile_json)).fields
            )
            known[stored.collection] = [f.segments for f in fields if not rule.hides(f.segments)]
    return known


def grant_warnings(
    grants: Iterable[Grant], viewer: Policy | None = None
) -> Iterator[tuple[Grant, str]]:
    by_source = defaultdict(list)
    for grant in grants:
        by_source[grant.source].append(grant)
    for source, own in by_source.items():
        if known := known_fields(source, viewer):
            yield from ((grant, text) for grant in own for text in _warnings(grant, known))


def _warnings(grant: Grant, known: dict[str, list[Segments]]) -> Iterator[str]:
    matched = [name for name in known if fnmatchcase(name, grant.collection)]
    if not matched:
        message = _("“%s” matches no known collection.") % grant.collection
        yield message + did_you_mean(grant.collection, list(known))
    fields = {segments for name in matched for segments in known[name]}
    if not fields:
        return
    names = sorted(map(hidden_path, fields))
    for path in grant.hidden_paths:
        if not any(_same(hidden_keys(path), segments) for segments in fields):
            message = _("The hidden path “%s” matches no known field, so it may hide nothing.")
            yield message % path + did_you_mean(path, names)
    for path in dict.fromkeys(_filter_paths(grant.row_filter)):
        keys = split(path)
        depth = sum(not key.isdigit() for key in keys)
        if not any(len(field) >= depth and may_overlap(keys, field) for field in fields):
            message = _("The row filter names “%s”, which is no known field.")
            yield message % path + did_you_mean(path, names)


def _same(keys: Segments, field: Segments) -> bool:
    pairs = zip(keys, field, strict=False)
    return len(keys) == len(field) and all(a == b or ANY_KEY in (a, b) for a, b in pairs)


def _filter_paths(rows: Any, prefix: str = "") -> Iterator[str]:
    for key, value in rows.items() if isinstance(rows, dict) else ():
        if key in LOGICAL:
            for part in value:
                yield from _filter_paths(part, prefix)
        elif key == "$expr":
            yield from _expression_paths(value)
        elif not key.startswith("$"):
            yield prefix + key
            if isinstance(value, dict):
                yield from _filter_paths(value.get("$elemMatch"), f"{prefix}{key}.")


def _expression_paths(value: Any) -> Iterator[str]:
    if isinstance(value, str) and value.startswith("$") and not value.startswith("$$"):
        yield value[1:]
    elif isinstance(value, list) or (isinstance(value, dict) and "$literal" not in value):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _expression_paths(item)
