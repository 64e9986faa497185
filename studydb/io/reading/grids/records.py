"""JSON records as rows. A nested field is named by its path, as in `usage.tokens`."""

import io
import json
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from itertools import chain, islice
from pathlib import Path

from studydb.decoding import MAX_BYTES
from studydb.errors import StudyError
from studydb.io.reading.grids import logs
from studydb.io.reading.grids.grid import NESTED, BadRow, Grid, Rows
from studydb.io.reading.grids.stream import ARRAYS, OBJECTS, Json, Record

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile  # Inspect packs its logs with Zstandard

MAX_LOG = 8 * MAX_BYTES  # unpacked. A log repeats each trace several times

Source = Callable[[], Iterable[Record]]


def json_grids(path: Path, data: bytes, wanted: Sequence[str]) -> list[Grid]:
    """The file's own records first, and then each list of records inside them."""
    file, grids = Json(path, data), []
    for place, found in list(file.places.items()):
        keys, name = list(found.keys), place.removesuffix(".item")
        if place == OBJECTS and found.count == len(file.places) == 1:
            grids.append(_grid(partial(_columns, file), keys, wanted))
        elif place in (OBJECTS, ARRAYS):
            grids.append(_grid(partial(file.records, place), keys, wanted))
        else:
            keys = list(dict.fromkeys(chain(keys, *found.around)))
            grids.append(_grid(partial(_listed, file, place), keys, wanted, name))
    if OBJECTS in file.places and ARRAYS in file.places:
        raise StudyError(f"{path} holds both arrays and lone objects. Save one kind a file.")
    return grids


def eval_log_grid(path: Path, data: bytes, wanted: Sequence[str]) -> Grid:
    """An `.eval` file is a zip archive, with a JSON file for each sample."""

    def members(pattern: str) -> Iterator[Record]:
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                sizes = {member.filename: member.file_size for member in archive.infolist()}
                if sum(sizes.values()) > MAX_LOG or max(sizes.values()) > MAX_BYTES:
                    raise StudyError(f"{path} unpacks to over the limit. Split it up.")
                for name in filter(re.compile(pattern).fullmatch, sizes):
                    yield from Json(f"{path} [{name}]", archive.read(name)).records(OBJECTS)
        except (StudyError, BadRow):
            raise
        except Exception as error:  # each kind of compression has errors of its own
            raise StudyError(f"{path} is damaged or not an Inspect log.") from error

    def samples() -> Iterator[Record]:
        start = next(members(r"header\.json|_journal/start\.json"), {})
        return ({"plan": start.get("plan")} | sample for sample in members(r"samples/.*\.json"))

    return _grid(samples, logs.INSPECT_KEYS, wanted)


def _listed(file: Json, place: str) -> Iterator[Record]:
    """As in {"subject": 7, "trials": [...]}: each takes the plain fields around its list."""
    plan = {"plan": file.first("plan")} if logs.is_inspect(file.places[place].keys) else {}
    for around, record in zip(file.places[place].around, file.records(place), strict=False):
        yield plan | around | record


def _columns(file: Json) -> Iterator[Record]:
    """A lone object may hold a table by its columns, as pandas and R write one."""
    (table,) = file.records(OBJECTS)
    if all(isinstance(column, dict) for column in table.values()):
        for label in dict.fromkeys(chain(*table.values())):
            yield {name: column.get(label) for name, column in table.items()}
    elif all(isinstance(column, list) for column in table.values()):
        if len({len(column) for column in table.values()}) > 1:
            raise BadRow("the lists that make the columns differ in length")
        for row in zip(*table.values(), strict=True):
            yield dict(zip(table, row, strict=True))
    else:
        yield table


def _grid(source: Source, keys: Sequence[str], wanted: Sequence[str], part: str = "") -> Grid:
    flatten = logs.flattener(keys)
    own = [key for key in keys if not (flatten and key in logs.REPLACED)]
    header = list(dict.fromkeys([*(logs.FIELDS if flatten else ()), *own]))
    paths = {name: steps for name in wanted if name not in header and (steps := _steps(name, keys))}

    def rows(needed: Collection[int]) -> Rows:
        names = [*header, *paths]
        yield names
        unseen = {names[position] for position in needed} & set(paths)
        for record in source():
            fields = record | flatten(record) if flatten else record
            for name, steps in paths.items():
                fields[name] = logs.find(record, steps)
                if fields[name] is not None:
                    unseen.discard(name)
            row = [""] * len(names)
            for position in needed:
                value = fields.get(names[position])
                row[position] = value if isinstance(value, str) else _text(value)
            yield row
        for name in sorted(unseen):
            raise BadRow(f"no record has a field {name!r}. The first has {', '.join(examples())}")

    def examples() -> list[str]:
        with suppress(BadRow):
            fields = chain.from_iterable(map(_leaves, islice(source(), 1)))
            return [ascii(name)[1:-1] for name in islice((f for f in fields if "." in f), 30)]
        return []

    return Grid(rows, part, of_records=True, nested_fields=examples)


def _steps(name: str, keys: Collection[str]) -> list[str]:
    steps = re.findall(r"[^.\[\]]+", name)
    return steps if len(steps) > 1 and steps[0] in keys else []


def _leaves(value: object, path: str = "") -> Iterator[str]:
    if isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value[:1]):
            yield from _leaves(inner, f"{path}.{step}" if path else str(step))
    else:
        yield path


def _text(value: object) -> str:
    if isinstance(value, list | dict):
        return NESTED + json.dumps(value, ensure_ascii=False, default=Decimal.__float__)
    return "" if value is None else str(value)
