"""Does more reasoning effort help on the items that participants find hard?"""

from typing import NamedTuple

import numpy as np

from thinkcost.analysis.arms import EFFORTS, EXPERIMENTS, Arm, Key
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.losses import Judge, Verdict
from thinkcost.analysis.stats import Undefined
from thinkcost.analysis.stats.estimates import Estimate, mcnemar, mean, proportion, thirds
from thinkcost.analysis.tables.table import Table

THIRDS = ("hardest", "middle", "easiest")


class EffortRow(NamedTuple):
    arm: Key
    effort: str
    third: str
    n_items: int
    accuracy: Estimate
    n_with_cost: int
    mean_tokens: Estimate


class EffortTestRow(NamedTuple):
    model: str
    n_items: int
    low_effort_accuracy: float
    high_effort_accuracy: float
    only_low_right: int
    only_high_right: int
    change: Estimate
    p: float
    verdict: Verdict


def _levels(data: Dataset) -> dict[str, dict[str, Arm]]:
    """For each model that was run at two efforts or more, its arm at each, least first."""
    plain = [a for a in data.arms if a.kind not in EXPERIMENTS and (a.effort or a.greedy)]
    # Sampled conditions have an effort too. Only effort should differ, so they come last.
    plain.sort(key=lambda arm: (not arm.greedy, arm.sampled, arm.setup.temperature))
    levels: dict[str, dict[str, Arm]] = {}
    for arm in sorted(plain, key=lambda arm: EFFORTS.index(arm.setup.effort)):
        levels.setdefault(arm.model, {}).setdefault(arm.setup.effort, arm)
    return {model: levels[model] for model in sorted(levels) if len(levels[model]) > 1}


def low_against_high(data: Dataset) -> list[tuple[Arm, Arm]]:
    """The pairs that differ in nothing else."""
    pairs = [(a["low"], a["high"]) for a in _levels(data).values() if {"low", "high"} <= a.keys()]
    return [(low, high) for low, high in pairs if low.setup.temperature == high.setup.temperature]


def effort(data: Dataset) -> Table[EffortRow]:
    table = Table(EffortRow)
    arms = [arm for own in _levels(data).values() for arm in own.values()]
    if not arms:
        return table
    with table.attempt():
        data.require_scores()
        third = thirds(data.accuracy)
        for number, name in enumerate(THIRDS):
            if not (third == number).any():
                table.omit("ties in participants' accuracy leave it empty", f"the {name} third")
        for arm in arms:
            for number in np.unique(third[np.isfinite(third)]):
                accuracy = proportion(arm.right[third == number])
                tokens = mean(np.exp(arm.cost[third == number]), (0, np.inf))
                row = EffortRow(
                    arm=arm.key,
                    effort=arm.effort or "default",
                    third=THIRDS[int(number)],
                    n_items=accuracy.n,
                    accuracy=accuracy,
                    n_with_cost=tokens.n,
                    mean_tokens=tokens,
                )
                table.add(row)
    return table


def effort_test(data: Dataset, judge: Judge) -> Table[EffortTestRow]:
    table = Table(EffortTestRow)
    pairs = {low.model: (low, high) for low, high in low_against_high(data)}
    for model, arms in _levels(data).items():
        with table.attempt(model):
            if not {"low", "high"} <= arms.keys():
                raise Undefined("it needs both low and high effort")
            if model not in pairs:
                raise Undefined("its low and high effort differ in temperature too")
            data.require_scores()
            test = mcnemar(*(arm.right[thirds(data.accuracy) == 0] for arm in pairs[model]))
            row = EffortTestRow(
                model=model,
                n_items=test.change.n,
                low_effort_accuracy=test.share_a,
                high_effort_accuracy=test.share_b,
                only_low_right=test.only_a,
                only_high_right=test.only_b,
                change=test.change,
                p=test.p,
                verdict=judge.of_answers(test.change.value, test.p, *pairs[model]),
            )
            table.add(row)
    return table
