"""What repeated runs add, and whether there were enough of them."""

from itertools import product
from typing import NamedTuple

import numpy as np

from thinkcost.analysis.conditions import ConditionKey, ModelCondition
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.methods import METHODS
from thinkcost.analysis.stats import Floats, Undefined
from thinkcost.analysis.stats.correlation import Correlation
from thinkcost.analysis.stats.estimates import Estimate, ln_counts, mean
from thinkcost.analysis.stats.resampling import (
    RUNS_FOR_A_VERDICT,
    RunsAveraged,
    converged_at,
    convergence_curve,
    mean_of,
    row_correlations,
    runs_needed,
)
from thinkcost.analysis.tables.table import ResultTable, label


class StepRow(NamedTuple):
    key: ConditionKey
    method: str
    step: RunsAveraged


class ConvergedRow(NamedTuple):
    key: ConditionKey
    method: str
    runs: int
    n_items: int
    last_width: float
    converged_at: int | None
    runs_needed: int | None


class SingleRunRow(NamedTuple):
    key: ConditionKey
    method: str
    runs: int
    single_run_r: Estimate
    n_spread: int | None
    spread_r: Estimate
    spread_p: float


def _ln_tokens_by_run(condition: ModelCondition) -> Floats:
    tokens = mean_of(*condition.whole_runs)
    if len(tokens) < 2:
        raise Undefined("it needs at least two finished runs")
    if not (np.fmax.reduce(tokens, axis=0) > np.fmin.reduce(tokens, axis=0)).any():
        raise Undefined("no item's runs differ in length, so the engine may not have sampled")
    return ln_counts(tokens)


def convergence(data: Dataset) -> tuple[ResultTable[StepRow], ResultTable[ConvergedRow]]:
    """Give the curves of alignment over more and more runs, and the verdict on each."""
    curves, verdicts = ResultTable(StepRow), ResultTable(ConvergedRow)
    for method, condition in product(METHODS, data.sampled):
        with curves.attempt(label(*condition.key), method.name):
            n_items = data.align(condition, method).n_items
            runs = len(_ln_tokens_by_run(condition))
            steps = convergence_curve(
                data.ln_rt(method),
                *condition.whole_runs,
                data.controls(method, condition.length),
                data.rng("runs", *condition.key, method.name),
                replace=method.robust,
            )
            curves.rows += [
                StepRow(key=condition.key, method=method.name, step=step) for step in steps
            ]
            if runs < RUNS_FOR_A_VERDICT:
                reason = f"a verdict needs at least {RUNS_FOR_A_VERDICT} finished runs"
                verdicts.omit(reason, label(*condition.key), method.name)
                continue
            k = converged_at(steps)
            row = ConvergedRow(
                key=condition.key,
                method=method.name,
                runs=runs,
                n_items=n_items,
                last_width=steps[-1].width,
                converged_at=k,
                runs_needed=runs_needed(steps[-1]) if method.robust and not k else None,
            )
            verdicts.add(row)
    return curves, verdicts


def single_runs(data: Dataset) -> ResultTable[SingleRunRow]:
    table = ResultTable(SingleRunRow)
    for method, condition in product(METHODS, data.sampled):
        with table.attempt(label(*condition.key), method.name):
            data.align(condition, method)
            human, by_run = data.ln_rt(method), _ln_tokens_by_run(condition)
            controls = data.controls(method, condition.length)
            single = mean(row_correlations(human, by_run, controls)[0], (-1, 1))
            # The mean of logs: the log of a mean grows with the spread, which would bias this.
            known = np.isfinite(by_run).sum(axis=0)
            centre = mean_of(np.nansum(by_run, axis=0), known)
            squares = np.nansum((by_run - centre) ** 2, axis=0)
            spread = np.sqrt(squares / np.where(known > 1, known - 1, np.nan))
            beyond_mean = Correlation(0)
            with table.attempt(f"the spread of {label(*condition.key)}", method.name):
                beyond_mean = data.correlate(spread, condition, method, centre)
            row = SingleRunRow(
                key=condition.key,
                method=method.name,
                runs=single.n,
                single_run_r=single,
                n_spread=beyond_mean.n_items or None,
                spread_r=beyond_mean.estimate,
                spread_p=beyond_mean.p,
            )
            table.add(row)
    return table
