"""The trial-level model: `lmer(log(rt) ~ measure + covariates + (1 | person) + (1 | item))`."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from thinkcost.analysis.stats import Floats, Responses, Undefined
from thinkcost.analysis.stats.covariates import Covariates, project, residuals
from thinkcost.analysis.stats.crossed import Crossed
from thinkcost.analysis.stats.estimates import t_test
from thinkcost.analysis.stats.reml import LARGEST_RATIO, NO_VARIANCE, best_precisions
from thinkcost.analysis.stats.speeds import Speeds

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


def fit_mixed(rts: Responses, speeds: Speeds, measure: Floats, covariates: Covariates) -> Mixed:
    """Fit the model to the trials of the items that have the measure and every covariate."""
    variables = [speeds.item_means(rts), measure]
    (human, measure_left), rows, k = residuals(variables, covariates)
    used = np.isin(rts.item, rows)
    item, y = np.searchsorted(rows, rts.item[used]), np.log(rts.value[used])
    if len(y) == len(rows) or speeds.variance < NO_VARIANCE:
        raise Undefined("it needs items that two or more participants answered differently")
    design = Crossed(np.unique(rts.person[used], return_inverse=True)[1], item)
    if design.work > MOST_WORK:
        raise Undefined(
            "with this many participants and items all linked, each fit would take minutes"
        )
    # The measure's slope is that of its residual, and any basis serves for the covariates.
    fixed = np.column_stack([project(variables, covariates).with_blocks(), measure_left])
    columns = np.column_stack([fixed[item], y - y.mean()])
    sums, products, df = design.sums(columns), columns.T @ columns, len(y) - k - 2

    def evaluate(precisions: Floats) -> tuple[float, Floats]:
        """Give the deviance, and the Cholesky root of the products that the effects leave."""
        of_item, of_person = (*precisions, 1 / NO_VARIANCE)[:2]
        factor = design.factor(of_person, of_item)
        root, failed = lapack.dpotrf(products - design.explained(factor, sums), lower=True)
        if failed:
            raise Undefined(NO_RESIDUAL)
        *of_fixed, left = 2 * np.log(root.diagonal())
        priors = design.n_people * np.log(of_person) + design.n_items * np.log(of_item)
        return float(factor.log_determinant - priors + sum(of_fixed) + df * left), root

    unexplained = human @ human - (human @ measure_left) ** 2 / (measure_left @ measure_left)
    item_df = len(rows) - k - 2
    item_ratio = unexplained / item_df / speeds.variance - np.mean(1 / np.bincount(item))
    terms = 2 if design.n_people < len(y) else 1
    start = [float(item_ratio), 1 / speeds.precision][:terms]
    precisions = best_precisions(lambda at: evaluate(at)[0], start, len(rows))
    if precisions.min() < 1.001 / LARGEST_RATIO:
        raise Undefined(NO_RESIDUAL)
    (scale, _), (along, left) = evaluate(precisions)[1][-2:, -2:].tolist()
    sd = left / df**0.5
    slope, se = along / scale, sd / scale
    low, high, p = t_test(slope, se, item_df)
    sd_item, sd_participant = (*(sd / np.sqrt(precisions)).tolist(), np.nan)[:2]
    return Mixed(
        n_trials=len(y),
        n_items=len(rows),
        slope=slope,
        se=se,
        ci_low=low,
        ci_high=high,
        df=item_df,
        p=p,
        sd_participant=sd_participant,
        sd_item=sd_item,
        sd_residual=sd,
    )
