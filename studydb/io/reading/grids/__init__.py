"""Turns a file into rows of text: CSV, TSV, xlsx, Parquet, JSON, JSON Lines or an Inspect log."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from studydb.decoding import encoding_of, read_bytes
from studydb.errors import StudyError
from studydb.io.reading.grids import unreadable
from studydb.io.reading.grids.delimited import delimited_grids
from studydb.io.reading.grids.grid import Grid
from studydb.io.reading.grids.json_files import eval_log_grid, json_grids
from studydb.io.reading.grids.records import parquet_grid
from studydb.io.reading.grids.workbook import sheet_grids

_JSON_START = re.compile(r'\s*(\[\s*[\[{]|\{\s*")')


@contextmanager
def open_grids(path: Path) -> Iterator[list[Grid]]:
    """Give every grid that the file could be. The reader picks one by its header."""
    unreadable.refuse_by_name(path)
    data = read_bytes(path)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise StudyError(f"{path} is an old or locked Excel file. Save it as .xlsx or .csv.")
    try:
        if path.suffix.lower() == ".eval":
            yield [eval_log_grid(path, data)]
        elif path.suffix.lower() == ".parquet" or data[:4] == data[-4:] == b"PAR1":
            yield [parquet_grid(path, data)]
        elif data.startswith(b"PK\x03\x04"):
            with sheet_grids(path, data) as sheets:
                yield sheets
        else:
            yield _text_grids(path, data)
    except RecursionError:
        raise StudyError(f"{path} is nested too deeply.") from None


def _text_grids(path: Path, data: bytes) -> list[Grid]:
    encoding = encoding_of(path, data)
    start = data[:20_000].decode(encoding, errors="ignore")
    if "\0" in start[:1000]:
        raise StudyError(f"{path} is not text, or is UTF-16 with no mark. Save it as UTF-8 CSV.")
    unreadable.refuse_by_text(path, start)
    if path.suffix.lower() in {".json", ".jsonl", ".ndjson"} or _JSON_START.match(start):
        return json_grids(path, data, encoding)
    return delimited_grids(data, encoding, starts_quoted=start.startswith('"'))
