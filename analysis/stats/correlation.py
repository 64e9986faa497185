"""Partial correlations, and Holm's adjustment for testing many."""

from collections.abc import Hashable, Sequence
from itertools import combinations, permutations
from math import factorial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtr

from thinkcost.analysis.stats import ROUNDING, Z95, Floats, Undefined
from thinkcost.analysis.stats.covariates import NONE, Covariates, project, residuals
from thinkcost.analysis.stats.estimates import Estimate

EXACT_UP_TO = 8


class Correlation(NamedTuple):
    n_items: int
    r: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    p: float = np.nan
    covariates: int = 0  # columns that are not redundant, without the intercept

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.n_items, self.r, self.ci_low, self.ci_high)


class Explained(NamedTuple):
    n_items: int
    n_features: int
    r_squared: float
    adjusted_r_squared: float
    p: float


def cosine(x: Floats, y: Floats) -> Floats:
    """Give Pearson's r of centred values, along the last axis."""
    return np.asarray(np.clip(np.vecdot(x, y) / np.sqrt(np.vecdot(x, x) * np.vecdot(y, y)), -1, 1))


def correlation_p(r: Floats | float, df: int) -> Floats:
    return np.asarray(2 * stdtr(df, -np.abs(r) * np.sqrt(df / (1 - r**2))))


def fisher_interval(r: Floats | float, df: int, z: float = Z95) -> tuple[Floats, Floats]:
    margin = z / np.sqrt(df - 1)
    return np.tanh(np.arctanh(r) - margin), np.tanh(np.arctanh(r) + margin)


def correlation_test(r: float, n: int, k: int = 0, z: float = Z95) -> Correlation:
    """Give the t test and Fisher's 95% interval of a correlation on n rows given k covariates."""
    if n < k + 4:
        raise Undefined(f"it needs at least {k + 4} items with every measure, and has {n}")
    low, high, p = r, r, 0.0
    if 1 - abs(r) >= ROUNDING:
        low, high = map(float, fisher_interval(r, n - 2 - k, z))
        p = float(correlation_p(r, n - 2 - k))
    return Correlation(n_items=n, r=r, ci_low=low, ci_high=high, p=p, covariates=k)


def partial_correlation(x: Floats, y: Floats, covariates: Covariates = NONE) -> Correlation:
    """Correlate the residuals of x and y. Without covariates this is plain Pearson's r."""
    left = residuals([x, y], covariates)
    return correlation_test(float(cosine(*left.values)), len(left.rows), left.k)


def weighted_correlation(x: Floats, y: Floats, weights: Floats) -> Floats:
    """Correlate known values under each row of weights. It is NaN where one doesn't vary."""
    x, y, weights = x - x.mean(), y - y.mean(), weights / weights.sum(axis=-1, keepdims=True)
    mean_x, mean_y, xx, yy, xy = np.array([x, y, x * x, y * y, x * y]) @ weights.T
    variances = np.array([xx - mean_x**2, yy - mean_y**2])
    spread = np.sqrt(np.where(variances > ROUNDING, variances, np.nan).prod(axis=0))
    return np.asarray(np.clip((xy - mean_x * mean_y) / spread, -1, 1))


def mean_correlation(variables: Sequence[Floats], covariates: Covariates) -> float:
    """Average the partial r over all pairs."""
    left = residuals(variables, covariates).values
    return float(np.mean([cosine(a, b) for a, b in combinations(left, 2)]))


def explained(y: Floats, features: Sequence[Floats], covariates: Covariates = NONE) -> Explained:
    """Give and test the share of y's variance, beyond the covariates, that the features explain."""
    full = project([y], covariates.plus(*features))
    known = np.full(len(y), np.nan)
    known[full.rows] = y[full.rows]
    (before,), rows, k = residuals([known], covariates)
    after, added, df = full.remove(y[rows]), full.k - k, len(rows) - full.k - 1
    if not added:
        raise Undefined("the items do not differ in form")
    left = min(max(float(after @ after / (before @ before)), ROUNDING), 1)
    return Explained(
        n_items=len(rows),
        n_features=added,
        r_squared=1 - left,
        adjusted_r_squared=1 - left * (df + added) / df,
        p=float(fdtrc(added, df, (1 / left - 1) * df / added)),
    )


def ranks(values: Floats) -> Floats:
    """Rank the values. Rounding keeps tied those that differ only by the order of a sum."""
    return np.asarray(pd.Series(values.round(12)).rank())


def rank_correlation(x: Floats, y: Floats, covariates: Covariates = NONE) -> Correlation:
    """Give Spearman's partial correlation, in which the numeric covariates become ranks too."""
    values = np.array([x, y, *covariates.columns])
    known = np.isfinite(values).all(axis=0)
    values[:, ~known] = np.nan
    values[:, known] = [ranks(row) for row in values[:, known]]
    return partial_correlation(values[0], values[1], Covariates([*values[2:]], covariates.blocks))


def rank_permutation_p(x: Floats, y: Floats, rng: np.random.Generator) -> float:
    """Give the p of Spearman's correlation among all orders of x: exact for up to eight values."""
    x, y = (ranks(values) - (len(x) + 1) / 2 for values in (x, y))
    if len(x) <= EXACT_UP_TO:
        orders = np.fromiter(permutations(x.tolist()), (float, len(x)))
    else:
        orders = np.vstack([x, rng.permuted(np.tile(x, (factorial(EXACT_UP_TO), 1)), axis=1)])
    return float(np.mean(np.abs(orders @ y) >= abs(x @ y) - ROUNDING))


def holm(p: Floats | Sequence[float]) -> Floats:
    """Adjust a family of p values by Holm's (1979) method. A NaN is not counted."""
    adjusted = np.array(p, float)
    order = np.argsort(adjusted, kind="stable")[: np.isfinite(adjusted).sum()]
    adjusted[order] = np.maximum.accumulate(adjusted[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def holm_within(p: Sequence[float], families: Sequence[Hashable]) -> Floats:
    """Adjust each p value among those of the same family."""
    adjusted = np.array(p, float)
    for family in set(families):
        members = [one == family for one in families]
        adjusted[members] = holm(adjusted[members])
    return adjusted
