"""A dataset with its tables: what figures, sentences and the report are made from."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from types import SimpleNamespace

import pandas as pd

from studydb.io.imports.bulk import UNSTATED
from studydb.models.services import is_own_address
from studydb.settings.models import GREEDY
from thinkcost.analysis.conditions import ENSEMBLE, ConditionKey
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.provenance import Provenance
from thinkcost.analysis.tables import Tables

REWORDED = "†"


def footnote(texts: Iterable[str]) -> str:
    """Give the note that explains `REWORDED`, if any of these texts has that mark."""
    is_marked = any(REWORDED in text for text in texts)
    return f"{REWORDED} Not the wording that participants read." if is_marked else ""


class Row(SimpleNamespace):
    """A row of a result table, with its columns as attributes."""

    @property
    def key(self) -> ConditionKey:
        return ConditionKey(self.model, self.condition)

    def estimate(self, column: str) -> tuple[float, float, float]:
        """Give a value with its interval: the column's own, or else the row's `ci`."""
        cells = vars(self)
        ends = column if f"{column}_low" in cells else "ci"
        return cells[column], cells[f"{ends}_low"], cells[f"{ends}_high"]


def rows_of(table: pd.DataFrame) -> list[Row]:
    return [Row(**record) for record in table.to_dict("records")]


class Evidence:
    """Looks up rows of the result tables, and names the models and groups in them.

    A headline condition is one that stands for its model on the report's first screen: the
    model's main condition, or each of its conditions if it has no main one.
    """

    def __init__(self, data: Dataset, tables: Tables, provenance: Provenance) -> None:
        self.data, self.provenance = data, provenance
        self.simulated = data.frames.simulated
        self.reworded = {one.key for one in data.conditions if one.instructions}
        conditions_of = Counter(one.model for one in data.conditions)
        # These conditions are labelled with their model's name alone.
        self._unnamed = {ConditionKey(ENSEMBLE, GREEDY)} | {
            one.key
            for one in data.conditions
            if one.main or (one.name == UNSTATED and conditions_of[one.model] == 1)
        }
        self.tables = {name: self._marked(table) for name, table in tables.items()}
        self._rows: dict[str, list[Row]] = {}

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add the column `participants_wording`, if any condition had other instructions."""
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
        """Find the rows with these values. A table that this analysis lacks has none."""
        if table not in self._rows:
            self._rows[table] = rows_of(self.tables[table]) if table in self.tables else []
        return [row for row in self._rows[table] if where.items() <= vars(row).items()]

    def row(self, table: str, /, **where: object) -> Row | None:
        return next(iter(self.rows(table, **where)), None)

    def by_condition(self, table: str, /, **where: object) -> dict[tuple[str, str], Row]:
        """Index the rows with these values by their model and condition."""
        return {row.key: row for row in self.rows(table, **where)}

    def ranked(self, table: str, /, **where: object) -> list[Row]:
        """Sort rows by their model: the best aligned first, and the ensemble last."""
        return sorted(self.rows(table, **where), key=lambda row: self._places.get(row.model, -1))

    def shown(self, table: str) -> list[Row]:
        """Take the robust method's rows of the headline conditions, of the whole or of a group."""
        parts = self.data, *self.data.groups.values()
        keys = {one.key for data in parts for one in data.headline}
        rows = (row for row in self.ranked(table) if getattr(row, "method", "robust") == "robust")
        return [row for row in rows if row.key in keys]

    def budget_series(self) -> list[list[Row]]:
        """Group the rows of `budgets` that share a model and a control, by rising budget."""
        series: dict[ConditionKey, list[Row]] = {}
        for row in self.ranked("budgets", method="robust"):
            series.setdefault(ConditionKey(row.model, row.control), []).append(row)
        return list(series.values())

    @cached_property
    def _places(self) -> dict[str, int]:
        """Each model's rank. As r is at least −1, −2 puts a model with no r after the others."""
        best = {one.model: -2.0 for one in self.data.conditions}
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
    def rivals(self) -> dict[str, list[Row]]:
        """Each rival's rows of `predictors`: those of headline conditions, where it has any."""
        found: dict[str, list[Row]] = {}
        for row in self.ranked("predictors"):
            found.setdefault(self.rival(row), []).append(row)
        return {name: [r for r in rows if r.headline] or rows for name, rows in found.items()}

    @cached_property
    def studies(self) -> dict[str, "Evidence"]:
        """Each of the compared studies, without its tables; or else this one, under no name."""
        if not self.data.combined:
            return {"": self}
        about = self.provenance.studies
        return {
            name: Evidence(data, {}, about.get(name, Provenance()))
            for name, data in self.data.groups.items()
        }

    @property
    def too_little_left(self) -> bool:
        """Whether so much of the participants' data was excluded that nothing gets a verdict."""
        return bool(self.rows("losses", group="", model="", withheld=True))

    @cached_property
    def other_addresses(self) -> dict[str, set[str]]:
        """By model, the addresses that answered in place of the provider that its settings name."""
        found: dict[str, set[str]] = {}
        for one in self.data.conditions:
            if one.spec.get("provider") or one.spec.get("trace") == "hidden":
                for address in one.samples["address"].dropna().unique():
                    if not is_own_address(address):
                        found.setdefault(one.model, set()).add(address)
        return found

    @cached_property
    def real_models(self) -> list[str]:
        """The models of a simulated study that really ran."""
        if not self.simulated or self.data.combined:
            return []
        versions = self.data.frames.versions
        real = set(versions["model"][versions["source"] != "simulated"])
        return sorted(real - self.other_addresses.keys())

    def label(self, model: str, condition: str = "", short: Callable[[str], str] = str) -> str:
        """Name a model, with its condition unless that is its main one."""
        label = short(model)
        if condition and (model, condition) not in self._unnamed:
            label += f" ({short(condition)})"
        if (model, condition) in self.reworded:
            label += REWORDED
        return f"{label} [real model]" if model in self.real_models else label

    def name(self, row: Row) -> str:
        return self.label(*row.key)

    def group(self, name: str, short: Callable[[str], str] = str) -> str:
        """Name a group. Among compared studies, a simulated one says so."""
        simulated = self.data.combined and self.studies[name].simulated
        return f"{short(name)} (simulated)" if simulated else short(name)

    @staticmethod
    def rival(row: Row) -> str:
        """Name a row's rival. The name of a user's own column stays as it is."""
        is_own = row.source in ("items", "imported")
        return str(row.predictor if is_own else row.predictor.replace("_", " "))

    @property
    def stamps(self) -> list[str]:
        """The warnings to print on every figure and table, such as that the data are simulated."""
        stamps = ["SIMULATED DATA"] if self.simulated else []
        if variant := self.provenance.variant_name:
            stamps.append(f"Variant “{variant}”")
        return stamps
