"""Figures about questions and memory, within the access of the person who asks for them."""
