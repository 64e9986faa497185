"""Simulates many studies, to see that the statistics err only as often as they claim to.

It covers the corrected alignment, the tests of groups, and the flag for a participant who is unlike
the others. The tests run each of these functions on fewer studies.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.targets import Target, conclude
from studydb.participants.unlike import unlike_the_others
from thinkcost.analysis.simulation.population import Population, Rng
from thinkcost.analysis.stats import ALPHA
from thinkcost.analysis.stats.attenuation import corrected_correlation, jackknife_variance
from thinkcost.analysis.stats.correlation import holm, partial_correlation
from thinkcost.analysis.stats.covariates import Covariates
from thinkcost.analysis.stats.permutation import Units, permutation_test, shuffled_correlations
from thinkcost.analysis.stats.speeds import fit_speeds

STUDIES = 1000
BLOCKS = np.arange(160) // 40
TRUE_R = 0.56


class Accuracy(NamedTuple):
    bias: float
    rmse_ratio: float  # over that of the plain r from 25 runs
    coverage: float


def corrected_alignment(reliability: float, sd: float, studies: int, rng: Rng) -> Accuracy:
    """Correct r from 8 runs, where one run's ln tokens have this reliability and SD."""
    corrected, plain = [], []
    for _ in range(studies):
        trait, own, length = rng.normal(size=(3, len(BLOCKS)))
        ln_rt = TRUE_R * trait + np.sqrt(1 - TRUE_R**2) * own + length
        noise = rng.normal(0, np.sqrt(1 - reliability), (25, len(BLOCKS)))
        tokens = np.exp(6 + 0.1 * length + sd * (np.sqrt(reliability) * trait + noise))
        few, given = tokens[:8], Covariates([length], BLOCKS)
        variance = jackknife_variance(few, np.ones_like(few))
        corrected.append(corrected_correlation(ln_rt, np.log(few.mean(axis=0)), variance, given)[1])
        plain.append(partial_correlation(ln_rt, np.log(tokens.mean(axis=0)), given).r)
    _, r, low, high = np.array(corrected).T
    rmse, plain_rmse = (np.sqrt(np.nanmean((np.array(one) - TRUE_R) ** 2)) for one in (r, plain))
    covered = (low < TRUE_R) & (high > TRUE_R)
    return Accuracy(np.nanmean(r) - TRUE_R, rmse / plain_rmse, covered.mean())


def null_groups(groups: int, items: int, studies: int, rng: Rng) -> float:
    """Give the share of studies in which random tokens are significant within some group."""
    found = 0
    for study in rng.normal(size=(studies, groups, 3, items)):
        p = [partial_correlation(x, y + length, Covariates([length])).p for x, y, length in study]
        found += holm(p).min() < ALPHA
    return found / studies


def unequal_groups(of_trials: bool, studies: int, rng: Rng) -> float:
    """Give the share of studies in which groups of 24 and 6 an item differ by chance.

    The smaller group is quicker on every item, as under time pressure.
    """
    found = 0
    for _ in range(studies):
        items = Population.draw(BLOCKS, rng.normal(size=len(BLOCKS)), rng)
        rts = items.people(30, rng)[0]
        if of_trials:
            units = Units(
                np.arange(len(rts.item)), (rng.random(len(rts.item)) < 0.2) * 1, rts.person
            )
        else:
            units = Units(rts.person, (np.arange(120) % 30 < 6) * 1, np.arange(120) // 30)
        rts = rts._replace(value=rts.value * 0.6 ** units.group[units.of_trial])
        adjusted = rts._replace(value=fit_speeds(rts).adjusted(rts))
        tokens = items.greedy(0.55, rng), Covariates([items.length], BLOCKS)
        (r,) = shuffled_correlations(adjusted, units, 2, [tokens], rng, shuffles=199)
        found += permutation_test(r, np.zeros(2))[0].p <= ALPHA
    return found / studies


def flagged(studies: int, rng: Rng) -> tuple[float, float]:
    """Give the shares of random and of honest participants who are flagged, in the usual design.

    One in ten presses a random key after 1 to 3 s.
    """
    texts = {"context": "A story.", "option_a": "Yes", "option_b": "No", "answer": "A"}
    frame = pd.DataFrame({"item_id": np.arange(len(BLOCKS)), **texts})
    is_random, flags = np.arange(132) % 11 == 0, []
    for _ in range(studies):
        items = Population.draw(BLOCKS, rng.normal(size=len(BLOCKS)), rng)
        (person, item, seconds, _), right = items.people(33, rng)
        trials = pd.DataFrame(
            {
                "participant_id": person,
                "item_id": item,
                "rt_ms": 1000 * np.where(is_random[person], rng.uniform(1, 3, len(item)), seconds),
                "correct": np.where(is_random[person], rng.random(len(item)) < 0.5, right),
                "excluded": "",
            }
        )
        flags.append(unlike_the_others(trials, frame)["unlike"])
    shares = np.mean(flags, axis=0)
    return shares[is_random].mean(), shares[~is_random].mean()


def main() -> None:
    rng, targets = np.random.default_rng(1), []
    for reliability, sd in product([0.54, 0.3, 0.17], [0.5, 1]):
        found = corrected_alignment(reliability, sd, STUDIES, rng)
        name = f"corrected r, reliability {reliability}, SD {sd}"
        targets += [
            Target(f"{name}: bias, times 100", 100 * abs(found.bias), at_most=2),
            Target("  RMSE over that of 25 plain runs", found.rmse_ratio, at_most=1.15),
            Target("  intervals that cover, %", 100 * found.coverage, at_least=92, at_most=98),
        ]
    false_findings = {
        "20 groups of 8 items": null_groups(20, 8, STUDIES, rng),
        "six studies of 100 items": null_groups(6, 100, STUDIES, rng),
        "unequal groups of participants": unequal_groups(False, STUDIES, rng),
        "unequal groups of trials": unequal_groups(True, STUDIES, rng),
    }
    for name, share in false_findings.items():
        targets.append(Target(f"false findings, {name}, %", 100 * share, at_most=6.5))
    random, honest = flagged(STUDIES, rng)
    targets.append(Target("random responders flagged, %", 100 * random, at_least=90))
    targets.append(Target("honest participants flagged, %", 100 * honest, at_most=2))
    conclude(targets)


if __name__ == "__main__":
    main()
