"""What a sample of a collection showed. Type names are those of MongoDB's `$type`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from mango.nosql_runner import CollectionInfo, IndexInfo

ANY_KEY = "*"


@dataclass(frozen=True, kw_only=True)
class Reference:
    """`same_type` is off when the keys match only after conversion, as text against ObjectId."""

    collection: str
    path: str = "_id"
    same_type: bool = True


@dataclass(frozen=True, kw_only=True)
class FieldProfile:
    """One path. Array levels add no segment, and `ANY_KEY` stands for a map's dynamic keys.

    `values`, `minimum` and `maximum` describe the scalars at the path, array elements included.
    """

    segments: tuple[str, ...]
    types: dict[str, int]
    element_types: dict[str, int] = field(default_factory=dict)
    frequency: float = 1.0
    values: tuple[tuple[Any, int], ...] = ()
    values_complete: bool = False
    minimum: Any = None
    maximum: Any = None
    has_non_finite: bool = False
    format: (
        Literal[
            "iso_date_text",
            "iso_date_text_with_offsets",
            "epoch_seconds",
            "epoch_millis",
            "object_id_text",
            "numeric_text",
            "long_text",
            "vector",
            "geojson",
            "map",
        ]
        | None
    ) = None
    reference: Reference | None = None
    recently_seen: bool = True

    @property
    def path(self) -> str:
        return ".".join(self.segments)


@dataclass(frozen=True, kw_only=True)
class CollectionProfile:
    """`exhaustive` says that the sample held every document at the time it was taken."""

    info: CollectionInfo
    fields: tuple[FieldProfile, ...] = ()
    indexes: tuple[IndexInfo, ...] = ()
    documents: int | None = None
    sampled: int = 0
    exhaustive: bool = False
    error: str | None = None

    @property
    def name(self) -> str:
        return self.info.name
