"""Finds the variances of random effects at which REML's deviance is least."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize

from thinkcost.analysis.stats import Floats

# A variance this small a share of the residual's stands for none, and its inverse is finite.
NO_VARIANCE = 1e-12
# An effect's variance is at most this many times the residual's, which is then as good as none.
LARGEST_RATIO = 1e5
# The search is over ln(ratio + SHIFT). That is a log scale for large effects, and reaches zero.
SHIFT = 0.04


def best_precisions(
    deviance: Callable[[Floats], float], ratios: Sequence[float], levels: int
) -> Floats:
    """Return each effect's precision, which is the residual variance over its own.

    `ratios` are first guesses at the inverse of each. The deviance bends with about the number
    of an effect's `levels`, and dividing by that spares the search its first wild steps.
    """

    def precisions(x: Floats) -> Floats:
        return np.asarray(1 / np.maximum(np.exp(x) - SHIFT, NO_VARIANCE))

    best = minimize(
        lambda x: deviance(precisions(x)) / levels,
        np.log(np.clip(ratios, 0.01, 100) + SHIFT),
        method="SLSQP",
        bounds=[np.log([SHIFT, LARGEST_RATIO + SHIFT])] * len(ratios),
        options={"eps": 1e-6, "ftol": 1e-7 / levels},
    )
    return precisions(best.x)
