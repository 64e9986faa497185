"""The two methods that every result is given under. docs/methods.md says why they differ."""

from dataclasses import dataclass

import numpy as np

from thinkcost.analysis.stats import Floats, Ints
from thinkcost.analysis.stats.correlation import NONE, Covariates
from thinkcost.analysis.stats.estimates import centred, group_means
from thinkcost.analysis.stats.resampling import SPLITS, Ceiling, Responses, noise_ceiling


@dataclass(frozen=True)
class Method:
    name: str
    robust: bool

    def responses(self, rts: Responses) -> Responses:
        """The values that an item's cost averages: RT, or ln RT less the person's own mean."""
        return rts._replace(value=centred(rts.person, np.log(rts.value))) if self.robust else rts

    def human_cost(self, rts: Responses, only: np.ndarray | None = None) -> Floats:
        """Each item's cost to people, from all trials or from those that `only` marks."""
        values = self.responses(rts).value
        values = values if only is None else np.where(only, values, np.nan)
        means = group_means(rts.item, values, rts.n_items)
        return means if self.robust else np.log(means)

    def covariates(self, blocks: Ints, *columns: Floats) -> Covariates:
        return Covariates(columns, blocks if self.robust else None)

    def ceiling(
        self,
        rts: Responses,
        groups: Ints,
        covariates: Covariates,
        rng: np.random.Generator,
        splits: int = SPLITS,
    ) -> Ceiling:
        return noise_ceiling(
            self.responses(rts),
            groups,
            rng,
            log_means=not self.robust,
            covariates=covariates if self.robust else NONE,
            splits=splits,
        )


PAPER = Method("paper", robust=False)
ROBUST = Method("robust", robust=True)
METHODS = (PAPER, ROBUST)
METHOD_NAMES = {"robust": "robust method", "paper": "paper's method"}
