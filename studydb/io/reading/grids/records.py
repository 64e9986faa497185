"""Records, from JSON or Parquet, as rows. A nested field is named by its path: `usage.tokens`."""

import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from studydb.errors import StudyError
from studydb.io.reading.grids import logs
from studydb.io.reading.grids.grid import MAX_CELLS, MAX_ROWS, NESTED, BadRow, Grid, Rows
from studydb.io.reading.grids.logs import Record


def parquet_grid(path: Path, data: bytes, wanted: Sequence[str]) -> Grid:
    import pyarrow.parquet

    damaged = StudyError(f"{path} is damaged or not a Parquet file.")
    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(data))
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise damaged from error
    rows, columns = file.metadata.num_rows, file.metadata.num_columns
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise StudyError(f"{path} is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells.")

    def records() -> Iterator[Record]:
        try:
            for batch in file.iter_batches(1000):
                yield from batch.to_pylist()
        except (pyarrow.ArrowException, OSError, ValueError) as error:
            raise damaged from error

    return records_grid(records, file.schema_arrow.names, wanted)


def list_grid(records: list[Record], wanted: Sequence[str], part: str = "") -> Grid:
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    return records_grid(lambda: records, keys, wanted, part)


def records_grid(
    source: Callable[[], Iterable[Record]],
    keys: Sequence[str],
    wanted: Sequence[str],
    part: str = "",
) -> Grid:
    """Make a column of each key, and of each name in `wanted` that is a nested field's path."""
    flatten = logs.flattener(keys)
    own = [key for key in keys if not flatten or key not in logs.NOT_COLUMNS]
    header = list(dict.fromkeys([*(logs.FIELDS if flatten else ()), *own]))
    paths = {name: steps_of(name) for name in wanted if name not in header}
    paths = {name: steps for name, steps in paths.items() if steps and steps[0] in keys}

    def rows(needed: Collection[int]) -> Rows:
        names = [*header, *paths]
        yield names
        unseen = {names[position] for position in needed} & set(paths)
        for record in source():
            nested = {name: logs.find(record, steps) for name, steps in paths.items()}
            unseen -= {name for name, value in nested.items() if value is not None}
            fields = record | nested | (flatten(record) if flatten else {})
            row = [""] * len(names)
            for position in needed:
                row[position] = as_cell(fields.get(names[position]))
            yield row
        if unseen:
            has = ", ".join(examples())
            raise BadRow(f"no record has a field {min(unseen)!r}. The first has {has}")

    def examples() -> list[str]:
        fields = chain.from_iterable(map(_paths_in, islice(source(), 1)))
        return [ascii(name)[1:-1] for name in islice((f for f in fields if "." in f), 30)]

    return Grid(rows, part, of_records=True, nested_fields=examples)


def _paths_in(value: object, path: str = "") -> Iterator[str]:
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value[:1]):
            yield from _paths_in(inner, f"{path}.{step}" if path else str(step))
    else:
        yield path


def steps_of(path: str) -> list[str]:
    return re.findall(r"[^.\[\]]+", path)


def as_cell(value: object) -> str:
    if isinstance(value, list | dict):
        return NESTED + json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)
