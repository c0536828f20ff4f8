"""Memory: verified examples, auto-saved queries and notes."""

from mango.memory.entries import MemoryEntry, TextMemoryEntry, TrainingEntry
from mango.memory.service import MemoryService

__all__ = ["MemoryEntry", "MemoryService", "TextMemoryEntry", "TrainingEntry"]
