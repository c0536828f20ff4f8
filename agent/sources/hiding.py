"""The fields that a source hides from everyone, and which names start out among them."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterable, Set
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeAlias

from agent.models import HiddenField, Source
from mango.access.policy import Policy, hidden_path
from mango.core.words import split_identifier
from mango.schema.model import ANY_KEY, CollectionProfile, FieldProfile

# A collection's glob and a path, as a HiddenField spells them.
Spelling: TypeAlias = tuple[str, str]

_FORMS = (
    "hash|hashed|hashes|digest|salt|history|encrypted|enc|plain|plaintext|value|pem|b64|hex|old|new"
)
_SECRET = re.compile(
    rf"""(?x)
    (?: pass\ ?(?:word|wd|phrase|code)s?
      | (?:^|\ )(?:pwd|pw|pass(?=\ ?(?:{_FORMS}))|jwt|otp|cvv|cvc)
      | secrets? | token | (?:api|access|auth|refresh|session|bearer|reset)\ ?tokens
      | (?:api|secret|private|priv|access|signing|encryption|auth|session|master|ssh)\ ?keys?
      | (?:recovery|backup)\ ?codes? | (?:totp|otp|mfa)\ ?seed | (?:pin|key)\ ?(?:hash|digest)
      | connection\ ?string )
    (?: \ ?(?:{_FORMS}|v?\d+) )* $"""
)


@lru_cache(maxsize=20_000)
def looks_secret(key: str) -> bool:
    """By its ending, so that `password_hash` is a secret and `password_changed_at` is not.

    Stricter than the profiler's test for keeping sample values, since a hidden field is lost to
    every question.
    """
    words = split_identifier(key[:200])
    return words[:1] not in (["has"], ["is"]) and _SECRET.search(" ".join(words)) is not None


@dataclass(frozen=True)
class Secret:
    collection: str
    segments: tuple[str, ...]

    @property
    def spelling(self) -> Spelling:
        return glob.escape(self.collection), hidden_path(self.segments)


def secrets_in(profile: CollectionProfile, shown: Set[Spelling]) -> set[Secret]:
    """The secret-looking fields, other than those that an administrator has chosen to show."""
    paths = {field.segments for field in profile.fields}
    paths |= {(*field.segments, key) for field in profile.fields for key in field.keys}
    found = (Secret(profile.name, path) for path in paths if looks_secret(path[-1]))
    return {secret for secret in found if secret.spelling not in shown}


def without_secret_values(profile: CollectionProfile, shown: Set[Spelling]) -> CollectionProfile:
    secrets = secrets_in(profile, shown)
    if not secrets:
        return profile
    fields = (
        replace(field, values=(), values_complete=False, minimum=None, maximum=None, keys=())
        if any(_may_hold(field, secret) for secret in secrets)
        else field
        for field in profile.fields
    )
    return replace(profile, fields=tuple(fields))


def _may_hold(field: FieldProfile, secret: Secret) -> bool:
    """A map's values are pooled under `ANY_KEY`, a secret key's among them."""
    steps = zip(field.segments, secret.segments, strict=False)
    deep_enough = len(field.segments) >= len(secret.segments)
    return deep_enough and all(ours in (theirs, ANY_KEY) for ours, theirs in steps)


def shown_fields(source_id: int) -> frozenset[Spelling]:
    shown = HiddenField.objects.filter(source=source_id, hidden=False)
    return frozenset(shown.values_list("collection", "path"))


def hide_secrets(source_id: int, secrets: Iterable[Secret]) -> None:
    for collection, path in sorted(secret.spelling for secret in secrets):
        HiddenField.objects.get_or_create(
            source_id=source_id, collection=collection, path=path, defaults={"automatic": True}
        )


def hiding(spellings: Iterable[Spelling], *, private: bool = False) -> Policy:
    paths: dict[str, list[str]] = defaultdict(list)
    for collection, path in sorted(spellings):
        paths[collection].append(path)
    return Policy.hiding(paths, private=private)


def source_policy(source: Source) -> Policy:
    hidden = source.hidden_fields.filter(hidden=True).values_list("collection", "path")
    return hiding(hidden, private=source.private_mode)
