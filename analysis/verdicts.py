"""Gives verdicts on results, and withholds them where too much of the data was excluded."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from itertools import chain
from typing import NamedTuple

import numpy as np

from studydb.io.imports.piles import TIME_OUT
from studydb.models.status import FINISHED
from studydb.settings.analysis import Analysis
from thinkcost.analysis.conditions import AT_THE_CAP, ConditionKey, Measured, ModelCondition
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
EVERY_MODEL = ConditionKey("", "")  # whose results a loss of participants' data touches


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

    def again(self, effect: float, p: float) -> "Verdict":
        """Judge the same data on another effect or p. What was withheld stays so."""
        return self.of(effect, p, self == self.WITHHELD)


class Loss(NamedTuple):
    """An exclusion, which may be of so much that what is left does not stand for the whole."""

    key: ConditionKey
    unit: str
    n_all: int
    n_lost: int
    rule: str  # the one that took the most
    setting: str
    value: float = np.nan
    withheld: bool = False

    @property
    def share(self) -> float:
        return self.n_lost / max(self.n_all, 1)


class Judge:
    """Gives the verdicts on one dataset."""

    def __init__(self, data: Dataset) -> None:
        self._allowed = data.options.analysis.max_excluded_share
        found = [_of_participants(data), _of_covariates(data), *map(_of_model, data.measured)]
        self.losses = [
            loss._replace(withheld=loss.share > self._allowed and not _was_asked_for(loss, data))
            for loss in found
            if loss.share > min(self._allowed, WORTH_TELLING)
        ]
        self._withheld = {loss.key for loss in self.losses if loss.withheld}

    def withholds(self, *conditions: Measured) -> bool:
        return not self._withheld.isdisjoint([EVERY_MODEL, *(one.key for one in conditions)])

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


def _of_participants(data: Dataset) -> Loss:
    """Count the items or the trials that the rules took, whichever are the larger share."""
    lost = data.trials[data.trials["excluded"].isin(THRESHOLDS)]
    gone = int((~data.answered[lost["item"].unique()]).sum())
    rule = _commonest(lost["excluded"])
    threshold = THRESHOLDS.get(rule, "")
    cause = rule, threshold and f"exclusions.{threshold}", getattr(data.rules, threshold, np.nan)
    items = Loss(EVERY_MODEL, "items", gone + int(data.answered.sum()), gone, *cause)
    trials = Loss(EVERY_MODEL, "trials", len(lost) + len(data.kept), len(lost), *cause)
    return max(items, trials, key=lambda loss: loss.share)


def _of_covariates(data: Dataset) -> Loss:
    n_all, n_lost = int(data.answered.sum()), int(data.lacks_covariate.sum())
    return Loss(EVERY_MODEL, "items", n_all, n_lost, "no_covariate", "analysis.covariates")


def _of_model(measured: Measured) -> Loss:
    """Count the items that it was asked, and that are left without thinking tokens."""
    asked = np.all([one.asked for one in measured.members], axis=0)
    gone = asked & np.isnan(measured.ln_tokens)
    reasons = (one.samples["excluded"].array[gone[one.item]] for one in measured.members)
    rule = _commonest(chain(*reasons))
    setting = "max_tokens" if rule in AT_THE_CAP else ""
    return Loss(measured.key, "items", int(asked.sum()), int(gone.sum()), rule, setting)


def _was_asked_for(loss: Loss, data: Dataset) -> bool:
    """Tell whether a variant sets a threshold of the rule that took the most."""
    also = ["max_lapse_share"] if loss.rule == "away" else []
    return not data.options.asked.isdisjoint([loss.setting.removeprefix("exclusions."), *also])


def _commonest(reasons: Iterable[str]) -> str:
    counts = Counter(reason for reason in reasons if reason)
    return max(sorted(counts), key=counts.__getitem__, default="")
