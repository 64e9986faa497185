"""Corrects a correlation for the noise in a mean of a few runs."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from thinkcost.analysis.stats import ROUNDING, Floats
from thinkcost.analysis.stats.correlation import cosine
from thinkcost.analysis.stats.covariates import Covariates, residuals
from thinkcost.analysis.stats.estimates import Estimate, ln_counts
from thinkcost.analysis.stats.resampling import mean_of

# Below this, dividing by the reliability's root gives more noise than signal.
LEAST_RELIABILITY = 0.3


class Corrected(NamedTuple):
    reliability: float = np.nan
    r_corrected: Estimate = Estimate(0)


def jackknife_variance(totals: Floats, counts: Floats) -> Floats:
    """Estimate the error variance of each item's ln mean, by leaving out one run at a time.

    `totals` and `counts` are (runs, items). An item with one run takes the others' mean variance
    for a single run. All are NaN where most items have just one.
    """
    runs = (counts > 0).sum(axis=0)
    repeated = runs > 1
    if repeated.sum() <= (runs > 0).sum() / 2:
        return np.full(len(runs), np.nan)
    totals, counts, n = totals[:, repeated], counts[:, repeated], runs[repeated]
    without = ln_counts(mean_of(totals.sum(axis=0) - totals, counts.sum(axis=0) - counts))
    own = (n - 1) * np.var(without, axis=0, where=counts > 0)
    variance = np.full(len(runs), np.mean(n * own))
    variance[repeated] = own
    return variance


def corrected_correlation(x: Floats, y: Floats, noise: Floats, covariates: Covariates) -> Corrected:
    """Estimate the partial r that x would have with y if y had no error.

    `noise` is the error variance of each y. The interval allows for the reliability being
    estimated too, by the delta method over items.
    """
    (x, y), rows, k = residuals([x, y], covariates)
    n = len(rows)
    true_squares = y**2 - noise[rows] * (n - k - 1) / n
    reliability = float(true_squares.sum() / (y @ y))
    if not reliability >= LEAST_RELIABILITY:
        return Corrected(float(np.maximum(reliability, 0)))
    r = float(np.clip(cosine(x, y), ROUNDING - 1, 1 - ROUNDING))
    influence = x * y / np.sqrt((x @ x) * (y @ y))
    influence -= r / 2 * (x**2 / (x @ x) + true_squares / true_squares.sum())
    se = np.sqrt(influence @ influence * n / (n - k - 3))
    # On Fisher's scale of the plain r, as the corrected one can pass 1.
    margin = stdtrit(n - k - 3, 0.975) * se / (1 - r**2)
    ends = np.tanh(np.arctanh(r) + np.array([0, -margin, margin])) / np.sqrt(reliability)
    return Corrected(reliability, Estimate(n, *ends.clip(-1, 1)))
