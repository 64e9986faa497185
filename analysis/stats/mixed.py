"""The trial-level model: `lmer(log(rt) ~ measure + covariates + (1 | person) + (1 | item))`."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import stdtr, stdtrit

from thinkcost.analysis.stats import Floats, Ints, Responses, Undefined
from thinkcost.analysis.stats.covariates import Covariates, Projection, project, residuals
from thinkcost.analysis.stats.crossed import Crossed
from thinkcost.analysis.stats.reml import LARGEST_RATIO, NO_VARIANCE, best_precisions
from thinkcost.analysis.stats.speeds import Speeds

# A few blocks are plain columns. Many go into the band, where each is no more work than an item.
FEW_BLOCKS = 12
MOST_WORK = 3e11
NO_RESIDUAL = "participants and items explain the response times exactly"


class Mixed(NamedTuple):
    n_trials: int
    n_items: int
    slope: float
    se: float
    ci_low: float
    ci_high: float
    df: int
    p: float
    sd_participant: float  # NaN where nobody has two trials, so that the model has no such term
    sd_item: float
    sd_residual: float


class _Trials(NamedTuple):
    design: Crossed
    item: Ints
    y: Floats


class MixedModels:
    """Fits on one set of trials. Models that have the same items share a design."""

    def __init__(self, rts: Responses, speeds: Speeds) -> None:
        self._rts, self._speeds, self._human = rts, speeds, speeds.item_means(rts)
        self._designs: dict[bytes, _Trials] = {}

    def fit(self, measure: Floats, covariates: Covariates) -> Mixed:
        (human, measure_left), rows, k = residuals([self._human, measure], covariates)
        space = project([self._human, measure], covariates)
        design, item, y = self._trials(space)
        # The measure's slope is that of its residual, and any basis serves for the covariates.
        few = len(space.sizes) if len(space.sizes) <= FEW_BLOCKS else 0
        blocks = [space.block == number for number in range(few)]
        columns = np.column_stack([np.column_stack([*blocks, space.basis, measure_left])[item], y])
        sums, products, df = design.sums(columns), columns.T @ columns, len(y) - k - 2
        terms = 2 if design.n_people < len(y) else 1

        def evaluate(precisions: Floats) -> tuple[float, Floats]:
            """Give the deviance, and the Cholesky root of the products that the effects leave."""
            of_item, of_person = (*precisions, 1 / NO_VARIANCE)[:2]
            factor = design.factor(of_person, of_item)
            root, failed = lapack.dpotrf(products - design.explained(factor, sums), lower=True)
            if failed:
                raise Undefined(NO_RESIDUAL)
            *fixed, left = 2 * np.log(root.diagonal())
            priors = design.n_people * np.log(of_person) + design.n_items * np.log(of_item)
            return float(factor.log_determinant - priors + sum(fixed) + df * left), root

        unexplained = human @ human - (human @ measure_left) ** 2 / (measure_left @ measure_left)
        item_df = len(rows) - k - 2
        item_ratio = unexplained / item_df / self._speeds.variance - np.mean(1 / np.bincount(item))
        start = [float(item_ratio), 1 / self._speeds.precision][:terms]
        precisions = best_precisions(lambda at: evaluate(at)[0], start)
        if precisions.min() < 1.001 / LARGEST_RATIO:
            raise Undefined(NO_RESIDUAL)
        (scale, _), (along, left) = evaluate(precisions)[1][-2:, -2:].tolist()
        sd = left / df**0.5
        slope, se = along / scale, sd / scale
        margin = float(stdtrit(item_df, 0.975)) * se
        sd_item, sd_participant = (*(sd / np.sqrt(precisions)).tolist(), np.nan)[:2]
        return Mixed(
            n_trials=len(y),
            n_items=len(rows),
            slope=slope,
            se=se,
            ci_low=slope - margin,
            ci_high=slope + margin,
            df=item_df,
            p=float(2 * stdtr(item_df, -abs(slope / se))),
            sd_participant=sd_participant,
            sd_item=sd_item,
            sd_residual=sd,
        )

    def _trials(self, space: Projection) -> _Trials:
        key = space.rows.tobytes() + space.block.tobytes()
        if key not in self._designs:
            place = np.full(self._rts.n_items, -1)
            place[space.rows] = np.arange(len(space.rows))
            used = place[self._rts.item] >= 0
            item, y = place[self._rts.item[used]], np.log(self._rts.value[used])
            if len(y) == len(space.rows) or self._speeds.variance < NO_VARIANCE:
                raise Undefined("it needs items that two or more participants answered differently")
            person = np.unique(self._rts.person[used], return_inverse=True)[1]
            block = space.block[item] if len(space.sizes) > FEW_BLOCKS else None
            design = Crossed(person, item, block)
            if design.work > MOST_WORK:
                raise Undefined(
                    "with this many participants and items all linked, each fit would take minutes"
                )
            # The first is most often that of every item. Keeping all would only fill the memory.
            self._designs = dict(list(self._designs.items())[:1])
            self._designs[key] = _Trials(design, item, y - y.mean())
        return self._designs[key]
