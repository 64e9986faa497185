"""Turns a file into rows of text: CSV, TSV, xlsx, JSON, JSON Lines or an Inspect log."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from studydb.decoding import encoding_of, read_bytes
from studydb.errors import StudyError
from studydb.io.reading.grids.delimited import delimited_grids
from studydb.io.reading.grids.grid import Grid
from studydb.io.reading.grids.records import eval_log_grid, json_grids
from studydb.io.reading.grids.workbook import sheet_grids

_JSON_START = re.compile(r'\s*(\[\s*[\[{]|\{\s*")')


@contextmanager
def open_grids(path: Path, wanted: Sequence[str] = ()) -> Iterator[list[Grid]]:
    """Every grid that the file could be. The reader picks one by its header.

    Those of `wanted` that name a nested field of JSON, as in `usage.tokens`, become columns.
    """
    data = read_bytes(path)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise StudyError(f"{path} is an old or locked Excel file. Save it as .xlsx or .csv.")
    if path.suffix.lower() == ".eval":
        yield [eval_log_grid(path, data, wanted)]
        return
    if data.startswith(b"PK\x03\x04"):
        with sheet_grids(path, data) as sheets:
            yield sheets
        return
    encoding = encoding_of(path, data)
    start = data[:1000].decode(encoding, errors="ignore")
    if "\0" in start:
        raise StudyError(f"{path} is not text, or is UTF-16 with no mark. Save it as UTF-8 CSV.")
    if path.suffix.lower() in {".json", ".jsonl", ".ndjson"} or _JSON_START.match(start):
        data = data.decode(encoding).encode()
        yield json_grids(path, data, wanted)
    else:
        yield delimited_grids(data, encoding, starts_quoted=start.startswith('"'))
