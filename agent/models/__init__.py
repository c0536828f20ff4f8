from agent.models.conversations import Conversation, Turn, TurnEvent
from agent.models.sources import HiddenField, Source, StoredProfile

__all__ = ["Conversation", "HiddenField", "Source", "StoredProfile", "Turn", "TurnEvent"]
