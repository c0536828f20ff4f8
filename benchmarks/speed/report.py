"""Figures as Markdown tables, a row at a time."""

import math
from collections.abc import Iterable


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.1f} ms"


def against(value: float, most: float, unit: str = "×") -> str:
    return f"≤ {most:g}{unit}: {'met' if value <= most else 'MISSED'}"


def p95(values: Iterable[float]) -> float:
    ordered = sorted(values)
    return ordered[math.ceil(0.95 * len(ordered)) - 1]
