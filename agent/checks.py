"""Refuses to start a site whose plug-ins are missing, above all those that guard access."""

from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.core.checks import CheckMessage, Error, register
from django.utils.module_loading import import_string

REQUIRED = ("MANGO_ACCESS_PROVIDER", "MANGO_ACCESS_MIDDLEWARE")
OPTIONAL = ("MANGO_MEMORY_PROVIDER", "MANGO_LOCAL_URI")
LISTS = ("MANGO_TOOLS", "MANGO_MIDDLEWARE")


def _dotted_names() -> Iterator[tuple[str, str]]:
    for setting in (*REQUIRED, *OPTIONAL):
        if name := getattr(settings, setting, None):
            yield setting, name
    for setting in LISTS:
        for name in getattr(settings, setting, ()):
            yield setting, name


@register("mango")
def check_plugins(**kwargs: Any) -> list[CheckMessage]:
    problems: list[CheckMessage] = [
        Error(
            f"{setting} is not set, so nothing would decide who may see what.",
            hint="Set it to the dotted name of the class in the accounts app.",
            id="agent.E001",
        )
        for setting in REQUIRED
        if not getattr(settings, setting, None)
    ]
    for setting, name in _dotted_names():
        try:
            import_string(name)
        except ImportError as error:
            problems.append(
                Error(
                    f"{setting} names {name!r}, which cannot be imported: {error}",
                    hint="Correct the dotted name, or put its module on the Python path.",
                    id="agent.E002",
                )
            )
    return problems
