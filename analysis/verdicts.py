"""Gives verdicts on results, and withholds them where too much of the data was excluded."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from studydb.io.imports.piles import TIME_OUT
from studydb.models.status import FINISHED
from studydb.settings.analysis import Analysis
from thinkcost.analysis.conditions import AT_THE_CAP, Measured, ModelCondition
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.stats import ALPHA

# The rules that judge responses, each with the threshold to change. Drop-outs and the
# experimenter's own exclusions are no surprise, and say nothing of the thresholds.
THRESHOLDS = {
    "too_fast": "min_ms_per_word",
    "away": "max_rt_ms",
    "attention": "max_failed_checks",
    "anticipation": "min_rt_ms",
    "lapse": "max_rt_ms",
    "interrupted": "",
    TIME_OUT: "",
}
# A larger share is reported even where the study allows it.
WORTH_TELLING = Analysis().max_excluded_share


class Verdict(StrEnum):
    POSITIVE = "positive"
    NEGATIVE = "negative"
    UNCLEAR = "unclear"
    WITHHELD = "withheld"
    NONE = ""  # there is no estimate

    @classmethod
    def of(cls, effect: float, p: float, withheld: bool) -> "Verdict":
        if np.isnan(p):
            return cls.NONE
        if withheld:
            return cls.WITHHELD
        if p >= ALPHA:
            return cls.UNCLEAR
        return cls.POSITIVE if effect > 0 else cls.NEGATIVE


class HeavyExclusion(NamedTuple):
    """An exclusion of so much that what is left may not stand for the whole."""

    model: str  # empty for the participants' side
    condition: str
    unit: str
    n_all: int
    n_lost: int
    rule: str  # the one that took the most
    setting: str
    value: float
    withheld: bool


class Judge:
    """Gives the verdicts on one dataset."""

    def __init__(self, data: Dataset) -> None:
        self._data, self._allowed = data, data.options.analysis.max_excluded_share
        found = [
            self._of_participants(),
            self._of_covariates(),
            *map(self._of_model, data.measured),
        ]
        self.heavy_exclusions = [one for one in found if one]
        self._withheld = {
            (one.model, one.condition) for one in self.heavy_exclusions if one.withheld
        }

    def withholds(self, *conditions: Measured) -> bool:
        return not self._withheld.isdisjoint([("", ""), *(one.key for one in conditions)])

    def verdict(self, effect: float, p: float, *conditions: Measured) -> Verdict:
        return Verdict.of(effect, p, self.withholds(*conditions))

    def too_few(self, n_left: int, n_all: int) -> bool:
        return bool(n_all - n_left > self._allowed * n_all)

    def of_answers(self, effect: float, p: float, *conditions: ModelCondition) -> Verdict:
        """Judge a result that needs these conditions' answers, but no count of tokens."""
        return self.verdict(effect, p, *filter(self._seldom_finished, conditions))

    def _seldom_finished(self, condition: ModelCondition) -> bool:
        finished = np.unique(condition.item[condition.samples["status"].isin(FINISHED)])
        return self.too_few(len(finished), condition.asked.sum())

    def _of_participants(self) -> HeavyExclusion | None:
        data = self._data
        lost = data.trials[data.trials["excluded"].isin(THRESHOLDS)]
        gone = int((~data.answered[lost["item"].unique()]).sum())
        counts = {
            "items": (gone, gone + int(data.answered.sum())),
            "trials": (len(lost), len(lost) + len(data.kept)),
        }
        shares = {unit: n_lost / max(n_all, 1) for unit, (n_lost, n_all) in counts.items()}
        unit = max(shares, key=shares.__getitem__)
        if shares[unit] <= min(self._allowed, WORTH_TELLING):
            return None
        rule = _commonest(lost["excluded"])
        threshold = THRESHOLDS[rule]
        asked = {threshold, "max_lapse_share" if rule == "away" else threshold} & data.options.asked
        return HeavyExclusion(
            model="",
            condition="",
            unit=unit,
            n_all=counts[unit][1],
            n_lost=counts[unit][0],
            rule=rule,
            setting=threshold and f"exclusions.{threshold}",
            value=getattr(data.rules, threshold, np.nan),
            withheld=shares[unit] > self._allowed and not asked,
        )

    def _of_covariates(self) -> HeavyExclusion | None:
        n_all, n_lost = int(self._data.answered.sum()), int(self._data.lacks_covariate.sum())
        if n_lost <= min(self._allowed, WORTH_TELLING) * n_all:
            return None
        return HeavyExclusion(
            model="",
            condition="",
            unit="items",
            n_all=n_all,
            n_lost=n_lost,
            rule="no_covariate",
            setting="analysis.covariates",
            value=np.nan,
            withheld=n_lost > self._allowed * n_all,
        )

    def _of_model(self, measured: Measured) -> HeavyExclusion | None:
        """Count the items that it was asked, and that are left without thinking tokens."""
        asked = np.all([one.asked for one in measured.members], axis=0)
        gone = asked & np.isnan(measured.ln_tokens)
        share = gone.sum() / max(asked.sum(), 1)
        if share <= min(self._allowed, WORTH_TELLING):
            return None
        rows = pd.concat(one.samples[gone[one.item]] for one in measured.members)
        rule = _commonest(rows["excluded"][rows["excluded"] != ""])
        return HeavyExclusion(
            model=measured.key.model,
            condition=measured.key.condition,
            unit="items",
            n_all=int(asked.sum()),
            n_lost=int(gone.sum()),
            rule=rule,
            setting="max_tokens" if rule in AT_THE_CAP else "",
            value=np.nan,
            withheld=bool(share > self._allowed),
        )


def _commonest(reasons: pd.Series) -> str:
    return str(reasons.value_counts().sort_index().idxmax())
