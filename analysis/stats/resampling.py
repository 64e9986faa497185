"""How alignment varies over draws of runs, and a way to correlate many resamples at once."""

from functools import reduce
from itertools import combinations_with_replacement, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from thinkcost.analysis.stats import ROUNDING, Floats, Ints, Undefined
from thinkcost.analysis.stats.covariates import Covariates, project
from thinkcost.analysis.stats.estimates import ln_counts

DRAWS = 2000
STABLE_WIDTH = 0.03
STABLE_STEP = 0.01
# With fewer runs there are so few distinct draws that noise can look stable by luck.
RUNS_FOR_A_VERDICT = 5
# Resamples are worked in batches of about this many cells, which stay in the processor's cache.
BATCH_CELLS = 50_000


class RunsAveraged(NamedTuple):
    k: int
    mean_r: float
    low: float
    high: float
    width: float


def row_correlations(x: Floats, y: Floats, covariates: Covariates) -> tuple[Floats, Ints]:
    """Give the partial r and n of each row of (resamples, items) arrays, NaN where undefined.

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
    """Divide totals by counts, with NaN where nothing was counted."""
    with np.errstate(invalid="ignore"):
        return totals / counts


def batches(resamples: int, items: int) -> list[int]:
    size = max(BATCH_CELLS // max(items, 1), 20)
    return [min(size, resamples - start) for start in range(0, resamples, size)]


def convergence_curve(
    human: Floats,
    totals: Floats,
    counts: Floats,
    covariates: Covariates,
    rng: np.random.Generator,
    *,
    replace: bool,
    draws: int = DRAWS,
) -> list[RunsAveraged]:
    """Find how alignment varies over draws of K whole runs, for each K.

    `totals` and `counts` are (runs, items): thinking tokens, and the samples that they came from.
    A draw of K runs extends the draw of K - 1, so the curve's steps hold little resampling noise.
    """
    space = project([human, mean_of(totals.sum(axis=0), counts.sum(axis=0))], covariates)
    human, covariates = human[space.rows], covariates.at(space.rows)
    # Single precision is twice as quick, and its error is a thousandth of the draws' own noise.
    # For that the tokens are scaled to put their logs near 0.
    single: DTypeLike = np.float32
    totals, counts = (np.ascontiguousarray(v[:, space.rows], single) for v in (totals, counts))
    totals /= np.exp(ln_counts(totals.sum(axis=0) / counts.sum(axis=0)).mean())
    left = space.remove(human)
    axes = np.column_stack([left / np.linalg.norm(left), space.basis]).astype(single)
    starts = np.flatnonzero(np.diff(space.block, prepend=-1))
    in_order = len(starts) == len(space.sizes)

    def alignments(ln_tokens: Floats) -> Floats:
        """Align each draw. Those in which every item has a count share one projection."""
        whole = np.isfinite(squares := np.vecdot(ln_tokens, ln_tokens)) & in_order
        r = np.full(len(ln_tokens), np.nan)
        if whole.any():
            along = ln_tokens @ axes
            rest = squares - np.add.reduceat(ln_tokens, starts, 1) ** 2 @ (1 / space.sizes)
            rest -= np.vecdot(along[:, 1:], along[:, 1:])
            r = along[:, 0] / np.sqrt(np.where(rest > 1e-5 * squares, rest, np.nan))
        if not whole.all():
            r[~whole] = row_correlations(human, ln_tokens[~whole].astype(float), covariates)[0]
        return r

    runs, items = totals.shape
    last = runs if replace else runs - 1
    singles = alignments(ln_counts(mean_of(totals, counts)))
    r: list[list[Floats]] = [[] for _ in range(last)]
    for size in batches(draws, items):
        if replace:
            order = rng.integers(runs, size=(runs, size))
        else:
            order = rng.permuted(np.tile(np.arange(runs)[:, None], size), axis=0)
        tokens, samples = totals[order[0]], counts[order[0]]
        r[0].append(singles[order[0]])
        for k in range(1, last):
            tokens += totals[order[k]]
            samples += counts[order[k]]
            r[k].append(alignments(ln_counts(mean_of(tokens, samples))))
    steps = []
    for k, parts in enumerate(r, 1):
        values = np.concatenate(parts)
        values = values[np.isfinite(values)]
        if len(values) >= draws / 2:
            low, high = np.quantile(values, [0.025, 0.975]).tolist()
            centre = float(values.mean())
            steps.append(RunsAveraged(k=k, mean_r=centre, low=low, high=high, width=high - low))
    if not steps:
        raise Undefined("too few items have a token count in these runs")
    return steps


def converged_at(steps: list[RunsAveraged]) -> int | None:
    """Find the first K at which the draws agree and their mean has stopped moving."""
    for before, step in pairwise(steps):
        if step.width < STABLE_WIDTH and abs(step.mean_r - before.mean_r) < STABLE_STEP:
            return step.k
    return None


def runs_needed(last: RunsAveraged) -> int:
    """Project the runs at which the width would be stable, if it goes on falling as 1 / sqrt(K)."""
    return max(int(np.ceil(last.k * (last.width / STABLE_WIDTH) ** 2)), last.k + 1)
