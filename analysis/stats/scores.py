"""One score from several tasks' correlations, and the difference between two models' scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from thinkcost.analysis.stats import ROUNDING, Z95, Floats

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
        fishers.append([_fisher(_weighted_r(x, y, counts / n)) for x, y in residuals])
    first, second = np.tanh(np.mean(fishers, axis=0))
    observed, drawn = (first - second)[0], (first - second)[1:]
    # From the draws' spread: a count of them could not give a p small enough for many pairs.
    error = max(float(drawn.std()), ROUNDING)
    low, high = observed - Z95 * error, observed + Z95 * error
    return ScoreDifference(*map(float, (observed, low, high, 2 * ndtr(-abs(observed) / error))))


def _weighted_r(x: Floats, y: Floats, weights: Floats) -> Floats:
    """Give Pearson's r under each row of weights, and 0 where a draw does not vary."""
    mean_x, mean_y, xx, yy, xy = np.array([x, y, x * x, y * y, x * y]) @ weights.T
    spread = np.sqrt(np.maximum((xx - mean_x**2) * (yy - mean_y**2), ROUNDING**2))
    return np.asarray((xy - mean_x * mean_y) / spread)


def _fisher(r: Floats) -> Floats:
    return np.asarray(np.arctanh(np.clip(r, ROUNDING - 1, 1 - ROUNDING)))
