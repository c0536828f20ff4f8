"""Whose private entries a turn may recall and save."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from mango.access.policy import Policy
from mango.memory.entries import Entry, TextMemoryEntry, TrainingEntry, digest

_IDENTIFYING = ("pk", "id", "user_id", "username", "email")


@dataclass(frozen=True)
class Asker:
    """Digests of a person and of their Policy. None is nobody in particular, and no limits."""

    author: str | None = None
    access: str | None = None

    @classmethod
    def of(cls, user: Any, policy: Policy) -> Self:
        author = None if user is None else digest(_identity(user))
        return cls(author, None if policy.unrestricted else policy.fingerprint)

    def may_recall(self, entry: Entry) -> bool:
        """Whether the entry is shared, or this asker's own. The Policy is checked apart."""
        if isinstance(entry, TrainingEntry):
            return True
        if isinstance(entry, TextMemoryEntry):
            if entry.retired or entry.verified:
                return not entry.retired
        elif entry.rejected:
            return False
        return entry.access == self.access and entry.author in (None, self.author)


def _identity(user: Any) -> str:
    for name in _IDENTIFYING:
        value = user.get(name) if isinstance(user, Mapping) else getattr(user, name, None)
        if value is not None:
            return f"{name}={value}"
    return repr(user)
