"""Records, from JSON or Parquet, as rows."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from studydb.errors import StudyError
from studydb.io.reading.grids import logs
from studydb.io.reading.grids.fields import paths_in
from studydb.io.reading.grids.grid import MAX_CELLS, MAX_ROWS, Grid, Rows
from studydb.io.reading.grids.logs import Record


def parquet_grid(path: Path, data: bytes) -> Grid:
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

    return records_grid(records, file.schema_arrow.names)


def list_grid(records: list[Record], part: str = "") -> Grid:
    return records_grid(lambda: records, list(dict.fromkeys(chain.from_iterable(records))), part)


def records_grid(
    source: Callable[[], Iterable[Record]], keys: Sequence[str], part: str = ""
) -> Grid:
    """Make a column of each key, and of the known fields of a batch result or an Inspect log."""
    flatten = logs.flattener(keys)
    header = list(dict.fromkeys([*logs.FIELDS, *keys] if flatten else keys))

    def rows() -> Rows:
        yield header
        for record in source():
            fields = record | flatten(record) if flatten else record
            yield list(map(fields.get, header))

    nested = (path for path in paths_in(next(iter(source()), {})) if "." in path)
    return Grid(
        rows,
        part,
        of_records=True,
        nested_fields=list(islice(nested, 30)),
        hidden=logs.NOT_COLUMNS if flatten else (),
    )
