"""The chat socket at /ws/chat."""
