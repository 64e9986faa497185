"""The two methods that every result is given under. docs/methods.md says why they differ."""

from dataclasses import dataclass

import numpy as np

from thinkcost.analysis.stats import Floats, Mask, Responses
from thinkcost.analysis.stats.estimates import group_means
from thinkcost.analysis.stats.speeds import Speeds


@dataclass(frozen=True)
class Method:
    """A way to estimate alignment: `paper` follows Arthur (2026), and `robust` is our own."""

    name: str
    robust: bool

    def ln_rt(self, rts: Responses, speeds: Speeds, only: Mask | None = None) -> Floats:
        """Give each item's ln RT in seconds, from all trials or from those that `only` marks."""
        if self.robust:
            return speeds.item_means(rts, only)
        values = rts.value if only is None else np.where(only, rts.value, np.nan)
        return np.log(group_means(rts.item, values, rts.n_items))


PAPER = Method("paper", robust=False)
ROBUST = Method("robust", robust=True)
METHODS = (PAPER, ROBUST)
METHOD_NAMES = {"robust": "robust method", "paper": "method of Arthur (2026)"}
