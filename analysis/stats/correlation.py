"""Partial correlations and tests of the difference between two of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import factorial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr
from scipy.stats import permutation_test, rankdata

from thinkcost.analysis.stats import ROUNDING, Z95, Floats, Ints, Undefined


@dataclass(frozen=True)
class Covariates:
    """What is held constant: numeric columns, and a dummy for each block but one."""

    columns: Sequence[Floats] = ()
    blocks: Ints | None = None


NONE = Covariates()


class Residuals(NamedTuple):
    values: list[Floats]
    rows: Ints  # the rows on which every variable and covariate is known
    k: int  # covariate columns that are not redundant, without the intercept


class Correlation(NamedTuple):
    n: int
    r: float
    ci_low: float
    ci_high: float
    p: float
    k: int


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


def residuals(variables: Sequence[Floats], covariates: Covariates = NONE) -> Residuals:
    """OLS residuals of each variable on the covariates, over the rows where all are known."""
    known = np.column_stack([*variables, *covariates.columns])
    rows = np.flatnonzero(np.isfinite(known).all(axis=1))
    if len(rows) < 4:
        raise Undefined(f"it needs at least 4 items with every measure, and has {len(rows)}")
    raw = known[rows]
    blocks = np.zeros(len(known), np.intp) if covariates.blocks is None else covariates.blocks
    _, block, sizes = np.unique(blocks[rows], return_inverse=True, return_counts=True)
    # Centring within blocks is the same as regressing on their dummies, in linear time.
    means = np.column_stack([np.bincount(block, column) / sizes for column in raw.T])
    centred = raw - means[block]
    count = len(variables)
    y, x = centred[:, :count], centred[:, count:][:, _varies(centred, raw)[count:]]
    slopes, _, rank, _ = np.linalg.lstsq(x, y, rcond=ROUNDING)
    k = int(rank) + len(sizes) - 1
    if len(rows) < k + 4:
        raise Undefined(f"it needs at least {k + 4} items with every measure, and has {len(rows)}")
    left = y - x @ slopes
    if not _varies(left, raw[:, :count]).all():
        raise Undefined("one of the measures does not vary between items, beyond the covariates")
    return Residuals(list(left.T), rows, k)


def _varies(centred: Floats, raw: Floats) -> np.ndarray:
    scale = np.maximum(np.abs(raw).max(axis=0), 1)
    return np.asarray(np.abs(centred).max(axis=0) > ROUNDING * scale)


def _cosine(x: Floats, y: Floats) -> float:
    return float(np.clip(x @ y / np.sqrt((x @ x) * (y @ y)), -1, 1))


def correlation_test(r: float, n: int, k: int = 0) -> Correlation:
    """The t test and Fisher's 95% interval of a correlation on n rows given k covariates."""
    if n < k + 4:
        raise Undefined(f"it needs at least {k + 4} items with every measure, and has {n}")
    if 1 - abs(r) < ROUNDING:
        return Correlation(n, r, r, r, 0.0, k)
    df = n - 2 - k
    z, margin = np.arctanh(r), Z95 / np.sqrt(df - 1)
    p = 2 * stdtr(df, -abs(r) * np.sqrt(df / (1 - r**2)))
    return Correlation(n, r, float(np.tanh(z - margin)), float(np.tanh(z + margin)), float(p), k)


def partial_correlation(x: Floats, y: Floats, covariates: Covariates = NONE) -> Correlation:
    """Pearson's r between the residuals of x and y; without covariates, plain Pearson's r."""
    left = residuals([x, y], covariates)
    return correlation_test(_cosine(*left.values), len(left.rows), left.k)


def rank_correlation(x: Floats, y: Floats, covariates: Covariates = NONE) -> Correlation:
    """Spearman's partial correlation: x, y and the numeric covariates all become ranks."""
    known = np.array([x, y, *covariates.columns])
    known[:, ~np.isfinite(known).all(axis=0)] = np.nan
    # Rounded, so that values which differ only by the order of a sum stay tied.
    x, y, *columns = rankdata(known.round(12), axis=1, nan_policy="omit")
    return partial_correlation(x, y, Covariates(columns, covariates.blocks))


def rank_permutation_p(x: Floats, y: Floats, rng: np.random.Generator) -> float:
    """The p of Spearman's correlation among all orders of x: exact for up to eight values."""
    x, y = rankdata([x, y], axis=1) - (len(x) + 1) / 2
    test = permutation_test(
        [x],
        lambda ranks, axis: np.abs(ranks @ y),
        permutation_type="pairings",
        n_resamples=factorial(8),
        alternative="greater",
        random_state=rng,
    )
    return float(test.pvalue)


def fisher_z(a: Correlation, b: Correlation) -> Difference:
    """Test a - b as if the two came from separate samples."""
    if 1 - max(abs(a.r), abs(b.r)) < ROUNDING:
        raise Undefined("one of the correlations is perfect")
    error = np.sqrt(1 / (a.n - 3 - a.k) + 1 / (b.n - 3 - b.k))
    z = float((np.arctanh(a.r) - np.arctanh(b.r)) / error)
    p = float(2 * ndtr(-abs(z)))
    return Difference("fisher", a.n, b.n, a.r, b.r, a.r - b.r, *_zou(a, b, 0), z, None, p)


def williams(shared: Floats, a: Floats, b: Floats, covariates: Covariates = NONE) -> Difference:
    """Test r(shared, a) - r(shared, b) on the same rows (Williams 1959; Steiger 1980)."""
    (shared, a, b), rows, k = residuals([shared, a, b], covariates)
    r1, r2, c = _cosine(shared, a), _cosine(shared, b), _cosine(a, b)
    if 1 - max(abs(r1), abs(r2), abs(c)) < ROUNDING:
        raise Undefined("two of the three costs are perfectly correlated")
    n = len(rows)
    m = n - k
    determinant = max(1 - r1**2 - r2**2 - c**2 + 2 * r1 * r2 * c, 0)
    variance = 2 * determinant * (m - 1) / (m - 3) + ((r1 + r2) / 2) ** 2 * (1 - c) ** 3
    t = float((r1 - r2) * np.sqrt((m - 1) * (1 + c) / variance))
    overlap = ((c - r1 * r2 / 2) * (1 - r1**2 - r2**2 - c**2) + c**3) / ((1 - r1**2) * (1 - r2**2))
    interval = _zou(correlation_test(r1, n, k), correlation_test(r2, n, k), overlap)
    p = float(2 * stdtr(m - 3, -abs(t)))
    return Difference("williams", n, n, r1, r2, r1 - r2, *interval, t, m - 3, p)


def _zou(a: Correlation, b: Correlation, overlap: float) -> tuple[float, float]:
    """Zou's (2007) 95% interval for a - b, where the two estimates correlate by `overlap`."""

    def margin(u: float, v: float) -> float:
        return float(np.sqrt(max(u**2 + v**2 - 2 * overlap * u * v, 0)))

    return (
        a.r - b.r - margin(a.r - a.ci_low, b.ci_high - b.r),
        a.r - b.r + margin(a.ci_high - a.r, b.r - b.ci_low),
    )


def holm(p: Floats) -> Floats:
    """Holm's (1979) step-down adjustment of a family of p values."""
    order = np.argsort(p, kind="stable")
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)
