"""The language model that the environment configures."""

import os
from functools import lru_cache

from mango.core.errors import MangoError
from mango.integrations.providers import llm_from_environment
from mango.llm import LLMService

PREFIXES = ("MANGO_", "ANTHROPIC_", "OPENAI_", "GOOGLE_", "GEMINI_", "OLLAMA_")


def configured_model() -> LLMService | None:
    """One service for each configuration, since it holds the connection pool."""
    return _build(
        frozenset((key, os.environ[key]) for key in os.environ if key.startswith(PREFIXES))
    )


def has_model() -> bool:
    try:
        return configured_model() is not None
    except MangoError:
        return False


@lru_cache(maxsize=1)
def _build(variables: frozenset[tuple[str, str]]) -> LLMService | None:
    return llm_from_environment(dict(variables))
