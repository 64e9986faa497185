"""Finds the variances of random effects at which REML's deviance is least."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from thinkcost.analysis.stats import Floats

# A variance this small a share of the residual's stands for none, and its inverse is finite.
NO_VARIANCE = 1e-12
# The search is over x, where an effect's SD is SCALE * sinh(x) residual SDs. That is like a log for
# large effects, and makes a variance of zero an ordinary minimum in place of a boundary.
SCALE, LARGEST_X = 0.2, 8.0
# The search ends there, at an SD of about 300 residual SDs: the residual is as good as none.
LEAST_PRECISION = float(1 / (SCALE * np.sinh(LARGEST_X)) ** 2)
PROBE, CLOSE_ENOUGH, NO_GAIN = 1e-3, 2e-3, 1e-6


def best_precisions(deviance: Callable[[Floats], float], ratios: Sequence[float]) -> Floats:
    """Each effect's precision: the residual variance over its own.

    `ratios` guess at the inverse. Newton's steps need a third of the evaluations that a general
    optimiser takes, and each evaluation factors a matrix.
    """

    def precisions(x: Floats) -> Floats:
        return np.asarray(1 / ((SCALE * np.sinh(x)) ** 2 + NO_VARIANCE))

    def at(x: Floats) -> float:
        return deviance(precisions(x))

    x = np.arcsinh(np.sqrt(np.clip(ratios, 0.01, 100)) / SCALE)
    here = at(x)
    while x.max() < LARGEST_X:
        step = _newton_step(at, x, here)
        while True:
            ahead = np.minimum(np.abs(x + step), LARGEST_X)
            if np.abs(step).max() < CLOSE_ENOUGH:
                return precisions(ahead)
            if (there := at(ahead)) < here:
                break
            step /= 3
        x, here, gain = ahead, there, here - there
        if gain < NO_GAIN:
            break
    return precisions(x)


def _newton_step(at: Callable[[Floats], float], x: Floats, here: float) -> Floats:
    probes = PROBE * np.eye(len(x))
    up, down = (np.array([at(x + way * probe) for probe in probes]) for way in (1, -1))
    curvature = np.diag(up + down - 2 * here)
    for i, j in combinations(range(len(x)), 2):
        curvature[i, j] = curvature[j, i] = at(x + probes[i] + probes[j]) - up[i] - up[j] + here
    bends, axes = np.linalg.eigh(curvature / PROBE**2)
    along = (down - up) / (2 * PROBE) @ axes / np.maximum(np.abs(bends), 1e-3)
    # Where the surface curves down the step still goes downhill, and far enough to leave a crest.
    step = axes @ np.where(bends < -1e-3, along + np.copysign(0.1, along), along)
    return np.asarray(step / max(np.abs(step).max(), 1))
