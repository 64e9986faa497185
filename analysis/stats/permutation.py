"""Tests whether groups of participants, or of trials, differ in their correlation with a measure.

Such groups share their items, and a smaller group's r is lower by noise alone. Shuffling the
groups' labels keeps both facts.
"""

from collections.abc import Sequence
from math import comb
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from thinkcost.analysis.stats import ALPHA, ROUNDING, Floats, Ints, Responses, Undefined
from thinkcost.analysis.stats.covariates import Covariates
from thinkcost.analysis.stats.differences import Heterogeneity
from thinkcost.analysis.stats.estimates import centred, group_means
from thinkcost.analysis.stats.resampling import batches, mean_of, row_correlations

SHUFFLES = 1999


class Units(NamedTuple):
    """What carries a group's label: participants, or single trials."""

    of_trial: Ints
    group: Ints  # of each unit, or -1 where it is in none
    stratum: Ints  # labels are shuffled only among the units of one


def shuffled_correlations(
    ln_rts: Responses,
    units: Units,
    groups: int,
    measures: Sequence[tuple[Floats, Covariates]],
    rng: np.random.Generator,
    shuffles: int = SHUFFLES,
) -> Floats:
    """Correlate each measure with each group's item means, given the measure's covariates.

    The result is (measures, groups, 1 + shuffles), with the real labels first.
    """
    grouped = units.group[units.of_trial] >= 0
    unit, item, value = units.of_trial[grouped], ln_rts.item[grouped], ln_rts.value[grouped]
    # One group may be slower on every item. Left in, that would be noise in each shuffled group.
    value = value - group_means(units.group[unit], centred(item, value), groups)[units.group[unit]]
    shape = (ln_rts.n_items, len(units.group))
    totals, counts = (sparse.csr_array((v, (item, unit)), shape) for v in (value, item * 0.0 + 1))
    strata = [
        np.flatnonzero((units.stratum == stratum) & (units.group >= 0))
        for stratum in np.unique(units.stratum)
    ]

    def correlations(labels: Ints) -> Floats:
        r = np.empty((len(measures), groups, labels.shape[1]))
        for group in range(groups):
            inside = 1.0 * (labels == group)
            means = np.ascontiguousarray(mean_of(totals @ inside, counts @ inside).T)
            r[:, group] = [row_correlations(means, *measure)[0] for measure in measures]
        return r

    parts = [correlations(units.group[:, None])]
    for size in batches(shuffles, len(units.group) // 20):
        labels = np.repeat(units.group[:, None], size, axis=1)
        for members in strata:
            labels[members] = rng.permuted(labels[members], axis=0)
        parts.append(correlations(labels))
    return np.concatenate(parts, axis=2)


def permutation_test(r: Floats, observed: Floats) -> tuple[Heterogeneity, int, int]:
    """Test that the groups' r differ no more than under shuffled labels.

    `r` is one measure's from `shuffled_correlations`, and `observed` has each group's r as it is
    reported. Also returns the groups whose r is furthest above and below what shuffling gives them.
    """
    defined = np.abs(r).max(axis=0) < 1 - ROUNDING
    if not defined[0] or defined.mean() < 0.5:
        raise Undefined("a group has too few trials")
    r = r[:, defined]
    z = np.arctanh(r) - np.arctanh(r).mean(axis=1, keepdims=True)
    if z.std(axis=1).min() < 1e-6:
        raise Undefined("no block or participant has trials in several groups, to be shuffled")
    weights = 1 / z.var(axis=1)
    statistics = weights @ (z - np.average(z, axis=0, weights=weights)) ** 2
    lowest, *_, highest = np.argsort(z[:, 0], kind="stable").tolist()
    gaps = r[highest] - r[lowest]
    excess = float(gaps[0] - gaps.mean())
    margin = float(ndtri(1 - ALPHA / 2 / comb(len(r), 2)) * gaps.std())
    test = Heterogeneity(
        test="permutation",
        r_highest=observed[highest],
        r_lowest=observed[lowest],
        expected_difference=float(gaps.mean()),
        difference=excess,
        ci_low=excess - margin,
        ci_high=excess + margin,
        statistic=float(statistics[0]),
        df=None,
        p=float(np.mean(statistics >= statistics[0] - 1e-6)),
    )
    return test, highest, lowest
