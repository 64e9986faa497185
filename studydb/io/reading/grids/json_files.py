"""JSON, JSON Lines and Inspect's `.eval` logs."""

import io
import json
import re
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from studydb.errors import StudyError
from studydb.io.reading.grids import logs
from studydb.io.reading.grids.grid import Grid
from studydb.io.reading.grids.logs import Record
from studydb.io.reading.grids.records import list_grid, records_grid

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile  # Inspect packs its logs with Zstandard

# A file is parsed whole, and each of its values takes about 100 bytes of memory.
MAX_JSON = 128 * 2**20
MAX_VALUES = 8_000_000
MAX_LOG = 2**31  # bytes, unpacked. A log repeats each trace several times

_DECODER = json.JSONDecoder(parse_constant=lambda _: None)  # Python writes NaN for "no value"
_NOT_SPACE = re.compile(r"\S")


def json_grids(path: Path, data: bytes, encoding: str) -> list[Grid]:
    """Give the file's own records first, and then each list of records inside them."""
    found = list(_parse(str(path), data, encoding))
    is_arrays = all(isinstance(value, list) for value in found)
    records = list(chain.from_iterable(found)) if is_arrays else found
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise StudyError(f'{path}, record {number}: each row must be an object, {{"…": …}}.')
    if is_arrays:
        return [list_grid(records)]
    inner = [list_grid(listed, key) for key, listed in _inner_lists(records).items()]
    own = _rows_of(records[0]) if len(records) == 1 else records
    return [list_grid(own), *inner]


def eval_log_grid(path: Path, data: bytes) -> Grid:
    """Read an `.eval` file, which is a zip archive with a JSON file for each sample."""

    def members(pattern: str) -> Iterator[Record]:
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                sizes = {member.filename: member.file_size for member in archive.infolist()}
                if sum(sizes.values()) > MAX_LOG or max(sizes.values()) > MAX_JSON:
                    raise StudyError(f"{path} unpacks to over the limit. Split it up.")
                for name in filter(re.compile(pattern).fullmatch, sizes):
                    yield from map(dict, _parse(f"{path} [{name}]", archive.read(name), "utf-8"))
        except StudyError:
            raise
        except Exception as error:  # each kind of compression has errors of its own
            raise StudyError(f"{path} is damaged or not an Inspect log.") from error

    def samples() -> Iterator[Record]:
        start = next(members(r"header\.json|_journal/start\.json"), {})
        return ({"plan": start.get("plan")} | sample for sample in members(r"samples/.*\.json"))

    return records_grid(samples, logs.INSPECT_KEYS)


def _parse(source: str, data: bytes, encoding: str) -> Iterator[Any]:
    """Yield each of the JSON values that follow one another in a file."""
    if len(data) > MAX_JSON or sum(map(data.count, (b",", b"{", b"["))) > MAX_VALUES:
        raise StudyError(
            f"{source} is over the limit for JSON, of {MAX_JSON >> 20} MB and "
            f"{MAX_VALUES:,} values. Split it up, or save it as CSV."
        )
    text, end = data.decode(encoding), 0
    while start := _NOT_SPACE.search(text, end):
        try:
            value, end = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise StudyError(f"{source} is not valid JSON. {error}.") from None
        except ValueError:
            raise StudyError(f"{source} holds a number of thousands of digits.") from None
        yield value


def _inner_lists(records: list[Record]) -> dict[str, list[Record]]:
    """Collect lists as in {"subject": 7, "trials": [...]}. Each row gets the fields around it."""
    lists: dict[str, list[Record]] = {}
    for record in records:
        around = {
            key: value
            for key, value in record.items()
            if not isinstance(value, list | dict) or key == "plan"  # an Inspect log's settings
        }
        for key, value in record.items():
            if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
                lists.setdefault(key, []).extend(around | row for row in value)
    return lists


def _rows_of(table: Record) -> list[Record]:
    """Read a lone object, which may hold a table by its columns, as pandas and R write one."""
    columns = table.values()
    if all(isinstance(column, dict) for column in columns):
        labels = dict.fromkeys(chain(*columns))
        return [{name: column.get(label) for name, column in table.items()} for label in labels]
    if all(isinstance(column, list) for column in columns) and len(set(map(len, columns))) == 1:
        return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]
    return [table]
