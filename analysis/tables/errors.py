"""Do models go wrong where participants do, and do wrong answers take longer?"""

from typing import NamedTuple

import numpy as np

from thinkcost.analysis.conditions import ConditionKey, ModelCondition
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.methods import ROBUST
from thinkcost.analysis.stats import Undefined
from thinkcost.analysis.stats.correlation import Correlation, partial_correlation
from thinkcost.analysis.stats.covariates import Covariates
from thinkcost.analysis.stats.estimates import (
    Estimate,
    Slope,
    ln_counts,
    mean,
    proportion,
    within_item_slope,
)
from thinkcost.analysis.tables.alignment import adjusted
from thinkcost.analysis.tables.table import ResultTable, label
from thinkcost.analysis.verdicts import Judge, Verdict

MOST = 0.75
SHARE = (0.0, 1.0)


class ErrorRow(NamedTuple):
    key: ConditionKey
    n_items: int
    accuracy: Estimate
    point_biserial: Estimate
    p: float
    n_right: int
    human_when_right: Estimate
    n_wrong: int
    human_when_wrong: Estimate
    p_holm: float = np.nan
    verdict: Verdict = Verdict.NONE


class ConsensusRow(NamedTuple):
    correlation: Correlation
    n_most_wrong: int
    human_when_most_wrong: Estimate
    n_most_right: int
    human_when_most_right: Estimate
    verdict: Verdict


class WithinRow(NamedTuple):
    key: ConditionKey
    method: str
    result: Slope
    verdict: Verdict


def errors(data: Dataset, judge: Judge) -> ResultTable[ErrorRow]:
    table = ResultTable(ErrorRow)
    found: dict[ModelCondition, ErrorRow] = {}
    if not data.conditions:
        table.omit("no model has samples yet")
    for condition in data.conditions:
        with table.attempt(label(*condition.key)):
            data.require_scores()
            right = np.where(np.isfinite(data.accuracy), condition.right, np.nan)
            accuracy = proportion(right)
            if not accuracy.n:
                raise Undefined("no item that participants answered has a scored answer")
            result = Correlation(accuracy.n)
            with table.attempt(f"the correlation of {label(*condition.key)}"):
                if accuracy.value in SHARE:
                    raise Undefined(f"every vote is {'right' if accuracy.value else 'wrong'}")
                result = partial_correlation(right, data.accuracy)
            when_right, when_wrong = (mean(data.accuracy[right == v], SHARE) for v in (1, 0))
            found[condition] = ErrorRow(
                key=condition.key,
                n_items=accuracy.n,
                accuracy=accuracy,
                point_biserial=result.estimate,
                p=result.p,
                n_right=when_right.n,
                human_when_right=when_right,
                n_wrong=when_wrong.n,
                human_when_wrong=when_wrong,
            )
    p_holm = adjusted(data, {one: row.p for one, row in found.items()})
    for condition, row in found.items():
        verdict = judge.of_answers(row.point_biserial.value, p_holm[condition], condition)
        table.add(row._replace(p_holm=p_holm[condition], verdict=verdict))
    return table


def consensus(data: Dataset, judge: Judge) -> ResultTable[ConsensusRow]:
    table = ResultTable(ConsensusRow)
    if len(data.main) < 2:
        return table
    with table.attempt():
        data.require_scores()
        if (voters := sum(np.isfinite(one.right).any() for one in data.main)) < 2:
            raise Undefined(f"it needs two models with scored answers, and has {voters}")
        share = data.consensus
        result = partial_correlation(share, data.accuracy, Covariates([data.length.values]))
        wrong, right = (mean(data.accuracy[e], SHARE) for e in (share <= 1 - MOST, share >= MOST))
        row = ConsensusRow(
            correlation=result,
            n_most_wrong=wrong.n,
            human_when_most_wrong=wrong,
            n_most_right=right.n,
            human_when_most_right=right,
            verdict=judge.of_answers(result.r, result.p, *data.main),
        )
        table.add(row)
        for end, word in ((wrong, "wrong"), (right, "right")):
            if not end.n:
                table.omit("there is no such item", f"items that most models got {word}")
    return table


def within_items(data: Dataset, judge: Judge) -> ResultTable[WithinRow]:
    table = ResultTable(WithinRow)
    with table.attempt("participants"):
        data.require_scores()
        slope = within_item_slope(data.rts.item, 1 - data.correct, data.speeds.adjusted(data.rts))
        verdict = judge.verdict(slope.slope, slope.p)
        table.add(
            WithinRow(ConditionKey("people", ""), method=ROBUST.name, result=slope, verdict=verdict)
        )
    for condition in data.sampled:
        with table.attempt(label(*condition.key)):
            wrong = 1 - condition.samples["right"].to_numpy()
            slope = within_item_slope(condition.item, wrong, ln_counts(condition.tokens))
            verdict = judge.verdict(slope.slope, slope.p, condition)
            table.add(WithinRow(condition.key, method="both", result=slope, verdict=verdict))
    return table
