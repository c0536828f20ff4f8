"""Language models: the service interface, messages and tool definitions."""

from mango.llm.definitions import ToolDef, ToolParam
from mango.llm.messages import LLMResponse, Message, SystemPromptPart, ToolCall
from mango.llm.service import LLMService

__all__ = [
    "LLMResponse",
    "LLMService",
    "Message",
    "SystemPromptPart",
    "ToolCall",
    "ToolDef",
    "ToolParam",
]
