"""A turn as text for a terminal."""

import json
import re
from collections.abc import Mapping
from typing import IO, Any, cast

from django.core.management.base import OutputWrapper
from rich.console import Console
from rich.table import Table
from rich.text import Text

# Stored values and model output must not be able to move the cursor or retitle the window.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_WRAPPERS = {"$oid", "$date", "$uuid", "$numberLong", "$numberDecimal", "$numberDouble"}
_PIPED_WIDTH = 10_000


def plain(text: str) -> Text:
    return Text(_CONTROL.sub("�", text))


def cell(value: Any) -> str:
    while isinstance(value, dict) and len(value) == 1 and value.keys() <= _WRAPPERS:
        [value] = value.values()
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def result_table(result: Mapping[str, Any]) -> Table:
    table = Table()
    for column in result["columns"]:
        table.add_column(plain(column), overflow="fold")
    for row in result["rows"]:
        table.add_row(*(plain(cell(row.get(column, ""))) for column in result["columns"]))
    return table


def print_turn(turn: Mapping[str, Any], stream: OutputWrapper) -> None:
    console = Console(width=None if stream.isatty() else _PIPED_WIDTH, file=cast(IO[str], stream))
    with console.capture() as captured:
        console.print(plain(turn["answer"]))
        if result := turn["result"]:
            if result["rows"]:
                console.print(result_table(result))
            for warning in result["warnings"]:
                console.print(plain(f"Warning: {warning}"), style="yellow")
            console.print(plain(f"Query: {cell(result['query'])}"), style="dim")
        if turn["answered_by"] == "verified":
            console.print("Answered from a verified example.", style="green")
        if approval := turn["approval"]:
            for step in approval["steps"]:
                console.print(plain(f"  {step}"))
            console.print(f"Nothing has run. Turn {turn['turn_id']} is waiting for approval.")
    stream.write(captured.get())
