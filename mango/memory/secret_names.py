"""Finds the names of hidden collections and fields, in queries and in prose."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from mango.core.words import fold, singular, split_identifier
from mango.memory.relative import plain_args
from mango.schema.model import ANY_KEY, CollectionProfile
from mango.schema.view import SchemaView

Path: TypeAlias = tuple[str, ...]

_NAME = re.compile(r"\w+(?:\.\w+)*")
_NAMING_KEYS = {"localField", "foreignField", "connectFromField", "connectToField", "field", "key"}
_NAMING_KEYS |= {"distinct_field", "projection", "sort", "$unset", "$getField", "k"}


@dataclass(frozen=True)
class _Known:
    """Folded names. `closed` holds the collections that may not be read, with their fields."""

    visible: dict[str, set[Path]]
    hidden: dict[str, set[Path]]
    closed: dict[str, set[Path]]
    visible_keys: set[str]
    visible_words: set[str]


class Names:
    def __init__(self, view: SchemaView, whole: SchemaView | None) -> None:
        self._view = view
        self._whole = whole
        self._known: _Known | None = None

    async def hidden_in_query(self, args: dict[str, Any], about: Collection[str]) -> bool:
        rules = [rule for name in about if (rule := self._view.policy.rule(name))]
        hidden = {_folded(keys) for rule in rules for keys in rule.hidden_keys}
        named = {_folded(name.split(".")) for name in names_in_query(args)}
        keys = {key for name in named for key in name}
        suspects = [path for path in hidden if not path or path[-1] in keys]
        if not suspects:
            return False
        visible = _paths([await self._view.profile(name) for name in about])
        for path in suspects:
            for name in (name for name in named if not path or path[-1] in name):
                # A visible field may end in the same key, as items.name beside customer.name.
                if name not in visible or (len(name) == 1 and keys.issuperset(path)):
                    return True
        return False

    async def hidden_in_prose(self, text: str, about: Collection[str] | None) -> bool:
        """`about` names the collections that the text is known to speak of."""
        known = await self._load()
        names = {_folded(name.split(".")) for name in _NAME.findall(text)}
        keys = {key for name in names for key in name}
        said = f" {' '.join(map(singular, split_identifier(text)))} "
        for collection, paths in known.closed.items():
            if _names_collection(collection, text, names, known):
                return True
            if any(_is_coined(key) for key in keys & _keys(paths) - known.visible_keys):
                return True
        for collection, paths in known.hidden.items():
            for path in filter(None, paths):
                qualified = path if len(path) > 1 else (*_folded([collection]), *path)
                if any(_holds(name, qualified) for name in names):
                    return True
                if _as_words(path[-1]) not in said and path[-1] not in keys:
                    continue
                beside = known.visible if about is None else about
                if not any(path[-1] in _keys(known.visible.get(name, ())) for name in beside):
                    return True
        return False

    async def _load(self) -> _Known:
        if self._known is None:
            source, policy = self._whole or self._view, self._view.policy
            names = [info.name for info in await source.collections(recent=True)]
            profiles = {profile.name: profile for profile in await source.profiles()}
            visible: dict[str, set[Path]] = {}
            hidden: dict[str, set[Path]] = {}
            closed: dict[str, set[Path]] = {}
            spelled: list[str] = []
            for name in names:
                fields = profiles[name].fields if name in profiles else ()
                if (rule := policy.rule(name)) is None:
                    closed[name] = {_folded(field.segments) for field in fields}
                    continue
                below = {f.segments for f in fields if rule.hides(f.segments)}
                visible[name] = {_folded(f.segments) for f in fields if f.segments not in below}
                spelled += [name, *(f.path for f in fields if f.segments not in below)]
                hidden[name] = {_folded(keys) for keys in rule.hidden_keys}
                hidden[name] |= {_folded(keys) for keys in below if _is_coined(keys[-1])}
            keys = {key for paths in visible.values() for key in _keys(paths)}
            words = {singular(word) for name in spelled for word in split_identifier(name)}
            self._known = _Known(visible, hidden, closed, keys, words)
        return self._known


def _names_collection(collection: str, text: str, names: set[Path], known: _Known) -> bool:
    name = fold(collection)
    if name not in fold(text):
        return False
    if any(len(path) > 1 and path[0] == name for path in names) and name not in known.visible_keys:
        return True
    # "customers" gives nothing away to someone who can see the field customer_id.
    is_plain_word = name.isalpha() and singular(name) in known.visible_words
    return not is_plain_word and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", fold(text)))


def names_in_query(args: dict[str, Any]) -> set[str]:
    """Whatever may be a field's path, however the query uses it."""
    return set(_names_in(plain_args(args)))


def _names_in(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for inner, item in value.items():
            if not inner.startswith("$") and key:
                yield inner
            yield from _names_in(item, inner)
    elif isinstance(value, list):
        for item in value:
            yield from _names_in(item, key)
    elif isinstance(value, str) and (value.startswith("$") or key in _NAMING_KEYS):
        yield value.lstrip("$")


def _folded(keys: Iterable[str]) -> Path:
    """`unitCost` and `unit_cost` are the same here."""
    named = (key for key in keys if key != ANY_KEY and not key.isdigit())
    return tuple("_".join(split_identifier(key)) or key for key in named)


def _paths(profiles: Sequence[CollectionProfile]) -> set[Path]:
    return {_folded(field.segments) for profile in profiles for field in profile.fields}


def _keys(paths: Iterable[Path]) -> set[str]:
    return {key for path in paths for key in path}


def _holds(name: Path, part: Path) -> bool:
    return any(name[start : start + len(part)] == part for start in range(len(name)))


def _as_words(key: str) -> str:
    return f" {' '.join(map(singular, split_identifier(key)))} "


def _is_coined(key: str) -> bool:
    """A name such as `base_salary`, which is not also an everyday word."""
    return len(split_identifier(key)) > 1
