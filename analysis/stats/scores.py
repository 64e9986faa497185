"""One score from several tasks' correlations, and the difference between two models' scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from thinkcost.analysis.stats import ROUNDING, Z95, Floats
from thinkcost.analysis.stats.correlation import weighted_correlation

DRAWS = 2000


class Score(NamedTuple):
    score: float
    ci_low: float
    ci_high: float


class ScoreDifference(NamedTuple):
    difference: float
    ci_low: float
    ci_high: float
    p: float


def mean_alignment(r: Floats, n: Floats, k: Floats) -> Score:
    """Average tasks' r on Fisher's scale, unweighted. Each has n items and k covariates."""
    mean, margin = _fisher(r).mean(), Z95 * np.sqrt(np.sum(1 / (n - 3 - k))) / len(r)
    return Score(*np.tanh([mean, mean - margin, mean + margin]).tolist())


def score_difference(tasks: Sequence[Floats], rng: np.random.Generator) -> ScoreDifference:
    """Compare two models' scores by drawing each task's items again, the same ones for both.

    A task is an array of shape (2 models, 2, items): the participants' residuals and the model's.
    """
    fishers = []
    for residuals in tasks:
        n = residuals.shape[-1]
        # How often each item is drawn. The first row is the data as they are.
        counts = np.vstack([np.ones(n), rng.multinomial(n, np.full(n, 1 / n), DRAWS)])
        r = [weighted_correlation(x, y, counts) for x, y in residuals]
        fishers.append(_fisher(np.nan_to_num(r)))
    first, second = np.tanh(np.mean(fishers, axis=0))
    observed, drawn = (first - second)[0], (first - second)[1:]
    # From the draws' spread: a count of them could not give a p small enough for many pairs.
    error = max(float(drawn.std()), ROUNDING)
    low, high = observed - Z95 * error, observed + Z95 * error
    return ScoreDifference(*map(float, (observed, low, high, 2 * ndtr(-abs(observed) / error))))


def _fisher(r: Floats) -> Floats:
    return np.asarray(np.arctanh(np.clip(r, ROUNDING - 1, 1 - ROUNDING)))
