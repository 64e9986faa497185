"""A result table that remembers what it had to leave out, and why."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import pandas as pd

from studydb.settings.models import GREEDY
from thinkcost.analysis.stats import Undefined


class Omission(NamedTuple):
    subject: str  # empty where the whole table is meant
    method: str  # empty where both are
    reason: str


class Table:
    def __init__(self, columns: str) -> None:
        self.columns = columns.split()
        self.rows: list[tuple[object, ...]] = []
        self.omitted: list[Omission] = []

    def add(self, *values: object) -> None:
        self.rows.append(values)

    def omit(self, reason: str, subject: str = "", method: str = "") -> None:
        self.omitted.append(Omission(subject, method, reason))

    @contextmanager
    def attempt(self, subject: str = "", method: str = "") -> Iterator[None]:
        try:
            yield
        except Undefined as reason:
            self.omit(str(reason), subject, method)

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows, columns=self.columns)


def label(model: str, condition: str) -> str:
    return model if condition == GREEDY else f"{model} ({condition})"


def with_interval(name: str) -> str:
    return f"{name} {name}_low {name}_high"
