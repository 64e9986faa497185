"""The reliability of items' response times. Its square root is the noise ceiling."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import fdtri

from thinkcost.analysis.stats import Floats, Ints, Responses, Undefined
from thinkcost.analysis.stats.covariates import NONE, Covariates, project, residuals
from thinkcost.analysis.stats.resampling import batches, mean_of, row_correlations
from thinkcost.analysis.stats.speeds import Speeds

# The seed moves the mean over splits by about one over the root of splits times items.
SPLITS_TIMES_ITEMS = 400_000
FEWEST_SPLITS, MOST_SPLITS = 1000, 10_000


class Ceiling(NamedTuple):
    reliability: float
    ci_low: float
    ci_high: float
    half_r: float
    n_items: int
    splits: int = 0


def fitted_ceiling(rts: Responses, speeds: Speeds, covariates: Covariates) -> Ceiling:
    """Estimate the reliability from the fit of speeds, as 1 - tr(MV) / c'Mc.

    c holds the items' ln RT, V is their covariance, and M takes the covariates out.
    """
    answers = _answers(rts)
    ln_rt = speeds.item_means(rts)
    (left,), rows, k = residuals([ln_rt], covariates)
    noise = speeds.noise(project([ln_rt], covariates))
    reliability = 1 - noise / float(left @ left)
    if reliability <= 0:
        raise Undefined(
            "there is no reliable signal: items differ in response time no more than noise "
            "alone would make them"
        )
    # Items with few answers weigh more, which lowers the degrees of freedom (Satterthwaite).
    spread = reliability + (1 - reliability) / answers[rows] / np.mean(1 / answers[rows])
    df = (len(rows) - k - 1) / np.mean(spread**2)
    low, high = _feldt(reliability, df, speeds.df)
    return Ceiling(reliability, ci_low=low, ci_high=high, half_r=np.nan, n_items=len(rows))


def split_half_ceiling(rts: Responses, groups: Ints, rng: np.random.Generator) -> Ceiling:
    """Estimate the split-half reliability of ln mean RT, stepped up by 2r / (1 + r).

    `groups` gives each participant's block.
    """
    answers = _answers(rts)
    shape = (rts.n_items, len(groups))
    totals = sparse.csr_array((rts.value, (rts.item, rts.person)), shape)
    counts = sparse.csr_array((np.ones(len(rts.item)), (rts.item, rts.person)), shape)
    splits = int(np.clip(SPLITS_TIMES_ITEMS // (answers > 0).sum(), FEWEST_SPLITS, MOST_SPLITS))
    results = []
    for size in batches(splits, max(shape)):
        half = random_halves(groups, size, rng)
        a, b = (np.log(mean_of(totals @ side, counts @ side).T) for side in (half, 1 - half))
        results.append(row_correlations(a, b, NONE))
    r, n = np.concatenate(results, axis=1)
    defined = np.isfinite(r)
    if defined.mean() < 0.5:
        raise Undefined("too few items have response times that vary in both halves of the sample")
    half_r = min(float(r[defined].mean()), 1)
    if half_r <= 0:
        raise Undefined(
            "there is no reliable signal: two halves of the participants do not agree on which "
            f"items take long (mean r = {half_r:.2f})"
        )
    items, reliability = int(np.median(n[defined])), 2 * half_r / (1 + half_r)
    # The mean over splits is close to Cronbach's alpha, so the interval for that fits.
    low, high = _feldt(reliability, items - 1, (items - 1) * (answers[answers > 1].mean() - 1))
    return Ceiling(reliability, low, high, half_r=half_r, n_items=items, splits=splits)


def random_halves(groups: Ints, splits: int, rng: np.random.Generator) -> Floats:
    """Halve each group at random, as (people, splits) of 0 and 1. An odd one goes either way."""
    halves = np.empty((len(groups), splits))
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        alternating = (np.arange(len(members))[:, None] + rng.integers(2, size=splits)) % 2
        halves[members] = rng.permuted(alternating, axis=0)
    return halves


def _answers(rts: Responses) -> Ints:
    answers = np.bincount(rts.item, minlength=rts.n_items)
    if (answers > 1).sum() < 4:
        raise Undefined("it needs at least 4 items that two or more participants answered")
    return answers


def _feldt(reliability: float, df_items: float, df_noise: float) -> list[float]:
    """Give Feldt's (1965) 95% interval."""
    return [max(1 - (1 - reliability) * fdtri(df_items, df_noise, q), 0) for q in (0.975, 0.025)]
