"""Tools with which a person changes memory from the conversation."""

from collections.abc import Callable
from typing import Any

from mango.llm import ToolDef, ToolParam
from mango.memory import MemoryService
from mango.tools.base import Tool, ToolResult
from mango.tools.database_tool import text_arguments
from mango.tools.scope import current_scope

DELETE_LAST_MEMORY_ENTRY = "delete_last_memory_entry"


class SaveTextMemoryTool(Tool):
    gives_facts = False
    definition = ToolDef(
        "save_text_memory",
        "Save a note, only when the person asks you to remember something.",
        [ToolParam("content", "string", "One fact or definition, worded to stand alone")],
    )

    def __init__(self, memory: MemoryService) -> None:
        self._memory = memory

    async def execute(self, /, **kwargs: Any) -> ToolResult:
        content = text_arguments(self.definition, kwargs)["content"]
        await self._memory.save_text(content)
        return ToolResult(True, "The note is saved.")


class DeleteLastMemoryEntryTool(Tool):
    """`get_last_id` is asked only outside a turn: within one, the conversation knows its own."""

    gives_facts = False
    definition = ToolDef(
        DELETE_LAST_MEMORY_ENTRY,
        "Forget the query saved for your previous answer, when the person says it was wrong.",
    )

    def __init__(
        self, memory: MemoryService, get_last_id: Callable[[], str | None] | None = None
    ) -> None:
        self._memory = memory
        self._get_last_id = get_last_id

    async def execute(self, /, **kwargs: Any) -> ToolResult:
        scope = current_scope()
        if scope is not None:
            entry_id = scope.last_saved_id
        else:
            entry_id = self._get_last_id() if self._get_last_id else None
        if entry_id is None:
            return ToolResult(False, error="This conversation has no saved query to delete.")
        await self._memory.delete(entry_id)
        return ToolResult(True, {"deleted": entry_id})
