"""What repeated runs add, and whether there were enough of them."""

from collections.abc import Iterator

import numpy as np

from thinkcost.analysis.dataset import Arm, Dataset
from thinkcost.analysis.methods import METHODS, Method
from thinkcost.analysis.stats import Undefined
from thinkcost.analysis.stats.correlation import partial_correlation
from thinkcost.analysis.stats.estimates import mean
from thinkcost.analysis.stats.resampling import (
    RUNS_FOR_A_VERDICT,
    converged_at,
    convergence_curve,
    mean_of,
    row_correlations,
    runs_needed,
)
from thinkcost.analysis.tables.table import Table, label, with_interval


def _sampled(data: Dataset, table: Table) -> Iterator[tuple[Arm, Method]]:
    if not data.sampled:
        table.omit("no condition has more than one run")
    return ((arm, method) for method in METHODS for arm in data.sampled)


def _ln_tokens_by_run(arm: Arm) -> np.ndarray:
    tokens = mean_of(*arm.whole_runs)
    if len(tokens) < 2:
        raise Undefined("it needs at least two finished runs")
    if not (np.fmax.reduce(tokens, axis=0) > np.fmin.reduce(tokens, axis=0)).any():
        raise Undefined("no item's runs differ in length, so the engine may not have sampled")
    return np.log(tokens)


def convergence(data: Dataset) -> tuple[Table, Table]:
    """The curves, and the verdict on each."""
    curves = Table("model condition method k mean_r low high width")
    verdicts = Table("model condition method runs n_items last_width converged_at runs_needed")
    for arm, method in _sampled(data, curves):
        with curves.attempt(label(*arm.key), method.name):
            n_items = data.align(arm, method).n
            runs = len(_ln_tokens_by_run(arm))
            steps = convergence_curve(
                data.human_cost(method),
                *arm.whole_runs,
                method.covariates(data.blocks, arm.length),
                data.rng("runs", *arm.key, method.name),
                replace=method.robust,
            )
            for step in steps:
                curves.add(*arm.key, method.name, *step)
            if runs < RUNS_FOR_A_VERDICT:
                reason = f"a verdict needs at least {RUNS_FOR_A_VERDICT} finished runs"
                verdicts.omit(reason, label(*arm.key), method.name)
                continue
            k = converged_at(steps)
            needed = runs_needed(steps[-1]) if method.robust and not k else None
            verdicts.add(*arm.key, method.name, runs, n_items, steps[-1].width, k, needed)
    return curves, verdicts


def single_runs(data: Dataset) -> Table:
    table = Table(
        f"model condition method runs {with_interval('single_run_r')} "
        f"n_spread {with_interval('spread_r')} spread_p"
    )
    for arm, method in _sampled(data, table):
        with table.attempt(label(*arm.key), method.name):
            data.align(arm, method)
            human, by_run = data.human_cost(method), _ln_tokens_by_run(arm)
            covariates = method.covariates(data.blocks, arm.length)
            single = mean(row_correlations(human, by_run, covariates)[0], (-1, 1))
            known = np.ma.masked_invalid(by_run)
            # Not the model's cost: the log of a mean grows with the spread, which would bias this.
            centre, spread = (v.filled(np.nan) for v in (known.mean(0), known.std(0, ddof=1)))
            beyond_mean: tuple[float | None, ...] = (None,) * 5
            with table.attempt(f"the spread of {label(*arm.key)}", method.name):
                covariates = method.covariates(data.blocks, arm.length, centre)
                beyond_mean = partial_correlation(human, spread, covariates)[:5]
            table.add(*arm.key, method.name, *single, *beyond_mean)
    return table
