"""Google's Gemini models."""

import base64
from contextlib import aclosing
from typing import Any

from mango.integrations.adapter.events import Event
from mango.integrations.adapter.failures import Failure, reported
from mango.integrations.adapter.reply import Draft
from mango.integrations.adapter.request import ModelRequest, own_data
from mango.integrations.adapter.service import HttpLlmService


class GeminiLlmService(HttpLlmService):
    vendor = "Gemini"
    default_model = "gemini-flash-latest"
    key_variable = "GOOGLE_API_KEY"
