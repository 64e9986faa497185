"""A dataset with its tables: what figures, sentences and the report are made from."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from types import SimpleNamespace

import pandas as pd

from studydb.io.imports.bulk import UNSTATED
from studydb.settings.models import GREEDY
from thinkcost.analysis.conditions import ENSEMBLE, Key
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.provenance import Provenance
from thinkcost.analysis.tables import Tables

REWORDED = "†"
REWORDED_NOTE = f"{REWORDED} Not the wording that participants read."


class Row(SimpleNamespace):
    """A row of a result table, with its columns as attributes."""

    @property
    def key(self) -> Key:
        return Key(self.model, self.condition)


class Evidence:
    def __init__(self, data: Dataset, tables: Tables, provenance: Provenance) -> None:
        self.data, self.provenance = data, provenance
        self.simulated = data.frames.simulated
        self.reworded = {arm.key for arm in data.conditions if arm.instructions}
        self._of_one_arm = {
            m for m, n in Counter(arm.model for arm in data.conditions).items() if n == 1
        }
        self.tables = {name: self._marked(table) for name, table in tables.items()}
        self._rows: dict[str, list[Row]] = {}

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """Where a study has other wordings, each row says whether it rests on one."""
        sides = [
            side for side in ("", "_a", "_b") if {f"model{side}", f"condition{side}"} <= {*table}
        ]
        if not (self.reworded and sides):
            return table
        keys = (
            zip(table[f"model{side}"], table[f"condition{side}"], strict=True) for side in sides
        )
        same = [self.reworded.isdisjoint(row) for row in zip(*keys, strict=True)]
        return table.assign(participants_wording=pd.Series(same, table.index, dtype=bool))

    def rows(self, table: str, /, **where: object) -> list[Row]:
        """Empty for a table that this analysis doesn't have."""
        if table not in self._rows:
            records = self.tables[table].to_dict("records") if table in self.tables else []
            self._rows[table] = [Row(**record) for record in records]
        return [row for row in self._rows[table] if where.items() <= vars(row).items()]

    def row(self, table: str, /, **where: object) -> Row | None:
        return next(iter(self.rows(table, **where)), None)

    def by_condition(self, table: str, /, **where: object) -> dict[tuple[str, str], Row]:
        return {row.key: row for row in self.rows(table, **where)}

    def ranked(self, table: str, /, **where: object) -> list[Row]:
        """Rows by their model: the best aligned first, and the ensemble last."""
        return sorted(self.rows(table, **where), key=lambda row: self._places.get(row.model, -1))

    def conditions_in(self, table: str) -> list[Key]:
        """The headline conditions, of the whole or of a group, that a table covers."""
        shown = {arm.key for one in (self.data, *self.data.groups.values()) for arm in one.headline}
        rows = (row for row in self.ranked(table) if getattr(row, "method", "robust") == "robust")
        return list(dict.fromkeys(row.key for row in rows if row.key in shown))

    def budget_series(self) -> list[list[Row]]:
        """The rows of `budgets` that share a model and a control, by rising budget."""
        series: dict[Key, list[Row]] = {}
        for row in self.ranked("budgets", method="robust"):
            series.setdefault(Key(row.model, row.control), []).append(row)
        return list(series.values())

    @cached_property
    def _places(self) -> dict[str, int]:
        best = {arm.model: -2.0 for arm in self.data.conditions}
        for row in self.rows("alignment", method="robust", headline=True):
            best[row.model] = max(row.r, best.get(row.model, -2))
        best[ENSEMBLE] = -3
        return {model: n for n, model in enumerate(sorted(best, key=lambda model: -best[model]))}

    @cached_property
    def headline(self) -> list[Row]:
        """The alignments that the opening and its figure both show, best first."""
        rows = self.rows("alignment", method="robust", headline=True)
        return sorted((row for row in rows if row.model != ENSEMBLE), key=lambda row: -row.r)

    @cached_property
    def real_models(self) -> list[str]:
        """Of a simulated study."""
        versions = self.data.frames.versions
        real = versions["model"][versions["source"] != "simulated"]
        return sorted(set(real)) if self.simulated else []

    def label(self, model: str, condition: str = GREEDY, short: Callable[[str], str] = str) -> str:
        plain = condition in (GREEDY, "") or (condition == UNSTATED and model in self._of_one_arm)
        return (
            short(model)
            + ("" if plain else f" ({short(condition)})")
            + REWORDED * ((model, condition) in self.reworded)
            + " [real model]" * (model in self.real_models)
        )

    @property
    def stamps(self) -> list[str]:
        """What every figure and table must say of itself."""
        variant = self.provenance.variant_name
        return ["SIMULATED DATA"] * self.simulated + [f"Variant “{variant}”"] * bool(variant)
