"""Means, proportions, votes and the within-item slope, each with its 95% interval."""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, stdtr, stdtrit

from thinkcost.analysis.stats import ALPHA, ROUNDING, Z95, Floats, Ints, Undefined

# A standard error from fewer clusters than this is itself too uncertain to report.
FEWEST_CLUSTERS = 5
# The interval of a ratio says nothing beyond this, as with groups of two items, and can overflow.
WIDEST_MARGIN = np.log(1e6)


class Estimate(NamedTuple):
    """A value with its 95% interval. NaN stands for what the data cannot give."""

    n: int
    value: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan


class McNemar(NamedTuple):
    share_a: float
    share_b: float
    only_a: int
    only_b: int
    change: Estimate  # b - a
    p: float


class Slope(NamedTuple):
    n_items: int
    n_responses: int
    slope: float
    se: float
    ci_low: float
    ci_high: float
    p: float


def t_test(value: float, se: float, df: float, tests: int = 1) -> tuple[float, float, float]:
    """Give a value's interval and its p against 0, both by Bonferroni's rule for `tests`."""
    margin = float(stdtrit(df, 1 - ALPHA / 2 / tests) * se)
    return value - margin, value + margin, min(2 * tests * float(stdtr(df, -abs(value / se))), 1)


def mean(values: Floats, limits: tuple[float, float] = (-np.inf, np.inf)) -> Estimate:
    """Average the known values, with Student's interval cut to the possible `limits`."""
    values = values[np.isfinite(values)]
    n = len(values)
    if n < 2:
        return Estimate(n, *values.tolist())
    margin = stdtrit(n - 1, 0.975) * values.std(ddof=1) / np.sqrt(n)
    low, high = np.clip([values.mean() - margin, values.mean() + margin], *limits)
    return Estimate(n, float(values.mean()), float(low), float(high))


def median(values: Floats) -> float:
    values = values[np.isfinite(values)]
    return float(np.median(values)) if len(values) else np.nan


def proportion(hits: Floats) -> Estimate:
    """Give the share of ones among the known values, with Wilson's interval."""
    hits = hits[np.isfinite(hits)]
    if not len(hits):
        return Estimate(0)
    n, share = len(hits), float(hits.mean())
    margin = Z95 * np.sqrt(n * share * (1 - share) + Z95**2 / 4)
    low, high = ((n * share + Z95**2 / 2 + way * margin) / (n + Z95**2) for way in (-1, 1))
    return Estimate(n, share, float(low) if share > 0 else 0, float(high) if share < 1 else 1)


def clustered_proportion(cluster: Ints, hits: Floats) -> Estimate:
    """Give the share of ones, with an interval that allows for clusters of similar values."""
    cluster, hits = cluster[np.isfinite(hits)], hits[np.isfinite(hits)]
    clusters = np.count_nonzero(np.bincount(cluster))
    if clusters in (0, 1, len(hits)) or hits.min() == hits.max():
        return proportion(hits)
    scores = np.bincount(cluster, hits - hits.mean())
    se = np.sqrt(clusters / (clusters - 1) * (scores @ scores)) / len(hits)
    low, high = np.clip(hits.mean() + stdtrit(clusters - 1, [0.025, 0.975]) * se, 0, 1)
    return Estimate(len(hits), float(hits.mean()), float(low), float(high))


def group_means(group: Ints, values: Floats, size: int) -> Floats:
    """Average the known values in each of `size` groups, NaN for a group with none."""
    known = np.isfinite(values)
    counts = np.bincount(group[known], minlength=size)
    totals = np.bincount(group[known], values[known], minlength=size)
    return np.where(counts > 0, totals / np.maximum(counts, 1), np.nan)


def ln_counts(counts: Floats) -> Floats:
    """Take the log of counts. A zero takes the lowest positive count along the last axis.

    ln(1 + x) would make outliers of the zeros.
    """
    if (counts == 0).any():
        lowest = np.where(counts > 0, counts, np.inf).min(axis=-1, keepdims=True)
        counts = np.where(counts == 0, np.where(np.isfinite(lowest), lowest, 1), counts)
    return np.log(counts)


def geometric_ratio(ln_a: Floats, ln_b: Floats, pairs: int) -> tuple[Estimate, float]:
    """Divide a's geometric mean by b's, and give Welch's p.

    Both allow, by Bonferroni's rule, for a and b being the extremes of so many `pairs`.
    """
    sizes = np.array([len(ln_a), len(ln_b)])
    if sizes.min() < 2 or max(np.ptp(ln_a), np.ptp(ln_b)) < ROUNDING:
        return Estimate(int(sizes.sum())), np.nan
    variances = np.array([ln_a.var(ddof=1), ln_b.var(ddof=1)]) / sizes
    df = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    gap = ln_a.mean() - ln_b.mean()
    low, high, p = t_test(gap, np.sqrt(variances.sum()), df, pairs)
    if high - gap > WIDEST_MARGIN:
        low = high = np.nan
    return Estimate(int(sizes.sum()), *np.exp([gap, low, high])), p


def centred(group: Ints, values: Floats) -> Floats:
    """Subtract from each value the mean of its group."""
    return values - group_means(group, values, group.max(initial=0) + 1)[group]


def plurality(item: Ints, choice: Ints, size: int) -> tuple[Floats, Floats]:
    """Find each item's most frequent choice, and the share of its choices that are that one.

    A tie has no winner, and a single choice no share. NaN stands for those.
    """
    kinds, total = choice.max(initial=0) + 1, np.bincount(item, minlength=size)
    pairs, votes = np.unique(item * kinds + choice, return_counts=True)
    item, choice = np.divmod(pairs, kinds)
    most, winner = np.zeros(size, np.intp), np.full(size, np.nan)
    np.maximum.at(most, item, votes)
    leads = votes == most[item]
    winner[item[leads]] = choice[leads]
    winner[np.bincount(item[leads], minlength=size) > 1] = np.nan
    return winner, most / np.where(total > 1, total, np.nan)


def thirds(values: Floats) -> Floats:
    """Give 0, 1 or 2 for the lowest, middle and highest third. A value on a cut goes below it."""
    if not np.isfinite(values).any():
        return values
    cuts = np.nanquantile(values, [1 / 3, 2 / 3])
    third = (values[:, None] > cuts + ROUNDING).sum(axis=1)
    return np.where(np.isfinite(values), third, np.nan)


def mcnemar(a: Floats, b: Floats) -> McNemar:
    """Run McNemar's exact test of paired 0s and 1s, with Bonett and Price's (2012) interval."""
    paired = np.isfinite(a + b)
    a, b, n = a[paired], b[paired], int(paired.sum())
    if not n:
        raise Undefined("no item has a vote under both conditions")
    only_a, only_b = int((a > b).sum()), int((b > a).sum())
    loss, gain = (only_a + 1) / (n + 2), (only_b + 1) / (n + 2)
    margin = Z95 * np.sqrt((loss + gain - (gain - loss) ** 2) / (n + 2))
    low, high = np.clip([gain - loss - margin, gain - loss + margin], -1, 1).tolist()
    return McNemar(
        share_a=float(a.mean()),
        share_b=float(b.mean()),
        only_a=only_a,
        only_b=only_b,
        change=Estimate(n, (only_b - only_a) / n, low, high),
        p=min(2 * float(bdtr(min(only_a, only_b), only_a + only_b, 0.5)), 1),
    )


def within_item_slope(item: Ints, x: Floats, y: Floats) -> Slope:
    """Regress y on x with item fixed effects and errors clustered by item.

    Items on which x never varies do not move the slope, so they lend it no degrees of freedom.
    """
    known = np.isfinite(x) & np.isfinite(y)
    item, x, y = item[known], centred(item[known], x[known]), centred(item[known], y[known])
    informative = np.isin(item, item[np.abs(x) > ROUNDING])
    item, x, y = item[informative], x[informative], y[informative]
    n, clusters = len(item), len(np.unique(item))
    if clusters < FEWEST_CLUSTERS:
        raise Undefined(
            f"it needs at least {FEWEST_CLUSTERS} items with both right and wrong answers, "
            f"and has {clusters}"
        )
    slope = float(x @ y / (x @ x))
    scores = np.bincount(item, x * (y - slope * x))
    correction = clusters / (clusters - 1) * (n - 1) / (n - 2)
    se = float(np.sqrt(correction * (scores @ scores)) / (x @ x))
    if se < ROUNDING:
        raise Undefined("the measure does not vary within items")
    return Slope(clusters, n, slope, se, *t_test(slope, se, clusters - 1))
