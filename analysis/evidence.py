"""A dataset with its tables: what figures and the report are made from."""

from functools import cached_property
from typing import Any

import pandas as pd

from studydb.settings.models import GREEDY
from thinkcost.analysis.dataset import ENSEMBLE, Dataset
from thinkcost.analysis.provenance import Provenance
from thinkcost.analysis.tables import Tables
from thinkcost.analysis.tables.table import label

Row = dict[str, Any]


class Evidence:
    def __init__(self, data: Dataset, tables: Tables, provenance: Provenance) -> None:
        self.data, self.tables, self.provenance = data, tables, provenance
        self.simulated = data.frames.simulated
        self._rows: dict[str, list[Row]] = {}

    def rows(self, table: str, /, **where: object) -> list[Row]:
        if table not in self._rows:
            self._rows[table] = self.tables[table].to_dict("records")
        return [row for row in self._rows[table] if where.items() <= row.items()]

    def row(self, table: str, /, **where: object) -> Row | None:
        return next(iter(self.rows(table, **where)), None)

    @cached_property
    def real_models(self) -> list[str]:
        versions = self.data.frames.versions
        return sorted(set(versions["model"][versions["source"] != "simulated"]))

    def label(self, model: str, condition: str = GREEDY) -> str:
        real = self.simulated and model in self.real_models
        return label(model, condition or GREEDY) + (" [real model]" if real else "")

    @cached_property
    def ranked(self) -> list[tuple[str, str]]:
        """Every arm, the best aligned model's first."""
        best: dict[str, float] = {}
        for row in self.rows("alignment", method="robust"):
            best.setdefault(row["model"], row["r"])
        keys = [arm.key for arm in self.data.arms]
        return sorted(keys, key=lambda key: -best.get(key[0], -2))

    @cached_property
    def headline(self) -> list[tuple[str, str]]:
        """Greedy arms, every arm of a model that has none, and the ensemble: those with an r."""
        greedy = {arm.model for arm in self.data.greedy}
        keys = [key for key in self.ranked if key[1] == GREEDY or key[0] not in greedy]
        found = {(row["model"], row["condition"]) for row in self.rows("alignment")}
        return [key for key in [*keys, (ENSEMBLE, GREEDY)] if key in found]

    def by_arm(self, table: str, /, **where: object) -> dict[tuple[str, str], Row]:
        return {(row["model"], row["condition"]): row for row in self.rows(table, **where)}


def known(value: object) -> bool:
    return not pd.isna(value)
