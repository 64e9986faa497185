"""The sheets of an Excel workbook."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from studydb.decoding import MAX_BYTES
from studydb.errors import StudyError
from studydb.io.reading.grids.grid import FORMATTED, MAX_COLUMNS, Grid, Rows

# openpyxl streams only the cells. Whatever else it reads takes up to 100 times its size.
MAX_DESCRIPTION = 4 * 2**20
MAX_INFLATION = 100  # of a larger part; real sheets unpack to 5 to 30 times their size
MAX_TAGS = 200_000  # of XML in one row, which openpyxl reads whole. Excel's widest has fewer

_ROW_END = re.compile(rb"</(?:\w+:)?row>")
_DESCRIPTION = re.compile(r"styles\.xml|workbook\.xml|\.rels|Content_Types|docProps/|chart")
_UNIT = re.compile(r"[%$€£¥]")


@contextmanager
def sheet_grids(path: Path, data: bytes) -> Iterator[list[Grid]]:
    import openpyxl  # slow to load, and seldom needed

    with _damage(path), zipfile.ZipFile(io.BytesIO(data)) as archive:
        _refuse_inflated(path, archive.infolist())
        for name in archive.namelist():
            if "worksheets/" in name and _most_tags_in_a_row(archive.read(name)) > MAX_TAGS:
                raise StudyError(f"{path} is over the limit of {MAX_COLUMNS:,} columns.")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of styles it drops
        with _damage(path):
            book = openpyxl.load_workbook(
                io.BytesIO(data), read_only=True, data_only=True, keep_links=False
            )
        yield [Grid(partial(_rows, path, s), s.title, is_sheet=True) for s in book.worksheets]


def _refuse_inflated(path: Path, members: list[zipfile.ZipInfo]) -> None:
    described = sum(part.file_size for part in members if _DESCRIPTION.search(part.filename))
    unpacked = sum(part.file_size for part in members)
    inflated = (p for p in members if p.file_size > MAX_INFLATION * p.compress_size)
    if unpacked > MAX_BYTES:
        excess = f"over {MAX_BYTES >> 20} MB"
    elif described > MAX_DESCRIPTION:
        excess = f"over {MAX_DESCRIPTION >> 20} MB of styles and settings"
    elif sum(part.file_size for part in inflated) > MAX_DESCRIPTION:
        excess = f"over {MAX_INFLATION} times its size"
    else:
        return
    raise StudyError(f"{path} unpacks to {excess}. Save it as CSV.")


def _most_tags_in_a_row(sheet: bytes) -> int:
    ends = chain([0], (match.end() for match in _ROW_END.finditer(sheet)), [len(sheet)])
    return max(sheet.count(b"<", start, end) for start, end in pairwise(ends))


def _rows(path: Path, sheet: Any) -> Rows:
    sheet.reset_dimensions()  # some writers state a wrong size, which would cut rows off
    with _damage(path):
        for row in sheet.iter_rows():
            yield [_text(cell) for cell in row]


def _text(cell: Any) -> str:
    """Give a cell's text, marked if Excel shows another: it stores 50% as 0.5, 1/2 as a date."""
    if cell.value is None:
        return ""
    has_unit = cell.data_type == "n" and cell.has_style and _UNIT.search(cell.number_format)
    return f"{FORMATTED if has_unit or cell.data_type == 'd' else ''}{cell.value}"


@contextmanager
def _damage(path: Path) -> Iterator[None]:
    try:
        yield
    except StudyError:
        raise
    except Exception as error:  # openpyxl lets the errors of zip, zlib, XML and its own checks out
        raise StudyError(f"{path} is damaged or not an Excel workbook. Save it as CSV.") from error
