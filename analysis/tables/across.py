"""Do models think longer in the groups of items, or the tasks, that take participants longer?"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from math import comb
from typing import NamedTuple

import numpy as np
import pandas as pd

from thinkcost.analysis.conditions import ConditionKey, Measured, family
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.methods import METHODS, PAPER, ROBUST, Method
from thinkcost.analysis.stats import ALPHA, Floats, Undefined
from thinkcost.analysis.stats.correlation import (
    Correlation,
    holm_within,
    partial_correlation,
    weighted_correlation,
)
from thinkcost.analysis.stats.covariates import residuals
from thinkcost.analysis.stats.estimates import Estimate, geometric_ratio
from thinkcost.analysis.tables.table import ResultTable, label
from thinkcost.analysis.verdicts import Verdict

POINT_COLUMNS = (
    *("group", "model", "condition", "item_id", "model_cost"),
    *("human_cost_paper", "human_cost_robust", "human_residual", "model_residual"),
)


class AcrossRow(NamedTuple):
    """Nothing is held constant in any of these."""

    key: ConditionKey
    method: str
    n_groups: int
    n_items: int
    r_means: Estimate
    r_weighted: float
    slowest: str
    quickest: str
    rt_ratio: Estimate
    tokens_ratio: Estimate
    times_differ: bool
    p: float  # of `r_means`, or with too few groups for that, of `tokens_ratio`
    p_holm: float = np.nan
    verdict: Verdict = Verdict.NONE


def across_groups(
    data: Dataset,
    conditions: Mapping[ConditionKey, Mapping[str, Measured]],
    withheld: Collection[ConditionKey],
) -> ResultTable[AcrossRow]:
    table = ResultTable(AcrossRow)
    if data.groups_share_items:
        return table
    headline = {one.key for group in data.groups.values() for one in group.headline}
    for method in METHODS:
        rows = []
        for key, own in conditions.items():
            with table.attempt(label(*key), method.name):
                rows.append(_across(data, key, method, own))
        families = [family(row.key, row.key in headline) for row in rows]
        for row, p in zip(rows, holm_within([row.p for row in rows], families), strict=True):
            effect = row.r_means.value if row.r_means.n else np.log(row.tokens_ratio.value)
            # Where participants' times are alike, there is nothing for a model to follow.
            verdict = Verdict.of(effect, p if row.times_differ else 1, row.key in withheld)
            table.add(row._replace(p_holm=p, verdict=verdict))
    return table


def _across(
    data: Dataset, key: ConditionKey, method: Method, conditions: Mapping[str, Measured]
) -> AcrossRow:
    ln_rt, ln_tokens = {}, {}
    for name, condition in conditions.items():
        times = data.groups[name].ln_rts[method]
        if (both := np.isfinite(times + condition.ln_tokens)).any():
            ln_rt[name], ln_tokens[name] = times[both], condition.ln_tokens[both]
    if len(ln_rt) < 2:
        raise Undefined(f"it needs two groups with both measures, and has {len(ln_rt)}")
    sizes = np.array([len(own) for own in ln_rt.values()])
    means = [np.array([own.mean() for own in side.values()]) for side in (ln_rt, ln_tokens)]
    of_means = Correlation(0)
    with suppress(Undefined):
        of_means = partial_correlation(means[0], means[1])
    quickest, *_, slowest = sorted(ln_rt, key=lambda name: ln_rt[name].mean())
    (rt_ratio, rt_p), (tokens_ratio, tokens_p) = (
        geometric_ratio(side[slowest], side[quickest], comb(len(sizes), 2))
        for side in (ln_rt, ln_tokens)
    )
    x, y = (np.concatenate(list(side.values())) for side in (ln_rt, ln_tokens))
    return AcrossRow(
        key=key,
        method=method.name,
        n_groups=len(sizes),
        n_items=int(sizes.sum()),
        r_means=of_means.estimate,
        r_weighted=float(weighted_correlation(x, y, np.repeat(1 / sizes, sizes))),
        slowest=slowest,
        quickest=quickest,
        rt_ratio=rt_ratio,
        tokens_ratio=tokens_ratio,
        times_differ=rt_p < ALPHA,
        p=of_means.p if of_means.n_items else tokens_p,
    )


def group_costs(data: Dataset) -> pd.DataFrame:
    """Tabulate the points that alignment within and across groups of items is made from."""
    groups = {} if data.groups_share_items else data.groups
    parts = []
    for name, group in groups.items():
        for condition in group.measured:
            columns = [name, *condition.key, group.items["item_id"], condition.ln_tokens]
            columns += [group.ln_rts[PAPER], group.ln_rts[ROBUST], *_residuals(group, condition)]
            parts.append(pd.DataFrame(dict(zip(POINT_COLUMNS, columns, strict=True))))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=POINT_COLUMNS)


def _residuals(group: Dataset, condition: Measured) -> Floats:
    """Give the two rows of residuals whose correlation is the robust alignment."""
    found = np.full((2, len(group.items)), np.nan)
    with suppress(Undefined):
        group.align(condition, ROBUST)
        controls = group.controls(ROBUST, condition.length)
        left = residuals([group.ln_rt(ROBUST), condition.ln_tokens], controls)
        found[:, left.rows] = left.values
    return found
