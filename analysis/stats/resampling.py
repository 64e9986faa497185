"""The two statistics that resample: the noise ceiling, over people, and convergence, over runs."""

from functools import reduce
from itertools import combinations_with_replacement, pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import fdtri

from thinkcost.analysis.stats import ROUNDING, Floats, Ints, Undefined
from thinkcost.analysis.stats.correlation import NONE, Covariates

SPLITS = 10_000  # with 1,000, the seed can move a small study's ceiling in its second digit
DRAWS = 2000
STABLE_WIDTH = 0.03
STABLE_STEP = 0.01
# With fewer runs there are so few distinct draws that noise can look stable by luck.
RUNS_FOR_A_VERDICT = 5
# Resamples are worked in batches of about this many cells, which stay in the processor's cache.
BATCH_CELLS = 50_000


class Responses(NamedTuple):
    """One entry a trial. People and items are numbered from 0."""

    person: Ints
    item: Ints
    value: Floats
    n_items: int


class Ceiling(NamedTuple):
    reliability: float
    ci_low: float
    ci_high: float
    half_r: float
    n_items: int


class Step(NamedTuple):
    k: int
    mean_r: float
    low: float
    high: float
    width: float


def row_correlations(x: Floats, y: Floats, covariates: Covariates) -> tuple[Floats, Ints]:
    """The partial r and its n for each row of (resamples, items) arrays, NaN where undefined.

    Equal to `partial_correlation` on each row, and far quicker: it works from sums of products.
    """
    variables = [np.atleast_2d(v) for v in (x, y, *covariates.columns)]
    known = reduce(np.logical_and, map(np.isfinite, variables))
    rows, size = len(known), len(variables)
    if (known == known[0]).all():
        known = known[:1]  # the usual case, in which what all rows share is worked out once
    if not known.all():
        variables = [np.where(known, v, 0) for v in variables]
    blocks = np.zeros(known.shape[1], np.intp) if covariates.blocks is None else covariates.blocks
    order = np.argsort(blocks, kind="stable")
    starts = np.unique(blocks[order], return_index=True)[1]
    in_order = slice(None) if (np.diff(blocks) >= 0).all() else order
    sizes, *sums = (np.add.reduceat(v[:, in_order], starts, 1, float) for v in (known, *variables))
    raw, scatter = np.empty((2, size, size, rows))
    for i, j in combinations_with_replacement(range(size), 2):
        raw[i, j] = np.vecdot(variables[i], variables[j])
        between = np.vecdot(sums[i], sums[j] / np.maximum(sizes, 1))
        scatter[i, j] = scatter[j, i] = raw[i, j] - between
    k = (sizes > 0).sum(axis=1) - 1
    for i in range(2, size):
        varies = scatter[i, i] > ROUNDING * raw[i, i]
        scatter -= scatter[:, None, i] * scatter[None, i] / np.where(varies, scatter[i, i], np.inf)
        k = k + varies
    n = np.broadcast_to(known.sum(axis=1), rows)
    defined = (n >= k + 4) & (scatter[0, 0] > ROUNDING * raw[0, 0])
    defined &= scatter[1, 1] > ROUNDING * raw[1, 1]
    return scatter[0, 1] / np.sqrt(np.where(defined, scatter[0, 0] * scatter[1, 1], np.nan)), n


def mean_of(totals: Floats, counts: Floats) -> Floats:
    """Totals over counts, NaN where nothing was counted."""
    with np.errstate(invalid="ignore"):
        return totals / counts


def _batches(resamples: int, items: int) -> list[int]:
    size = max(BATCH_CELLS // max(items, 1), 20)
    return [min(size, resamples - start) for start in range(0, resamples, size)]


def random_halves(groups: Ints, splits: int, rng: np.random.Generator) -> Floats:
    """A (people, splits) array of 0 and 1 that halves each group; an odd one goes either way."""
    halves = np.empty((len(groups), splits))
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        alternating = (np.arange(len(members))[:, None] + rng.integers(2, size=splits)) % 2
        halves[members] = rng.permuted(alternating, axis=0)
    return halves


def noise_ceiling(
    responses: Responses,
    groups: Ints,
    rng: np.random.Generator,
    *,
    log_means: bool,
    covariates: Covariates = NONE,
    splits: int = SPLITS,
) -> Ceiling:
    """Split-half reliability of item means, stepped up by Spearman and Brown's 2r / (1 + r).

    `groups` gives each person's block; with `log_means` a half's item means are logged.
    """
    person, item, value, n_items = responses
    shape = (n_items, len(groups))
    totals = sparse.csr_array((value, (item, person)), shape)
    counts = sparse.csr_array((np.ones(len(value)), (item, person)), shape)
    answers = counts.sum(axis=1)
    if (answers > 1).sum() < 4:
        raise Undefined("it needs at least 4 items that two or more people answered")
    results = []
    for size in _batches(splits, n_items):
        half = random_halves(groups, size, rng)
        a, b = (mean_of(totals @ side, counts @ side).T for side in (half, 1 - half))
        if log_means:
            a, b = np.log(a), np.log(b)
        results.append(row_correlations(a, b, covariates))
    r, n = np.concatenate(results, axis=1)
    defined = np.isfinite(r)
    if defined.mean() < 0.5:
        raise Undefined("too few items have response times that vary in both halves of the people")
    half_r = min(float(r[defined].mean()), 1)
    if half_r <= 0:
        raise Undefined(
            "there is no reliable signal: two halves of the people do not agree on which items "
            f"take long (mean r = {half_r:.2f})"
        )
    blocks = 1 if covariates.blocks is None else len(np.unique(covariates.blocks[answers > 1]))
    items = int(np.median(n[defined]))
    df = max(items - len(covariates.columns) - blocks, 1)
    reliability = 2 * half_r / (1 + half_r)
    # The mean over splits is close to Cronbach's alpha, so Feldt's (1965) interval for that fits.
    ratios = fdtri(df, df * (answers[answers > 1].mean() - 1), [0.975, 0.025])
    low, high = np.maximum(1 - (1 - reliability) * ratios, 0).tolist()
    return Ceiling(reliability, low, high, half_r, items)


def convergence_curve(
    human: Floats,
    totals: Floats,
    counts: Floats,
    covariates: Covariates,
    rng: np.random.Generator,
    *,
    replace: bool,
    draws: int = DRAWS,
) -> list[Step]:
    """How alignment varies over draws of K whole runs, for each K.

    `totals` and `counts` are (runs, items): thinking tokens, and the samples that they came from.
    A draw of K runs extends the draw of K - 1, so the curve's steps hold little resampling noise.
    """
    runs, items = totals.shape
    last = runs if replace else runs - 1
    r: list[list[Floats]] = [[] for _ in range(last)]
    for size in _batches(draws, items):
        if replace:
            order = rng.integers(runs, size=(runs, size))
        else:
            order = rng.permuted(np.tile(np.arange(runs)[:, None], size), axis=0)
        tokens, samples = np.zeros((2, size, items))
        for k in range(last):
            tokens += totals[order[k]]
            samples += counts[order[k]]
            r[k].append(row_correlations(human, np.log(mean_of(tokens, samples)), covariates)[0])
    steps = []
    for k, batches in enumerate(r, 1):
        values = np.concatenate(batches)
        values = values[np.isfinite(values)]
        if len(values) >= draws / 2:
            low, high = np.quantile(values, [0.025, 0.975])
            steps.append(Step(k, float(values.mean()), float(low), float(high), float(high - low)))
    if not steps:
        raise Undefined("too few items have a cost in these runs")
    return steps


def converged_at(steps: list[Step]) -> int | None:
    """The first K at which the draws agree and their mean has stopped moving."""
    for before, step in pairwise(steps):
        if step.width < STABLE_WIDTH and abs(step.mean_r - before.mean_r) < STABLE_STEP:
            return step.k
    return None


def runs_needed(last: Step) -> int:
    """Runs at which the width would be stable, if it goes on falling as 1 / sqrt(K)."""
    return max(int(np.ceil(last.k * (last.width / STABLE_WIDTH) ** 2)), last.k + 1)
