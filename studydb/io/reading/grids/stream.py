"""Finds the lists of records in JSON, and streams them, so that none is in memory whole."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ijson

from studydb.errors import StudyError
from studydb.io.reading.grids.grid import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, BadRow

MAX_DEPTH = 100
MAX_RECORD = 5_000_000  # keys, values and brackets

Record = dict[str, Any]

# ijson's prefixes. The list under an object's key has the prefix "KEY.item".
OBJECTS, ARRAYS = "", "item"

_ESCAPE = re.compile(rb"(?i)\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w))")
_STRING_OR_NAN = re.compile(rb'"(?:[^"\\]+|\\.)*+"?|(NaN|-?Infinity)')


@dataclass
class Records:
    """The objects at one place in a JSON file."""

    keys: dict[str, None] = field(default_factory=dict)  # in their order
    count: int = 0
    largest: int = 0
    # For those listed inside an object: the plain fields of the object around each.
    around: list[Record] = field(default_factory=list)


class Json:
    """A file of one or more JSON values. A first pass checks it, and builds nothing large."""

    def __init__(self, path: Path | str, data: bytes) -> None:
        self._data = _without_nan(_without_lone_surrogates(data))
        self.places: dict[str, Records] = defaultdict(Records)
        try:
            self._survey()
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            said = error.args[0] if error.args else ""
            text = said.decode(errors="replace") if isinstance(said, bytes) else str(said)
            cause = f"not valid JSON ({text.splitlines()[0].strip('. ')})"
            raise StudyError(f"{path}, record {self._reached()}: {cause}.") from None
        except BadRow as error:
            raise StudyError(f"{path}, record {self._reached()}: {error}.") from None

    def records(self, place: str) -> Iterator[Record]:
        if self.places[place].largest > MAX_RECORD:
            raise BadRow(f"one JSON object is over the limit of {MAX_RECORD:,} keys and values")
        if self.places[place].count > MAX_ROWS:
            raise BadRow(f"this is over the limit of {MAX_ROWS:,} records")
        found = ijson.items(self._data, place, multiple_values=True)
        return (record for record in found if isinstance(record, dict))

    def first(self, key: str) -> Any:
        """A field of the file's first object, if it comes early enough to be small."""
        try:
            return next(ijson.items(self._data[: 2**20], key), None)
        except ijson.JSONError:
            return None

    def _reached(self) -> int:
        counts = [records.count for records in self.places.values()]
        return next((count for count in counts if count > 1), 1)

    def _survey(self) -> None:
        depth, top_depth, top_start, inner_start = 0, 0, 0, 0
        top = inner = Records()
        key, in_list = "", False  # the top object's last key, and whether its list is open
        plain: Record = {}
        events = ijson.basic_parse(self._data, multiple_values=True)
        for at, (event, value) in enumerate(events):
            if event == "map_key":
                if depth == top_depth:
                    top.keys[key := value] = None
                elif in_list and depth == 3:
                    inner.keys[value] = None
                if len(top.keys) > MAX_COLUMNS or len(inner.keys) > MAX_COLUMNS:
                    raise BadRow(f"this is over the limit of {MAX_COLUMNS:,} keys")
            elif event == "start_map":
                depth += 1
                if depth == 1 or depth == top_depth == 2:
                    top_depth, top_start, plain = depth, at, {}
                    top = self._count(self.places[OBJECTS if depth == 1 else ARRAYS])
                elif in_list and depth == 3:
                    inner, inner_start = self.places[f"{key}.item"], at
                    # Among many records, a long list may be only their mouse movements.
                    if top.count == 1 or inner.count < MAX_ROWS:
                        self._count(inner).around.append(plain)
                    else:
                        inner.count = MAX_ROWS + 1
            elif event == "end_map":
                if depth == top_depth:
                    top.largest = max(top.largest, at - top_start)
                elif in_list and depth == 3:
                    inner.largest = max(inner.largest, at - inner_start)
                depth -= 1
            elif event == "end_array":
                depth -= 1
                in_list = in_list and depth > 1
            elif depth == top_depth - 1 == 1 or (depth == 0 and event != "start_array"):
                raise BadRow('each row of a JSON file must be an object, {"…": …}')
            elif event == "start_array":
                depth += 1
                top_depth = 2 if depth == 1 else top_depth
                in_list = in_list or (depth == 2 and top_depth == 1)
            elif depth == 1:
                plain[key] = value
            if depth > MAX_DEPTH:
                raise BadRow("the JSON is nested too deeply")
            if at > MAX_CELLS:
                raise BadRow(f"this is over the limit of {MAX_CELLS:,} keys and values")

    def _count(self, records: Records) -> Records:
        records.count += 1
        if records.count > MAX_ROWS:
            raise BadRow(f"this is over the limit of {MAX_ROWS:,} records")
        return records


def _without_lone_surrogates(data: bytes) -> bytes:
    """Text that was cut in the middle of an emoji has one, and ijson would stop at it."""
    return _ESCAPE.sub(lambda match: rb"\ufffd" if match[1] else match[0], data)


def _without_nan(data: bytes) -> bytes:
    """Python writes NaN, which JSON lacks and ijson refuses. It becomes an empty string."""
    if b"NaN" not in data and b"Infinity" not in data:
        return data
    mended = bytearray(data)
    for match in _STRING_OR_NAN.finditer(data):
        if match.lastindex:
            mended[match.start() : match.end()] = b'""'.ljust(len(match[0]))
    return bytes(mended)
