"""Fields of the JSON inside a table's cells, which is how jsPsych saves a survey as CSV."""

import json
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from studydb.io.reading.grids import logs
from studydb.io.reading.grids.grid import BadRow, Grid, Rows
from studydb.io.reading.grids.records import as_cell, steps_of


def with_json_fields(
    grid: Grid, headers: list[str], wanted: Iterable[str]
) -> tuple[Grid, list[str]]:
    """Put first a column for each of `wanted`, such as `response.age`, that some cell holds."""
    paths = {name: steps_of(name) for name in wanted if name not in headers}
    fields = {
        name: (headers.index(steps[0]), steps[1:])
        for name, steps in paths.items()
        if len(steps) > 1 and steps[0] in headers and _is_held(grid, headers, steps)
    }
    if not fields:
        return grid, headers

    def rows(needed: Collection[int]) -> Rows:
        own = {position - len(fields) for position in needed if position >= len(fields)}
        for row in grid.rows(own | {position for position, _ in fields.values()}):
            # A header stays one, since files that were joined end to end repeat it.
            inner = (
                name if row[at : at + 1] == [headers[at]] else _field(row, at, steps)
                for name, (at, steps) in fields.items()
            )
            yield [*inner, *row]

    return replace(grid, rows=rows), [*fields, *headers]


def _is_held(grid: Grid, headers: list[str], steps: Sequence[str]) -> bool:
    position = headers.index(steps[0])
    with suppress(BadRow):
        return any(_field(row, position, steps[1:]) for row in grid.rows({position}))
    return True  # so that reading the rows reports the bad one


def _field(row: list[str], position: int, steps: Sequence[str]) -> str:
    if position < len(row) and row[position].startswith(("{", "[")):
        with suppress(ValueError):
            return as_cell(logs.find(json.loads(row[position]), steps))
    return ""
