"""Turns a CSV, TSV, xlsx, JSON or JSON Lines file into rows of text, knowing nothing of columns."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from studydb.decoding import MAX_BYTES, encoding_of, read_bytes
from studydb.errors import StudyError

MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000
MAX_LINE = 16 * 2**20
SEPARATORS = ",;\t| "
# Stand-ins for cells that have no plain text. They are a fault only in a column that is read.
_NESTED, _FORMATTED = "\0nested", "\0formatted"
UNREADABLE = {
    _NESTED: "a list or an object stands where one value should",
    _FORMATTED: "Excel holds a date, percentage or price, not the text that it shows. Save as CSV",
}

_JSON_START = re.compile(r'\s*(\[\s*[\[{]|\{\s*")')
_UNIT = re.compile(r"[%$€£¥]")
_SPACE = re.compile(r"\s*")
# Numbers stay as they are spelled, like the cells of a CSV.
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)

Rows = Iterator[list[str]]


@dataclass(frozen=True)
class Grid:
    """One way to see a file as rows: a sheet, or its text split at one separator."""

    rows: Callable[[], Rows]
    sheet: str | None = None
    of_records: bool = False
    separator: str = ""
    starts_quoted: bool = False


class BadRow(Exception):
    """The next row cannot be split into cells."""


@contextmanager
def open_grids(path: Path) -> Iterator[list[Grid]]:
    """Every grid that the file could be. The reader picks one by its header."""
    data = read_bytes(path)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise StudyError(f"{path} is an old or locked Excel file. Save it as .xlsx or .csv.")
    if data.startswith(b"PK\x03\x04"):
        with _workbook(path, data) as sheets:
            yield sheets
        return
    encoding = encoding_of(path, data)
    start = data[:1000].decode(encoding, errors="ignore")
    if "\0" in start:
        raise StudyError(f"{path} is not text, or is UTF-16 with no mark. Save it as UTF-8 CSV.")
    if path.suffix.lower() in {".json", ".jsonl", ".ndjson"} or _JSON_START.match(start):
        text = data.decode(encoding)
        del data
        yield [Grid(partial(_json_rows, path, text, _json_keys(path, text)), of_records=True)]
    else:
        grid = partial(Grid, starts_quoted=start.startswith('"'))
        yield [grid(partial(_csv_rows, data, encoding, s), separator=s) for s in SEPARATORS]


def _csv_rows(data: bytes, encoding: str, separator: str) -> Rows:
    # jsPsych can put a whole image in a cell. The reader limits the cells that it keeps.
    csv.field_size_limit(MAX_LINE)
    lines = _lines(io.TextIOWrapper(io.BytesIO(data), encoding, newline=""))
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    except csv.Error:
        raise BadRow('a quote is not closed, or one inside a cell is not doubled ("")') from None


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    while line := text.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise BadRow(f"the line is over the limit of {MAX_LINE >> 20} MB")
        yield line


@contextmanager
def _workbook(path: Path, data: bytes) -> Iterator[list[Grid]]:
    import openpyxl

    with _workbook_errors(path), zipfile.ZipFile(io.BytesIO(data)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MAX_BYTES:
        raise StudyError(f"{path} unpacks to over {MAX_BYTES >> 20} MB. Save it as CSV.")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of styles it drops
        with _workbook_errors(path):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        yield [Grid(partial(_sheet_rows, path, sheet), sheet.title) for sheet in book.worksheets]


def _sheet_rows(path: Path, sheet: Any) -> Rows:
    sheet.reset_dimensions()  # some writers state a wrong size, which would cut rows off
    with _workbook_errors(path):
        for row in sheet.iter_rows():
            yield [_FORMATTED if _is_formatted(cell) else _text(cell.value) for cell in row]


def _is_formatted(cell: Any) -> bool:
    """Excel turns 50% into 0.5, $5 into 5 and 1/2 into a date."""
    if cell.value is None or cell.data_type != "n":
        return bool(cell.data_type == "d")
    return bool(cell.has_style and _UNIT.search(cell.number_format))


@contextmanager
def _workbook_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl lets the errors of zip, zlib, XML and its own checks out
        raise StudyError(f"{path} is damaged or not an Excel workbook. Save it as CSV.") from error


def _json_keys(path: Path, text: str) -> list[str]:
    keys: dict[str, Any] = {}
    for number, record in enumerate(_json_records(path, text), 1):
        keys |= record
        if number > MAX_ROWS or len(keys) > MAX_COLUMNS:
            limit = f"{MAX_ROWS:,} records or {MAX_COLUMNS:,} keys"
            raise StudyError(f"{path} is over the limit of {limit}.")
    return list(keys)


def _json_rows(path: Path, text: str, keys: list[str]) -> Rows:
    yield keys
    for record in _json_records(path, text):
        yield [_text(record.get(key)) for key in keys]


def _json_records(path: Path, text: str) -> Iterator[dict[str, Any]]:
    try:
        for value, alone in _json_values(text):
            if not isinstance(value, dict):
                raise StudyError(f'{path}: each row of a JSON file must be an object, {{"…": …}}.')
            yield from _unwrap(value) if alone else [value]
    except json.JSONDecodeError as error:
        raise StudyError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None
    except RecursionError:
        raise StudyError(f"{path}: the JSON is nested too deeply.") from None


def _json_values(text: str) -> Iterator[tuple[Any, bool]]:
    """Each top-level value and whether it is outside an array.

    Arrays are taken apart an element at a time, so that a large one is never in memory whole.
    """

    def skip(position: int) -> int:
        return _SPACE.match(text, position).end()  # type: ignore[union-attr]

    at = skip(0)
    while at < len(text):
        if text[at] != "[":
            value, at = _JSON.raw_decode(text, at)
            yield value, True
        else:
            at = skip(at + 1)
            while not text.startswith("]", at):
                value, at = _JSON.raw_decode(text, at)
                yield value, False
                at = skip(at)
                if not text.startswith((",", "]"), at):
                    raise json.JSONDecodeError("Expecting ',' or ']'", text, at)
                at = skip(at + (text[at] == ","))
            at += 1
        at = skip(at)


def _unwrap(value: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The records of an object that is a whole table, or else the object itself."""
    parts = list(value.values())
    lists = [part for part in parts if isinstance(part, list)]
    tables = [part for part in lists if part and all(isinstance(row, dict) for row in part)]
    if len(tables) == 1:  # {"subject": 7, "trials": [...]}, and pandas' orient="table"
        # A trial that lists its key presses, each with an rt, must keep its own rt.
        clashes = (value.get(key, own) != own for row in tables[0] for key, own in row.items())
        yield from [value] if any(clashes) else (value | row for row in tables[0])
    elif parts and all(isinstance(part, dict) for part in parts):  # pandas' default
        labels = dict.fromkeys(label for part in parts for label in part)
        yield from ({name: part.get(label) for name, part in value.items()} for label in labels)
    elif len(lists) == len(parts) and len({len(part) for part in lists}) == 1:  # R's columns
        yield from (dict(zip(value, row, strict=True)) for row in zip(*lists, strict=True))
    else:
        yield value


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict):
        return _NESTED
    return "" if value is None else str(value)
