"""Field paths, and how they relate to the hidden ones."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from mango.access.row_filter import PolicyError

Segments: TypeAlias = tuple[str, ...]


def split(path: str) -> Segments:
    return tuple(path.split("."))


def check_hidden(paths: Iterable[str]) -> tuple[str, ...]:
    """The paths as a tuple. One that MongoDB could not remove is an error, never ignored."""
    if isinstance(paths, str | dict) or not isinstance(paths, Iterable):
        raise PolicyError("Hidden fields must be a list of paths, such as [customer.email].")
    checked = tuple(paths)
    for path in checked:
        if not isinstance(path, str):
            raise PolicyError(f"The hidden field {path!r} must be text. Put it in quotes.")
        if any(mark in path for mark in ("*", "[]", "`", "\\", '"', "\0")):
            raise PolicyError(
                f"Cannot hide {path!r}: a path is plain field names joined by dots, and passes "
                "through arrays by itself. For keys that vary or hold a dot, hide their parent."
            )
        if any(not key or key != key.strip() or key.startswith("$") for key in split(path)):
            raise PolicyError(
                f"Cannot hide {path!r}: each name in a path must be non-empty, with no space "
                "around it and no leading $."
            )
    return tuple(dict.fromkeys(checked))


def within(path: Sequence[str], parent: Sequence[str]) -> bool:
    return tuple(path[: len(parent)]) == tuple(parent)


def outermost(paths: Iterable[str]) -> tuple[str, ...]:
    """The paths, sorted, without those that lie inside another."""
    unique = set(paths)
    return tuple(
        path for path in sorted(unique) if not any(path.startswith(f"{p}.") for p in unique)
    )


def common(first: Sequence[str], second: Sequence[str]) -> tuple[str, ...]:
    """What both lists hide: `customer` and `customer.email` have `customer.email` in common."""
    return outermost(
        path
        for these, those in ((first, second), (second, first))
        for path in these
        if any(within(split(path), split(other)) for other in those)
    )


def may_overlap(path: Sequence[str], other: Sequence[str]) -> bool:
    """Whether a query's `path` may read `other`, a part of it or something that holds it.

    In a query a number is a key or an array position, so `items.0.cost` reads `items.cost`.
    """
    if not path or not other:
        return True
    if path[0] == other[0] and may_overlap(path[1:], other[1:]):
        return True
    return path[0].isdigit() and may_overlap(path[1:], other)
