"""The one check of whether a Policy may see an entry.

An entry is withheld if it names a collection or a field that the Policy hides, or quotes a value
that is stored only where the Policy cannot read. In doubt, it is withheld.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Sequence
from typing import TypeVar
from weakref import WeakKeyDictionary

from mango.access.gateway import Gateway
from mango.access.policy import Policy
from mango.core import ejson
from mango.core.errors import AccessDenied, QueryError
from mango.core.words import split_identifier
from mango.memory.entries import Entry, TextMemoryEntry, TrainingEntry, digest
from mango.memory.secret_names import Names
from mango.memory.secret_values import Values
from mango.mql.guard import referenced_collections
from mango.mql.parse import parse_query
from mango.nosql_runner import NoSQLRunner
from mango.schema.annotations import Annotation, Annotations
from mango.schema.cache import ProfileCache
from mango.schema.view import SchemaView

VERDICT_SECONDS = 120.0
REMEMBERED_VERDICTS = 50_000

E = TypeVar("E", bound=Entry)

_lock = threading.Lock()
_verdicts: WeakKeyDictionary[ProfileCache, OrderedDict[str, tuple[float, bool]]]
_verdicts = WeakKeyDictionary()


class Sight:
    """What the Policy of `gateway` may see. For an unrestricted one, it reads nothing.

    A query is judged by the gateway alone. Prose can be searched for hidden names and values only
    given the whole database, `db` and `profiles`; without them, notes are withheld.
    """

    def __init__(
        self,
        gateway: Gateway,
        *,
        db: NoSQLRunner | None = None,
        profiles: ProfileCache | None = None,
    ) -> None:
        self._gateway = gateway
        self._profiles = profiles
        self._whole = None
        if db is not None and profiles is not None:
            self._whole = SchemaView(db, Policy.allow_all(), profiles)
        self._names = Names(gateway.schema, self._whole)
        self._values = Values(gateway, self._whole)

    async def allows(self, entry: Entry) -> bool:
        policy = self._gateway.policy
        if policy.unrestricted:
            return True
        if self._profiles is None:
            return await self._judge(entry)
        said = [entry.collection, entry.field] if isinstance(entry, TextMemoryEntry) else []
        key = digest(policy.fingerprint, _prose(entry), _query_text(entry), *said)
        with _lock:
            known = _verdicts.setdefault(self._profiles, OrderedDict())
            expires, verdict = known.get(key, (0.0, False))
        if expires < time.monotonic():
            verdict = await self._judge(entry)
            with _lock:
                known[key] = (time.monotonic() + VERDICT_SECONDS, verdict)
                while len(known) > REMEMBERED_VERDICTS:
                    known.popitem(last=False)
        return verdict

    async def verdicts(self, entries: Sequence[Entry]) -> list[bool]:
        return [await self.allows(entry) for entry in entries]

    async def first(self, entries: Sequence[E], count: int) -> list[E]:
        allowed: list[E] = []
        for entry in entries:
            if len(allowed) < count and await self.allows(entry):
                allowed.append(entry)
        return allowed

    async def descriptions(self, written: Annotations) -> Annotations:
        """Those that may be shown, each judged as the note that it amounts to."""
        return Annotations([one for one in written.entries if await self.allows(_as_note(one))])

    async def _judge(self, entry: Entry) -> bool:
        try:
            if isinstance(entry, TextMemoryEntry):
                if self._whole is None or not self._may_see_tie(entry):
                    return False
                about = None
            elif not entry.tool_args:
                about = None
            else:
                query = parse_query(entry.tool_args, self._gateway.clock)
                about = referenced_collections(query)
                if not all(map(self._gateway.policy.rule, about)):
                    return False
                if await self._names.hidden_in_query(entry.tool_args, about):
                    return False
                if await self._values.hidden_in_query(query, about):
                    return False
            prose = _prose(entry)
            return not (
                await self._names.hidden_in_prose(prose, about)
                or await self._values.hidden_in_prose(prose, about)
            )
        except (QueryError, AccessDenied):
            return False

    def _may_see_tie(self, note: TextMemoryEntry) -> bool:
        if not note.collection:
            return True
        rule = self._gateway.policy.rule(note.collection)
        return rule is not None and not (note.field and rule.hides(note.field))


async def may_see(entry: Entry, gateway: Gateway) -> bool:
    return await Sight(gateway).allows(entry)


def hidden_names(policy: Policy) -> set[str]:
    """Words of which an entry must contain one, to name a field that the Policy's masks hide."""
    paths = [path for mask in policy.masks for path in mask.hide]
    return {max(parts, key=len) for path in paths if (parts := split_identifier(_leaf(path)))}


def _as_note(written: Annotation) -> TextMemoryEntry:
    return TextMemoryEntry(
        "",
        written.description,
        terms=written.synonyms,
        collection=written.collection,
        field=written.path,
    )


def _leaf(path: str) -> str:
    return next((key for key in reversed(path.split(".")) if key != "*"), "")


def _prose(entry: Entry) -> str:
    if isinstance(entry, TextMemoryEntry):
        return "\n".join([entry.text, *entry.terms, entry.field])
    phrasings = entry.phrasings if isinstance(entry, TrainingEntry) else ()
    return "\n".join([entry.question, *phrasings])


def _query_text(entry: Entry) -> str:
    return "" if isinstance(entry, TextMemoryEntry) else ejson.dumps(entry.tool_args)
