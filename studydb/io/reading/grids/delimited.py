"""CSV, and text with other separators."""

import csv
import io
from collections.abc import Iterator
from functools import partial

from studydb.io.reading.grids.grid import BadRow, Grid, Rows

MAX_LINE = 16 * 2**20
SEPARATORS = ",;\t| "


def delimited_grids(data: bytes, encoding: str, *, starts_quoted: bool) -> list[Grid]:
    return [
        Grid(partial(_rows, data, encoding, mark), separator=mark, starts_quoted=starts_quoted)
        for mark in SEPARATORS
    ]


def _rows(data: bytes, encoding: str, separator: str) -> Rows:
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
