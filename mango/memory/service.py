"""The interface that every memory sits behind."""

from abc import ABC, abstractmethod

from mango.memory.entries import MemoryEntry, TextMemoryEntry, TrainingEntry


class MemoryService(ABC):
    """A subclass need only define `store`, `retrieve` and `save_text`."""

    @abstractmethod
    async def store(self, entry: MemoryEntry) -> str | None:
        """Keep an auto-saved query. Return an id if it is kept under another than its own."""

    @abstractmethod
    async def retrieve(self, question: str, top_k: int = 3) -> list[MemoryEntry]: ...

    @abstractmethod
    async def save_text(self, content: str) -> str | None: ...

    async def delete(self, id: str) -> None:
        raise NotImplementedError(f"{type(self).__name__} cannot delete. Define delete(id).")

    async def search_text(self, query: str, top_k: int = 3) -> list[TextMemoryEntry]:
        return []

    async def get_training_entries(self, question: str, top_k: int = 3) -> list[TrainingEntry]:
        return []
