"""Do thinking tokens predict response time beyond their rivals, and the rivals beyond them?"""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from thinkcost.analysis.conditions import ConditionKey, ModelCondition
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.methods import ROBUST
from thinkcost.analysis.predictors import Measure, rivals
from thinkcost.analysis.stats import ALPHA
from thinkcost.analysis.stats.correlation import Correlation, holm_within
from thinkcost.analysis.stats.estimates import Estimate
from thinkcost.analysis.tables.alignment import aligned
from thinkcost.analysis.tables.table import ResultTable, label
from thinkcost.analysis.verdicts import Judge, Verdict


class RivalFinding(StrEnum):
    """Which of the two adds significantly to the other."""

    TOKENS = "tokens"
    PREDICTOR = "predictor"
    BOTH = "both"
    SHARED = "shared"  # neither does, though one predicts response time by itself
    NEITHER = "neither"
    WITHHELD = "withheld"


class PredictorRow(NamedTuple):
    key: ConditionKey
    method: str
    headline: bool
    predictor: str
    source: str
    correlation: Correlation
    p_holm: float
    verdict: Verdict
    tokens_r: float
    tokens_given_predictor: Estimate
    tokens_p_holm: float
    predictor_given_tokens: Estimate
    predictor_p_holm: float
    finding: RivalFinding


class _Contest(NamedTuple):
    """Four correlations with response time, on the items that have both measures."""

    condition: ModelCondition
    rival: Measure
    rival_alone: Correlation
    tokens_alone: Correlation
    rival_adds: Correlation
    tokens_add: Correlation


def predictors(
    data: Dataset, judge: Judge, backtracks: Mapping[int, int]
) -> ResultTable[PredictorRow]:
    table = ResultTable(PredictorRow)
    offered = {one: rivals(data, one, backtracks) for one in data.conditions}
    for name in data.options.analysis.predictors:
        if not any(rival.name == name for own in offered.values() for rival in own):
            table.omit("no model has that measure", f"`{name}`")
    contests = []
    with_rivals = [one for one in data.conditions if offered[one]]
    for condition in aligned(data, ROBUST, table, with_rivals):
        for rival in offered[condition]:
            with table.attempt(f"`{rival.name}` of {label(*condition.key)}"):
                contests.append(_contest(data, condition, rival))

    families = [data.family(one.condition) for one in contests]
    of_rivals = [one.rival_alone.p for one in contests] + [one.rival_adds.p for one in contests]
    rival_alone, rival_adds = holm_within(of_rivals, 2 * families).reshape(2, -1)
    # Each rival puts the same claim about tokens to another test, so here a family is one rival's.
    by_rival = [(family, *one.rival[:2]) for family, one in zip(families, contests, strict=True)]
    tokens_alone = holm_within([one.tokens_alone.p for one in contests], by_rival)
    tokens_add = holm_within([one.tokens_add.p for one in contests], by_rival)
    for n, one in enumerate(contests):
        withheld = judge.withholds(one.condition) or judge.too_few(
            one.rival_alone.n_items, data.align(one.condition, ROBUST).n_items
        )
        finding = _finding(
            tokens_add=tokens_add[n] < ALPHA and one.tokens_add.r > 0,
            rival_adds=rival_adds[n] < ALPHA,
            alone=rival_alone[n] < ALPHA or (tokens_alone[n] < ALPHA and one.tokens_alone.r > 0),
        )
        row = PredictorRow(
            key=one.condition.key,
            method=ROBUST.name,
            headline=one.condition in data.headline,
            predictor=one.rival.name,
            source=one.rival.source,
            correlation=one.rival_alone,
            p_holm=rival_alone[n],
            verdict=Verdict.of(one.rival_alone.r, rival_alone[n], withheld),
            tokens_r=one.tokens_alone.r,
            tokens_given_predictor=one.tokens_add.estimate,
            tokens_p_holm=tokens_add[n],
            predictor_given_tokens=one.rival_adds.estimate,
            predictor_p_holm=rival_adds[n],
            finding=RivalFinding.WITHHELD if withheld else finding,
        )
        table.add(row)
    return table


def _contest(data: Dataset, condition: ModelCondition, rival: Measure) -> _Contest:
    lacking = np.isnan(condition.ln_tokens + rival.values)
    tokens, values = (np.where(lacking, np.nan, v) for v in (condition.ln_tokens, rival.values))
    return _Contest(
        condition,
        rival,
        rival_alone=data.correlate(values, condition, ROBUST),
        tokens_alone=data.correlate(tokens, condition, ROBUST),
        rival_adds=data.correlate(values, condition, ROBUST, tokens),
        tokens_add=data.correlate(tokens, condition, ROBUST, values),
    )


def _finding(*, tokens_add: bool, rival_adds: bool, alone: bool) -> RivalFinding:
    if tokens_add:
        return RivalFinding.BOTH if rival_adds else RivalFinding.TOKENS
    if rival_adds:
        return RivalFinding.PREDICTOR
    return RivalFinding.SHARED if alone else RivalFinding.NEITHER
