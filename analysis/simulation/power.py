"""What a number of items, people and runs would buy, from many simulated studies."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from thinkcost.analysis.methods import ROBUST
from thinkcost.analysis.simulation.population import Population, Rng, check_alignments
from thinkcost.analysis.stats import ALPHA, Floats, Undefined
from thinkcost.analysis.stats.correlation import Covariates, partial_correlation, williams
from thinkcost.analysis.stats.resampling import row_correlations

# The ceiling and the width over runs vary little between studies, so a few studies settle them.
DETAILED_STUDIES = 25
RESAMPLES = 200


@dataclass(frozen=True)
class Plan:
    items: Sequence[int]
    people: Sequence[int]  # usable, in each block
    runs: Sequence[int]
    block_size: int
    r: float
    other_r: float
    studies: int


def power(plan: Plan, seed: int) -> pd.DataFrame:
    """A row for each design, under the robust method."""
    check_alignments(plan.r, plan.other_r)
    rows = []
    for items, people in product(sorted(set(plan.items)), sorted(set(plan.people))):
        rng = np.random.default_rng([seed, items, people])
        blocks = np.arange(items) % -(-items // plan.block_size)
        design = {"items": items, "people": people, "total_people": people * (blocks.max() + 1)}
        for number in range(plan.studies):
            outcomes = _study(plan, blocks, people, rng, detailed=number < DETAILED_STUDIES)
            rows += [design | outcome for outcome in outcomes]
    keys = ["items", "people", "total_people", "runs"]
    return pd.DataFrame(rows).groupby(keys, as_index=False).mean()


def _study(
    plan: Plan, blocks: np.ndarray, people: int, rng: Rng, *, detailed: bool
) -> list[dict[str, float]]:
    population = Population.draw(blocks, rng.normal(size=len(blocks)), rng)
    rts, _ = population.people(people, rng)
    human, covariates = ROBUST.human_cost(rts), ROBUST.covariates(blocks, population.length)
    model, other = population.greedy(plan.r, rng), population.greedy(plan.other_r, rng)
    result = partial_correlation(human, model, covariates)
    ceiling = np.nan
    if detailed:
        ceiling = 0  # where two halves don't agree at all
        with suppress(Undefined):
            groups = np.arange(rts.person.max() + 1) // people
            ceiling = ROBUST.ceiling(rts, groups, covariates, rng, splits=20).reliability
    shared = {
        "ceiling": ceiling,
        "r": result.r,
        "ci_width": result.ci_high - result.ci_low,
        "power_r": result.p < ALPHA,
        "power_difference": _differ(human, model, other, covariates),
    }
    tokens = np.exp(population.sampled(plan.r, max(plan.runs), rng))
    outcomes = []
    for runs in sorted(set(plan.runs)):
        cost, width = np.log(tokens[:runs].mean(axis=0)), np.nan
        if detailed:
            drawn = rng.multinomial(runs, np.full(runs, 1 / runs), RESAMPLES) @ tokens[:runs] / runs
            r, _ = row_correlations(human, np.log(drawn), covariates)
            width = float(np.ptp(np.quantile(r, [0.025, 0.975])))
        sampled = {
            "sampled_r": partial_correlation(human, cost, covariates).r,
            "power_sampled": _differ(human, cost, model, covariates),
            "run_width": width,
        }
        outcomes.append({"runs": runs, **shared, **sampled})
    return outcomes


def _differ(human: Floats, a: Floats, b: Floats, covariates: Covariates) -> bool:
    """Two models that follow the same effort exactly have the same costs, and don't differ."""
    with suppress(Undefined):
        return williams(human, a, b, covariates).p < ALPHA
    return False
