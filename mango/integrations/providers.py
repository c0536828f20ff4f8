"""Choosing the language model from environment variables."""

import math
from collections.abc import Mapping
from typing import Any

from mango.core.errors import ModelError
from mango.integrations.adapter.service import HttpLlmService, missing_key
from mango.integrations.anthropic import AnthropicLlmService
from mango.integrations.google import GeminiLlmService
from mango.integrations.ollama import OllamaLlmService
from mango.integrations.openai import OpenAILlmService
from mango.llm import LLMService

PROVIDERS: dict[str, type[HttpLlmService]] = {
    "anthropic": AnthropicLlmService,
    "openai": OpenAILlmService,
    "gemini": GeminiLlmService,
    "ollama": OllamaLlmService,
}


def llm_from_environment(environ: Mapping[str, str]) -> LLMService | None:
    """None means no model. A bad value raises `ModelError`. No SDK is imported yet."""
    settings = {name: value.strip() for name, value in environ.items() if value.strip()}
    name = _provider_name(settings)
    if name == "none":
        return None
    provider = PROVIDERS[name]
    api_key = settings.get("MANGO_API_KEY") or settings.get(provider.key_variable, "")
    base_url = settings.get("MANGO_BASE_URL")
    if not api_key and not base_url and provider is not OllamaLlmService:
        raise missing_key(provider.vendor, provider.key_variable)
    options: dict[str, Any] = {"timeout": _positive(settings, "MANGO_MODEL_TIMEOUT", "seconds")}
    if provider is OpenAILlmService:
        options["api"] = _choice(settings, "MANGO_OPENAI_API", ["responses", "chat"])
    if provider is OllamaLlmService:
        options["max_context"] = int(_positive(settings, "MANGO_MODEL_CONTEXT", "tokens") or 0)
    return provider(settings.get("MANGO_MODEL"), api_key, base_url, **options)


def _provider_name(settings: Mapping[str, str]) -> str:
    if name := _choice(settings, "MANGO_PROVIDER", [*PROVIDERS, "none"]):
        return name
    by_key = ("anthropic", "openai", "gemini")
    return next((name for name in by_key if PROVIDERS[name].key_variable in settings), "none")


def _choice(settings: Mapping[str, str], variable: str, choices: list[str]) -> str | None:
    value = settings.get(variable, "").lower()
    if value and value not in choices:
        # The value is not repeated, in case it is a key on the wrong line.
        raise _bad_value(f"{variable} must be one of: {', '.join(choices)}.")
    return value or None


def _positive(settings: Mapping[str, str], variable: str, unit: str) -> float | None:
    if variable not in settings:
        return None
    try:
        number = float(settings[variable])
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise _bad_value(f"{variable} must be a number of {unit}, greater than zero.")
    return number


def _bad_value(message: str) -> ModelError:
    return ModelError(message, code="model_not_configured")
