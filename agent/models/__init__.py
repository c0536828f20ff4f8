from agent.models.conversations import Conversation, Turn, TurnEvent
from agent.models.jobs import Job, Worker
from agent.models.sources import HiddenField, Source, StoredProfile

__all__ = [
    "Conversation",
    "HiddenField",
    "Job",
    "Source",
    "StoredProfile",
    "Turn",
    "TurnEvent",
    "Worker",
]
