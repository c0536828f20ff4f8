"""Reads simple questions about one collection, from its profile and a small grammar."""

from mango.instant.reader.choice import read_question
from mango.instant.reader.suggestions import suggest_questions

__all__ = ["read_question", "suggest_questions"]
