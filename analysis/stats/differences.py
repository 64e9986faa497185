"""Tests of differences between correlations."""

from collections.abc import Sequence
from math import comb
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri, stdtr

from thinkcost.analysis.stats import ALPHA, ROUNDING, Floats, Undefined
from thinkcost.analysis.stats.correlation import Correlation, correlation_test, cosine
from thinkcost.analysis.stats.covariates import NONE, Covariates, residuals


class Heterogeneity(NamedTuple):
    """`difference` is the highest r less the lowest, beyond what is expected by chance."""

    test: str
    r_highest: float
    r_lowest: float
    expected_difference: float
    difference: float
    ci_low: float
    ci_high: float
    statistic: float
    df: int | None
    p: float


class Difference(NamedTuple):
    test: str
    n_a: int
    n_b: int
    r_a: float
    r_b: float
    difference: float
    ci_low: float
    ci_high: float
    statistic: float
    df: int | None
    p: float


def fisher_z(a: Correlation, b: Correlation) -> Difference:
    """Test a - b as if the two came from separate samples."""
    (z_a, z_b), weights = _fisher_scale([a, b])
    z = float((z_a - z_b) / np.sqrt((1 / weights).sum()))
    return _difference("fisher", a, b, overlap=0, statistic=z, df=None, p=float(2 * ndtr(-abs(z))))


def heterogeneity(separate: Sequence[Correlation]) -> Heterogeneity:
    """Test that correlations from separate items are all one. For two, this is Fisher's z."""
    z, weights = _fisher_scale(separate)
    statistic = float(weights @ (z - np.average(z, weights=weights)) ** 2)
    # The extremes were picked out of every pair, so their interval is Bonferroni's for all pairs.
    wide = float(ndtri(1 - ALPHA / 2 / comb(len(z), 2)))
    highest, lowest = (
        correlation_test(one.r, one.n_items, one.covariates, wide)
        for one in (separate[int(z.argmax())], separate[int(z.argmin())])
    )
    low, high = _zou(highest, lowest, overlap=0)
    return Heterogeneity(
        test="chi-square",
        r_highest=highest.r,
        r_lowest=lowest.r,
        expected_difference=0,
        difference=highest.r - lowest.r,
        ci_low=low,
        ci_high=high,
        statistic=statistic,
        df=len(z) - 1,
        p=float(chdtrc(len(z) - 1, statistic)),
    )


def _fisher_scale(results: Sequence[Correlation]) -> tuple[Floats, Floats]:
    """Give each r as Fisher's z, and the inverse of its variance."""
    if any(1 - abs(one.r) < ROUNDING for one in results):
        raise Undefined("one of the correlations is perfect")
    weights = [one.n_items - 3.0 - one.covariates for one in results]
    return np.arctanh([one.r for one in results]), np.array(weights)


def williams(shared: Floats, a: Floats, b: Floats, covariates: Covariates = NONE) -> Difference:
    """Test r(shared, a) - r(shared, b) on the same rows (Williams 1959; Steiger 1980)."""
    (shared, a, b), rows, k = residuals([shared, a, b], covariates)
    r1, r2, c = float(cosine(shared, a)), float(cosine(shared, b)), float(cosine(a, b))
    if 1 - max(abs(r1), abs(r2), abs(c)) < ROUNDING:
        raise Undefined("two of the three measures are perfectly correlated")
    df = len(rows) - k - 3
    t, p = map(float, williams_t(r1, r2, c, df))
    overlap = ((c - r1 * r2 / 2) * (1 - r1**2 - r2**2 - c**2) + c**3) / ((1 - r1**2) * (1 - r2**2))
    first, second = (correlation_test(r, len(rows), k) for r in (r1, r2))
    return _difference("williams", first, second, overlap=overlap, statistic=t, df=df, p=p)


def williams_t(
    r1: Floats | float, r2: Floats | float, c: Floats | float, df: int
) -> tuple[Floats, Floats]:
    """Give the t and p of r1 - r2, where the two measures that are compared correlate by c."""
    determinant = np.maximum(1 - r1**2 - r2**2 - c**2 + 2 * r1 * r2 * c, 0)
    variance = 2 * determinant * (df + 2) / df + ((r1 + r2) / 2) ** 2 * (1 - c) ** 3
    t = (r1 - r2) * np.sqrt((df + 2) * (1 + c) / variance)
    return t, 2 * stdtr(df, -np.abs(t))


def _difference(
    test: str,
    a: Correlation,
    b: Correlation,
    *,
    overlap: float,
    statistic: float,
    df: int | None,
    p: float,
) -> Difference:
    low, high = _zou(a, b, overlap)
    return Difference(
        test=test,
        n_a=a.n_items,
        n_b=b.n_items,
        r_a=a.r,
        r_b=b.r,
        difference=a.r - b.r,
        ci_low=low,
        ci_high=high,
        statistic=statistic,
        df=df,
        p=p,
    )


def _zou(a: Correlation, b: Correlation, overlap: float) -> tuple[float, float]:
    """Give Zou's (2007) interval for a - b, where the two estimates correlate by `overlap`."""

    def margin(u: float, v: float) -> float:
        return float(np.sqrt(max(u**2 + v**2 - 2 * overlap * u * v, 0)))

    return (
        a.r - b.r - margin(a.r - a.ci_low, b.ci_high - b.r),
        a.r - b.r + margin(a.ci_high - a.r, b.r - b.ci_low),
    )
