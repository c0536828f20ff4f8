"""Choosing the model from the environment."""

import subprocess
import sys

import pytest

from mango.core.errors import ModelError
from mango.integrations.anthropic import AnthropicLlmService
from mango.integrations.google import GeminiLlmService
from mango.integrations.ollama import OllamaLlmService
from mango.integrations.openai import OpenAILlmService
from mango.integrations.providers import llm_from_environment
from mango.llm import Message

OLLAMA = {"MANGO_PROVIDER": "ollama"}
QUESTION = [Message("user", "Which bikes are out?")]


@pytest.mark.parametrize(
    ("environ", "kind"),
    [
        ({}, type(None)),
        ({"OPENAI_API_KEY": " ", "MANGO_PROVIDER": ""}, type(None)),
        ({"MANGO_PROVIDER": "none", "OPENAI_API_KEY": "k"}, type(None)),
        ({"ANTHROPIC_API_KEY": "k", "OPENAI_API_KEY": "k"}, AnthropicLlmService),
        ({"OPENAI_API_KEY": "k", "GOOGLE_API_KEY": "k"}, OpenAILlmService),
        ({"GOOGLE_API_KEY": "k"}, GeminiLlmService),
        (
            {"MANGO_PROVIDER": " Gemini", "MANGO_API_KEY": "k", "OPENAI_API_KEY": "k"},
            GeminiLlmService,
        ),
        (OLLAMA, OllamaLlmService),
    ],
)
def test_the_provider_is_named_or_follows_from_a_key(environ, kind):
    assert type(llm_from_environment(environ)) is kind


@pytest.mark.parametrize(
    ("base_url", "api"),
    [("", "responses"), ("https://api.openai.com/v1", "responses"), ("http://vllm.test", "chat")],
)
def test_openai_speaks_chat_completions_to_other_servers(base_url, api):
    assert llm_from_environment({"OPENAI_API_KEY": "k", "MANGO_BASE_URL": base_url}).api == api


@pytest.mark.parametrize(
    ("environ", "named"),
    [
        ({"MANGO_PROVIDER": "secret"}, "anthropic, openai, gemini, ollama, none"),
        ({"MANGO_PROVIDER": "anthropic"}, "ANTHROPIC_API_KEY"),
        ({"OPENAI_API_KEY": "k", "MANGO_OPENAI_API": "secret"}, "MANGO_OPENAI_API"),
        (OLLAMA | {"MANGO_BASE_URL": "secret:11434"}, "MANGO_BASE_URL"),
        (OLLAMA | {"MANGO_BASE_URL": "http://secret:port"}, "MANGO_BASE_URL"),
        (OLLAMA | {"MANGO_MODEL_TIMEOUT": "secret"}, "MANGO_MODEL_TIMEOUT"),
        (OLLAMA | {"MANGO_MODEL_TIMEOUT": "0"}, "MANGO_MODEL_TIMEOUT"),
        (OLLAMA | {"MANGO_MODEL_CONTEXT": "inf"}, "MANGO_MODEL_CONTEXT"),
    ],
)
def test_a_bad_value_names_its_variable_but_is_not_repeated(environ, named):
    with pytest.raises(ModelError, match=named) as raised:
        llm_from_environment(environ)

    assert raised.value.code == "model_not_configured"
    assert "secret" not in raised.value.message


@pytest.mark.parametrize(
    ("keys", "sent"),
    [
        ({"MANGO_API_KEY": "ours\n", "OPENAI_API_KEY": "theirs"}, "ours"),
        ({"MANGO_API_KEY": "", "OPENAI_API_KEY": "theirs"}, "theirs"),
        ({"MANGO_API_KEY": ""}, "unset"),
    ],
)
def test_mangos_key_comes_first_and_an_own_server_needs_none(model, keys, sent):
    model.play("Fine.")

    llm_from_environment(model.environ | keys).chat(QUESTION, [])

    assert model.requests[0].headers["authorization"] == f"Bearer {sent}"


def test_a_key_that_no_header_can_hold_is_a_bad_key(model):
    service = OpenAILlmService(api_key="pasted…key", base_url=model.url)

    with pytest.raises(ModelError, match="MANGO_API_KEY"):
        service.chat(QUESTION, [])

    assert model.requests == []


def test_choosing_a_model_imports_no_sdk():
    script = (
        "import sys; from mango.integrations.providers import llm_from_environment as choose;"
        "choose({'ANTHROPIC_API_KEY': 'k'});"
        "print({'anthropic', 'openai', 'google.genai', 'httpx2'} & set(sys.modules))"
    )

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
