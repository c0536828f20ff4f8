"""Values worked out from a profile, kept for as long as the profile lives."""

import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from mango.schema.model import CollectionProfile

T = TypeVar("T")

VARIANTS_PER_PROFILE = 16


class ProfileMemo(Generic[T]):
    """Profiles are told apart by identity. A value must not refer to its own profile."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[int, dict[Hashable, T]] = {}

    def get(self, profile: CollectionProfile, variant: Hashable, build: Callable[[], T]) -> T:
        with self._lock:
            kept = self._kept.get(id(profile))
            if kept is None:
                kept = self._kept[id(profile)] = {}
                weakref.finalize(profile, self._kept.pop, id(profile), None)
            if variant in kept:
                return kept[variant]
        value = build()
        with self._lock:
            if len(kept) >= VARIANTS_PER_PROFILE:
                del kept[next(iter(kept))]
            return kept.setdefault(variant, value)
