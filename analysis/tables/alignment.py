"""Do models think longest where people do, how far could they, and which do so most?"""

from collections.abc import Mapping
from contextlib import suppress
from itertools import combinations

import numpy as np

from studydb.settings.models import GREEDY
from thinkcost.analysis.dataset import ENSEMBLE, Arm, Dataset, home_blocks
from thinkcost.analysis.methods import METHODS, Method
from thinkcost.analysis.stats import Undefined
from thinkcost.analysis.stats.correlation import (
    Correlation,
    Difference,
    fisher_z,
    holm,
    partial_correlation,
    rank_correlation,
    rank_permutation_p,
    williams,
)
from thinkcost.analysis.tables.table import Table, label, with_interval

CORRELATION = "n_items r ci_low ci_high p covariates"
FEWEST_SIZES = 4


def ceiling(data: Dataset) -> Table:
    table = Table("method reliability ci_low ci_high half_r n_items n_people")
    groups = home_blocks(data.kept).to_numpy()
    for method in METHODS:
        with table.attempt(method=method.name):
            data.require_people()
            covariates = method.covariates(data.blocks, data.panel_length)
            result = method.ceiling(data.rts, groups, covariates, data.rng("halves"))
            table.add(method.name, *result, len(groups))
    return table


def aligned(data: Dataset, method: Method, table: Table) -> dict[Arm, Correlation]:
    """The arms that have an alignment. The table learns why the others have none."""
    found = {}
    for arm in data.arms:
        with table.attempt(label(*arm.key), method.name):
            found[arm] = data.align(arm, method)
    return found


def alignment(data: Dataset, reliabilities: Mapping[str, float]) -> Table:
    table = Table(
        f"model condition method {CORRELATION} p_holm {with_interval('share')} truncated_share"
    )
    if not data.arms:
        table.omit("no model has samples yet")
    for method in METHODS if data.arms else ():
        found = aligned(data, method, table)
        family = [arm for arm in found if arm.greedy]
        adjusted = dict(zip(family, holm(np.array([found[arm].p for arm in family])), strict=True))
        reliability = reliabilities.get(method.name, np.nan)
        for arm, result in found.items():
            rest = (adjusted.get(arm, np.nan), *_share(result, reliability), arm.truncated_share)
            table.add(*arm.key, method.name, *result, *rest)
        with table.attempt(ENSEMBLE, method.name):
            result = _ensemble(data, method)
            truncated = np.mean([arm.truncated_share for arm in data.greedy])
            rest = (np.nan, *_share(result, reliability), float(truncated))
            table.add(ENSEMBLE, GREEDY, method.name, *result, *rest)
    return table


def _ensemble(data: Dataset, method: Method) -> Correlation:
    human = data.human_cost(method)
    data.require_panel()
    cost = np.mean([arm.cost for arm in data.greedy], axis=0)
    return partial_correlation(human, cost, method.covariates(data.blocks, data.panel_length))


def _share(result: Correlation, reliability: float) -> tuple[float, ...]:
    """r² over the ceiling, and the same of r's interval."""
    ends = sorted([result.ci_low**2, result.ci_high**2])
    low = 0 if result.ci_low < 0 < result.ci_high else ends[0]
    return tuple(square / reliability for square in (result.r**2, low, ends[1]))


def comparisons(data: Dataset) -> Table:
    table = Table(
        f"model_a condition_a model_b condition_b method {' '.join(Difference._fields)} p_holm"
    )
    between = list(combinations(data.greedy, 2))
    within = [(a, b) for a in data.greedy for b in data.arms if a.model == b.model and a is not b]
    with table.attempt():
        data.require_panel()
    for method in METHODS:
        arms = set(aligned(data, method, table))
        for family in (between, within):
            found = []
            for a, b in filter(arms.issuperset, family):
                with table.attempt(f"{label(*a.key)} against {label(*b.key)}", method.name):
                    found.append((a, b, _compare(data, a, b, method)))
            adjusted = holm(np.array([result.p for _, _, result in found]))
            for (a, b, result), p_holm in zip(found, adjusted, strict=True):
                table.add(*a.key, *b.key, method.name, *result, p_holm)
    return table


def _compare(data: Dataset, a: Arm, b: Arm, method: Method) -> Difference:
    if not method.robust and a.model != b.model:
        return fisher_z(data.align(a, method), data.align(b, method))
    covariates = method.covariates(data.blocks, (a.length + b.length) / 2)
    return williams(data.human_cost(method), a.cost, b.cost, covariates)


def model_size(data: Dataset) -> Table:
    table = Table("method n_models rho ci_low ci_high p")
    for method in METHODS:
        pairs = []
        for arm in data.greedy:
            with suppress(Undefined, KeyError):
                pairs.append((data.parameters[arm.model], data.align(arm, method).r))
        with table.attempt(method=method.name):
            if len(pairs) < FEWEST_SIZES:
                raise Undefined(
                    f"it needs at least {FEWEST_SIZES} greedy models with an alignment and a "
                    f"known number of parameters, and has {len(pairs)}"
                )
            sizes, alignments = np.array(pairs, dtype=float).T
            if sizes.min() == sizes.max():
                raise Undefined("the models are all of one size")
            result = rank_correlation(sizes, alignments)
            # Among so few models a perfect order comes by luck, and Student's p is too hopeful.
            ends = (
                (result.ci_low, result.ci_high) if result.ci_low < result.ci_high else (None, None)
            )
            p = rank_permutation_p(sizes, alignments, data.rng("sizes"))
            table.add(method.name, result.n, result.r, *ends, p)
    return table
