"""Do models think longest where participants do, and how far could they?"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import numpy as np

from thinkcost.analysis.conditions import (
    ENSEMBLE,
    ConditionKey,
    ConditionKind,
    Measured,
    best_length,
)
from thinkcost.analysis.dataset import Dataset, home_blocks
from thinkcost.analysis.methods import METHODS, ROBUST, Method
from thinkcost.analysis.stats import Undefined
from thinkcost.analysis.stats.attenuation import Corrected, corrected_correlation
from thinkcost.analysis.stats.ceiling import Ceiling, fitted_ceiling, split_half_ceiling
from thinkcost.analysis.stats.correlation import (
    Correlation,
    holm_within,
    rank_correlation,
    rank_permutation_p,
)
from thinkcost.analysis.stats.estimates import Estimate
from thinkcost.analysis.tables.table import ResultTable, label
from thinkcost.analysis.verdicts import Judge, Verdict

FEWEST_SIZES = 4
AnyMeasured = TypeVar("AnyMeasured", bound=Measured)


class CeilingRow(NamedTuple):
    method: str
    ceiling: Ceiling
    n_people: int


class Finding(NamedTuple):
    """A correlation with its verdict. The defaults stand for one that the data cannot give."""

    correlation: Correlation = Correlation(0)
    p_holm: float = np.nan
    verdict: Verdict = Verdict.NONE


class AlignmentRow(NamedTuple):
    key: ConditionKey
    method: str
    correlation: Correlation
    p_holm: float
    share: Estimate
    truncated_share: float
    kind: ConditionKind
    headline: bool
    verdict: Verdict
    corrected: Corrected

    @property
    def finding(self) -> Finding:
        return Finding(self.correlation, self.p_holm, self.verdict)


class SizeRow(NamedTuple):
    method: str
    n_models: int
    rho: float
    ci_low: float
    ci_high: float
    p: float


def ceiling(data: Dataset) -> ResultTable[CeilingRow]:
    table = ResultTable(CeilingRow)
    for method in METHODS:
        with table.attempt(method=method.name):
            data.require_single_trials()
            if method.robust:
                controls = data.controls(method, data.length.values)
                result = fitted_ceiling(data.rts, data.speeds, controls)
            else:
                blocks = home_blocks(data.rts.person, data.blocks[data.rts.item])
                result = split_half_ceiling(data.rts, blocks, data.rng("halves"))
            table.add(CeilingRow(method=method.name, ceiling=result, n_people=data.n_people))
    return table


def ceiling_of_task(data: Dataset) -> float:
    """Give the noise ceiling, as an r, with word count as the length. No model can move it."""
    words = best_length(data.ln_words, data.ln_words, data.answered).values
    with suppress(Undefined):
        data.require_single_trials()
        ceiling = fitted_ceiling(data.rts, data.speeds, data.controls(ROBUST, words))
        return float(np.sqrt(ceiling.reliability))
    return np.nan


def aligned(
    data: Dataset, method: Method, table: ResultTable[Any], conditions: Sequence[AnyMeasured]
) -> dict[AnyMeasured, Correlation]:
    """Align each condition that can be, and note in the table why the others cannot."""
    found = {}
    for condition in conditions:
        with table.attempt(label(*condition.key), method.name):
            found[condition] = data.align(condition, method)
    return found


def adjusted(data: Dataset, p: Mapping[Measured, float]) -> dict[Measured, float]:
    """Adjust by Holm within the headline, and within the rest. The ensemble stands alone."""
    families = [data.family(one) for one in p]
    return dict(zip(p, holm_within(list(p.values()), families).tolist(), strict=True))


def findings(
    data: Dataset, judge: Judge, found: Mapping[Measured, Correlation]
) -> dict[Measured, Finding]:
    """Adjust the conditions' correlations for one another, and judge them."""
    p_holm = adjusted(data, {one: result.p for one, result in found.items()})
    return {
        one: Finding(result, p_holm[one], judge.verdict(result.r, p_holm[one], one))
        for one, result in found.items()
    }


def alignment(
    data: Dataset, judge: Judge, ceilings: Sequence[CeilingRow]
) -> ResultTable[AlignmentRow]:
    table = ResultTable(AlignmentRow)
    if not data.conditions:
        table.omit("no model has samples yet")
    elif len(data.main) > 1 and not data.ensemble:
        table.omit("fewer than two models have token counts for most items", ENSEMBLE)
    for model in data.main if data.ensemble else ():
        if model not in data.in_ensemble:
            reason = "it has token counts for at most half as many items as another model"
            table.omit(reason, f"{model.model} in the ensemble")
    for method in METHODS:
        found = findings(data, judge, aligned(data, method, table, data.measured))
        limit = next((row.ceiling for row in ceilings if row.method == method.name), None)
        for condition, (result, p_holm, verdict) in found.items():
            row = AlignmentRow(
                key=condition.key,
                method=method.name,
                correlation=result,
                p_holm=p_holm,
                share=_share(result, limit),
                truncated_share=condition.truncated_share,
                kind=condition.kind,
                headline=condition in data.headline,
                verdict=verdict,
                corrected=corrected_correlation(
                    data.ln_rt(method),
                    condition.ln_tokens,
                    condition.noise,
                    data.controls(method, condition.length),
                ),
            )
            table.add(row)
    return table


def _share(result: Correlation, limit: Ceiling | None) -> Estimate:
    """Divide r² and its interval by the participants' reliability, unless that would mislead."""
    if not limit or result.r < 0 or limit.ci_low < result.r**2:
        return Estimate(result.n_items)
    ends = np.array([result.r, max(result.ci_low, 0), result.ci_high])
    return Estimate(result.n_items, *np.minimum(ends**2 / limit.reliability, 1))


def model_size(data: Dataset) -> ResultTable[SizeRow]:
    table = ResultTable(SizeRow)
    for method in METHODS if len(data.main) >= FEWEST_SIZES else ():
        pairs = []
        for condition in data.main:
            with suppress(Undefined, KeyError):
                pairs.append((data.parameters[condition.model], data.align(condition, method).r))
        with table.attempt(method=method.name):
            if len(pairs) < FEWEST_SIZES:
                raise Undefined(
                    f"it needs at least {FEWEST_SIZES} models with an alignment and a "
                    f"known number of parameters, and has {len(pairs)}"
                )
            sizes, alignments = np.array(pairs, dtype=float).T
            if sizes.min() == sizes.max():
                raise Undefined("the models are all of one size")
            result = rank_correlation(sizes, alignments)
            # Among so few models a perfect order comes by luck, and Student's p is too hopeful.
            perfect = result.ci_low == result.ci_high
            row = SizeRow(
                method=method.name,
                n_models=result.n_items,
                rho=result.r,
                ci_low=np.nan if perfect else result.ci_low,
                ci_high=np.nan if perfect else result.ci_high,
                p=rank_permutation_p(sizes, alignments, data.rng("sizes")),
            )
            table.add(row)
    return table
