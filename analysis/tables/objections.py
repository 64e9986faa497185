"""Does alignment hold over single trials, and beyond the form of the items' text?"""

from typing import NamedTuple

import numpy as np

from thinkcost.analysis.attributes import surface_features
from thinkcost.analysis.conditions import ConditionKey, Measured
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.methods import METHODS, ROBUST
from thinkcost.analysis.stats.correlation import Explained, explained
from thinkcost.analysis.stats.mixed import Mixed, fit_mixed
from thinkcost.analysis.tables.alignment import Finding, adjusted, aligned, findings
from thinkcost.analysis.tables.table import ResultTable, label
from thinkcost.analysis.verdicts import Judge, Verdict


class MixedRow(NamedTuple):
    key: ConditionKey
    fit: Mixed
    n_people: int
    p_holm: float
    verdict: Verdict


class SurfaceFitRow(NamedTuple):
    method: str
    fit: Explained


class SurfaceRow(NamedTuple):
    key: ConditionKey
    method: str
    finding: Finding
    r_before: float


def mixed(data: Dataset, judge: Judge) -> ResultTable[MixedRow]:
    table = ResultTable(MixedRow)
    fits: dict[Measured, Mixed] = {}
    with table.attempt():
        data.require_single_trials()
        for condition in data.conditions:
            with table.attempt(label(*condition.key)):
                data.align(condition, ROBUST)
                controls = data.controls(ROBUST, condition.length)
                fits[condition] = fit_mixed(data.rts, data.speeds, condition.ln_tokens, controls)
    p_holm = adjusted(data, {one: fit.p for one, fit in fits.items()})
    for one, fit in fits.items():
        used = (np.isfinite(one.ln_tokens + one.length) & ~data.lacks_covariate)[data.rts.item]
        row = MixedRow(
            key=one.key,
            fit=fit,
            n_people=len(np.unique(data.rts.person[used & data.identified])),
            p_holm=p_holm[one],
            verdict=judge.verdict(fit.slope, p_holm[one], one),
        )
        table.add(row)
    return table


def surface(
    data: Dataset, judge: Judge
) -> tuple[ResultTable[SurfaceFitRow], ResultTable[SurfaceRow]]:
    """Find what the text's form explains of response times, and the alignment that it leaves."""
    fits, table = ResultTable(SurfaceFitRow), ResultTable(SurfaceRow)
    conditions = [one for one in data.measured if one in data.headline or one is data.ensemble]
    with table.attempt():
        data.require_people()
        features = surface_features(data.items)
        for method in METHODS:
            human, found = data.ln_rt(method), {}
            with fits.attempt(method=method.name):
                fit = explained(human, features, data.by_block(method))
                fits.add(SurfaceFitRow(method=method.name, fit=fit))
            before = aligned(data, method, table, conditions)
            for condition in before:
                with table.attempt(label(*condition.key), method.name):
                    found[condition] = data.correlate(
                        condition.ln_tokens, condition, method, *features
                    )
            for one, finding in findings(data, judge, found).items():
                table.add(SurfaceRow(one.key, method.name, finding, r_before=before[one].r))
    return fits, table
