"""Statistics as pure functions on arrays. NaN marks a missing value, and every result has its n."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

ALPHA = 0.05
Z95 = float(ndtri(0.975))
# A spread this small, relative to the values, is rounding error and not variation.
ROUNDING = 1e-10


class Undefined(Exception):
    """The data cannot give this statistic. The message says why, to a reader of the report."""


class Responses(NamedTuple):
    """One entry a trial. Participants and items are numbered from 0."""

    person: Ints
    item: Ints
    value: Floats
    n_items: int
