"""A result table that remembers what it had to leave out, and why."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar, get_type_hints

import numpy as np
import pandas as pd

from studydb.settings.models import GREEDY
from thinkcost.analysis.stats import Undefined
from thinkcost.analysis.stats.estimates import Estimate

Row = TypeVar("Row", bound=tuple[Any, ...])

_DTYPES: dict[object, type] = {int: int, float: float, bool: bool, int | None: float}


class Omission(NamedTuple):
    subject: str  # empty where the whole table is meant
    method: str  # empty where both are
    reason: str


class ResultTable(Generic[Row]):
    """A table whose rows are named tuples, and whose columns are their fields.

    A field that is itself a named tuple gives a column for each of its own. An `Estimate` called
    x gives x, x_low and x_high.
    """

    def __init__(self, row: type[Row]) -> None:
        self._row = row
        self.rows: list[Row] = []
        self.omitted: list[Omission] = []

    def add(self, row: Row) -> None:
        self.rows.append(row)

    def omit(self, reason: str, subject: str = "", method: str = "") -> None:
        self.omitted.append(Omission(subject, method, reason))

    @contextmanager
    def attempt(self, subject: str = "", method: str = "") -> Iterator[None]:
        """Note the reason, and go on, if the data cannot give what the block computes."""
        try:
            yield
        except Undefined as reason:
            self.omit(str(reason), subject, method)

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(dict(_columns(self._row, self.rows)))


def _columns(row: Any, rows: Sequence[Any]) -> Iterator[tuple[str, object]]:
    for place, (name, kind) in enumerate(_hints(row).items()):
        values = [one[place] for one in rows]
        if kind is Estimate:
            yield name, np.array([one.value for one in values], float)
            yield f"{name}_low", np.array([one.ci_low for one in values], float)
            yield f"{name}_high", np.array([one.ci_high for one in values], float)
        elif hasattr(kind, "_fields"):
            yield from _columns(kind, values)
        elif kind in _DTYPES:
            yield name, np.array(values, _DTYPES[kind])
        else:
            yield name, pd.array(list(map(str, values)), dtype="str")


_hints: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


def label(model: str, condition: str) -> str:
    return model if condition == GREEDY else f"{model} ({condition})"
