"""Reads a memory file, however it was saved: JSON Lines, a JSON export or CSV."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn, TypeAlias

from mango.core.errors import QueryError
from mango.core.words import split_identifier
from mango.memory.entries import Entry
from mango.memory.records import InvalidEntries, Problem, exported_records, from_record
from mango.mql.shell import read_text

Placed: TypeAlias = tuple[str, Entry | Problem]

HEADER_WITHIN = 20
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_COLUMNS = {
    **dict.fromkeys(("note", "notes", "definition", "meaning", "description"), "text"),
    **dict.fromkeys(("query", "args", "arguments"), "tool_args"),
    **dict.fromkeys(("term", "word"), "terms"),
    "tool": "tool_name",
}
_ANSWERS = {"true": True, "yes": True, "y": True, "1": True}
_ANSWERS |= {"false": False, "no": False, "n": False, "0": False}


def read_entries(data: bytes) -> list[Placed]:
    """Each entry, or what is wrong with it, with its place in the file.

    Raises `InvalidEntries` if the file as a whole cannot be read.
    """
    text = _text(data)
    if text.lstrip()[0] not in "[{" and (table := _table(text)) is not None:
        return _checked(table)
    if not re.search(r"(?m)^\s*[\[{]", text):
        _refuse(
            "It is not JSON Lines, an export, or CSV with a header row that has the columns "
            "question and tool_args, or text, or term and definition."
        )
    return _checked(_json(text))


def json_records(data: bytes) -> Iterator[tuple[str, Any]]:
    """The place and the value, or else the `Problem`, of each record in JSON Lines or a list."""
    return _json(_text(data))


def _text(data: bytes) -> str:
    text = re.sub("\r\n?", "\n", _decode(data)).replace("\ufeff", "").rstrip("\x1a")
    if not text.strip():
        _refuse("It is empty.")
    return text


def _checked(records: Iterable[tuple[str, Any]]) -> list[Placed]:
    placed: list[Placed] = []
    for place, record in records:
        try:
            if isinstance(record, dict):
                record = {key.strip().lower(): value for key, value in record.items()}
            placed.append((place, record if isinstance(record, Problem) else from_record(record)))
        except (ValueError, RecursionError) as error:
            placed.append((place, Problem(place, str(error))))
    return placed


def _refuse(message: str, place: str = "the file") -> NoReturn:
    raise InvalidEntries([Problem(place, message)])


def _decode(data: bytes) -> str:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        _refuse("It is a workbook or an archive. Save the sheet as CSV, and load that.")
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    if encoding is None and b"\0" in data[:4]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        if encoding is not None:
            return data.decode(encoding)
        # By line, as a file that was added to on Windows may hold both encodings.
        return "".join(map(_decode_line, data.splitlines(keepends=True)))
    except UnicodeDecodeError:
        _refuse("It is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")


def _decode_line(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.removeprefix(codecs.BOM_UTF8).decode("cp1252")


def _json(text: str) -> Iterator[tuple[str, Any]]:
    try:
        whole = json.loads(text)
    except (ValueError, RecursionError) as error:
        spread = re.match(r'\s*(?:[\[{][ \t]*\n|\[\s*\{|\{[^\n]*"entries"\s*:\s*\[)', text)
        if spread and isinstance(error, json.JSONDecodeError):
            _refuse(_not_json(error), f"line {error.lineno}")
    else:
        is_export = isinstance(whole, dict) and "entries" in whole
        if is_export or isinstance(whole, list):
            records = exported_records(whole) if is_export else whole
            yield from ((f"entry {number}", record) for number, record in enumerate(records, 1))
        else:
            yield f"line {text[: -len(text.lstrip())].count(chr(10)) + 1}", whole
        return
    for number, line in enumerate(text.split("\n"), 1):
        place = f"line {number}"
        try:
            if line.strip():
                yield place, json.loads(line.strip().removesuffix(","))
        except (ValueError, RecursionError) as error:
            yield place, Problem(place, _not_json(error))


def _not_json(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"This is not valid JSON, at column {error.colno}: {error.msg}."
    return "This JSON is nested too deeply, or holds too long a number."


def _table(text: str) -> Iterator[tuple[str, Any]] | None:
    """None unless one of the first lines is a header. What comes before it is a title."""
    lines = text.split("\n")
    filled = [number for number, line in enumerate(lines) if line.strip(" ,;\t")]
    headers = [
        (len(set(columns) - {""}), -number, delimiter, columns)
        for number in filled[:HEADER_WITHIN]
        for delimiter in ",;\t|"
        if (columns := _header(lines[number], delimiter))
    ]
    if not headers:
        return None
    _, above, delimiter, columns = max(headers, key=lambda header: header[:2])
    named = [column for column in columns if column]
    if twice := sorted({column for column in named if named.count(column) > 1}):
        _refuse(f"Two columns give the {twice[0]}. Rename or remove one.", f"line {1 - above}")
    return _rows("\n".join(lines[1 - above :]), 1 - above, delimiter, columns)


def _header(line: str, delimiter: str) -> list[str] | None:
    return _columns(next(csv.reader([line[:2000]], delimiter=delimiter, skipinitialspace=True)))


def _columns(cells: list[str]) -> list[str] | None:
    """What each cell names, if together they are a header."""
    names = ["_".join(split_identifier(cell)) for cell in cells]
    columns = list(names)
    for alias, column in _COLUMNS.items():
        if column not in columns and alias in columns:
            columns[columns.index(alias)] = column
    if "definition" in names and "text" not in names:
        columns = [
            "text" if name == "definition" else name if column == "text" else column
            for name, column in zip(names, columns, strict=True)
        ]
    return columns if "text" in columns or {"question", "tool_args"} <= set(columns) else None


def _rows(body: str, above: int, delimiter: str, columns: list[str]) -> Iterator[tuple[str, Any]]:
    reader = csv.reader(io.StringIO(body), delimiter=delimiter, skipinitialspace=True, strict=True)
    width = max(place for place, column in enumerate(columns, 1) if column)
    while True:
        place = f"line {above + reader.line_num + 1}"
        try:
            if (cells := next(reader, None)) is None:
                return
            if any(cell.strip() for cell in cells[max(width, len(columns)) :]):
                raise ValueError(
                    f"It has more cells than the header. Put quotes round text with {delimiter!r}."
                )
            row = {k: cell.strip() for k, cell in zip(columns, cells, strict=False) if cell.strip()}
            if row and _columns(cells) != columns:
                yield place, _record(row, columns)
        except csv.Error:
            yield place, Problem(place, 'A quote is unclosed, or not doubled ("") inside its cell.')
        except (ValueError, QueryError) as error:
            yield place, Problem(place, str(error))


def _record(row: dict[str, str], columns: list[str]) -> dict[str, Any]:
    record: dict[str, Any] = dict(row)
    if "question" not in columns:
        record.setdefault("type", "text")
    for name in ("tool_args", "slots"):
        if name in row:
            record[name] = read_text(row[name], f"'{name}'")
    for name in ("terms", "phrasings"):
        if name in row:
            record[name] = re.split(r"[\n|;]" if name == "terms" else r"[\n|]", row[name])
    if "verified" in row:
        record["verified"] = _ANSWERS.get(row["verified"].lower(), row["verified"])
    return record
