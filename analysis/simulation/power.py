"""What a number of items, participants and runs would buy, from many simulated studies.

Everyone in a block answers all of it, so an item's robust ln RT is its plain mean, less a constant
for the block. That mean is drawn directly, for many studies at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from thinkcost.analysis.simulation.population import Population, Rng, check_alignments
from thinkcost.analysis.stats import ALPHA, ROUNDING, Floats, Ints
from thinkcost.analysis.stats.correlation import correlation_p, cosine, fisher_interval
from thinkcost.analysis.stats.differences import williams_t

# The width over runs varies little between studies, so a few studies settle it.
DETAILED_STUDIES = 25
RESAMPLES = 200
BATCH_CELLS = 500_000


@dataclass(frozen=True)
class PowerQuestion:
    items: Sequence[int]
    people: Sequence[int]  # usable, in each block
    runs: Sequence[int]
    block_size: int
    r: float
    other_r: float
    studies: int


def power(plan: PowerQuestion, seed: int) -> pd.DataFrame:
    """Simulate a row for each design, under the robust method."""
    check_alignments(plan.r, plan.other_r)
    rows: list[dict[str, float]] = []
    for items in set(plan.items):
        rng = np.random.default_rng([seed, items])
        size = max(BATCH_CELLS // items // max(plan.runs), 1)
        blocks = np.sort(np.arange(items) % -(-items // plan.block_size))
        for done in range(0, plan.studies, size):
            studies = min(size, plan.studies - done)
            detailed = min(studies, max(DETAILED_STUDIES - done, 0))
            rows += _studies(plan, blocks, studies, detailed, rng)
    design = ["items", "people", "total_people", "runs"]
    means = pd.DataFrame(rows).groupby(design).sum() / plan.studies
    means["run_width"] *= max(plan.studies / DETAILED_STUDIES, 1)
    return means.reset_index()


def _studies(
    plan: PowerQuestion, blocks: Ints, studies: int, detailed: int, rng: Rng
) -> Iterator[dict[str, float]]:
    """Simulate the designs with these items, and sum each one's outcomes over the studies.

    The designs share their draws, so that they differ by design alone.
    """
    population = Population.draw(blocks, rng.normal(size=(studies, len(blocks))), rng)
    sizes = np.bincount(blocks)
    df = len(blocks) - len(sizes) - 2

    def centred(values: Floats) -> Floats:
        means = np.add.reduceat(values, np.cumsum(sizes) - sizes, axis=-1) / sizes
        return np.asarray(values - np.repeat(means, sizes, axis=-1))

    lengths = centred(population.length)
    lengths /= np.linalg.norm(lengths, axis=-1, keepdims=True)

    def left(values: Floats, length: Floats = lengths) -> Floats:
        """Take residuals, given length and block."""
        return np.asarray(centred(values) - np.vecdot(values, length)[..., None] * length)

    model, other = (left(population.greedy(r, rng)) for r in (plan.r, plan.other_r))
    variance = population.trial_variance()
    true, noise = left(population.ln_rt), left(rng.normal(0, np.sqrt(variance), model.shape))
    tokens = np.exp(population.sampled(plan.r, max(plan.runs), rng))
    humans = {people: true + noise / np.sqrt(people) for people in set(plan.people)}
    for runs in sorted(set(plan.runs)):
        sampled = left(np.log(tokens[:runs].mean(axis=0)))
        widths = dict.fromkeys(humans, 0.0)
        for study in range(detailed):
            weights = rng.multinomial(runs, np.full(runs, 1 / runs), RESAMPLES)
            drawn = left(np.log(weights @ tokens[:runs, study]), lengths[study])
            for people, human in humans.items():
                r = cosine(drawn, human[study])
                widths[people] += float(np.ptp(np.quantile(r, [0.025, 0.975])))
        for people, human in humans.items():
            r = cosine(human, model)
            low, high = fisher_interval(r, df)
            ceiling = 1 - (df + 1) * variance.mean() / people / np.vecdot(human, human)
            yield {
                "items": len(blocks),
                "people": people,
                "total_people": people * len(sizes),
                "runs": runs,
                "ceiling": ceiling.clip(0).sum(),
                "r": r.sum(),
                "ci_width": (high - low).sum(),
                "power_r": (correlation_p(r, df) < ALPHA).sum(),
                "power_difference": _differ(human, model, other, df),
                "sampled_r": cosine(human, sampled).sum(),
                "power_sampled": _differ(human, sampled, model, df),
                "run_width": widths[people],
            }


def _differ(human: Floats, a: Floats, b: Floats, df: int) -> int:
    """Count the studies in which a and b differ significantly in alignment."""
    distinct = 1 - np.abs(cosine(a, b)) > ROUNDING
    human, a, b = human[distinct], a[distinct], b[distinct]
    _, p = williams_t(cosine(human, a), cosine(human, b), cosine(a, b), df - 1)
    return int((p < ALPHA).sum())
