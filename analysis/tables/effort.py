"""Does more reasoning effort help on the items that participants find hard?"""

from typing import NamedTuple

import numpy as np

from thinkcost.analysis.conditions import EFFORTS, EXPERIMENTS, ConditionKey, ModelCondition
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.stats import Undefined
from thinkcost.analysis.stats.estimates import Estimate, mcnemar, mean, proportion, thirds
from thinkcost.analysis.tables.table import ResultTable
from thinkcost.analysis.verdicts import Judge, Verdict

THIRDS = ("hardest", "middle", "easiest")


class EffortRow(NamedTuple):
    key: ConditionKey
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


def _levels(data: Dataset) -> dict[str, dict[str, ModelCondition]]:
    """Find each model's condition at each effort, least first, if it has two or more."""
    plain = [a for a in data.conditions if a.kind not in EXPERIMENTS and (a.effort or a.main)]
    # Sampled conditions have an effort too. Only effort should differ, so they come last.
    plain.sort(key=lambda one: (not one.main, one.sampled, one.setup.temperature))
    levels: dict[str, dict[str, ModelCondition]] = {}
    for condition in sorted(plain, key=lambda one: EFFORTS.index(one.setup.effort)):
        levels.setdefault(condition.model, {}).setdefault(condition.setup.effort, condition)
    return {model: levels[model] for model in sorted(levels) if len(levels[model]) > 1}


def low_against_high(data: Dataset) -> list[tuple[ModelCondition, ModelCondition]]:
    """Pair each model's low and high effort, if they differ in nothing else."""
    pairs = [(a["low"], a["high"]) for a in _levels(data).values() if {"low", "high"} <= a.keys()]
    return [(low, high) for low, high in pairs if low.setup.temperature == high.setup.temperature]


def effort(data: Dataset) -> ResultTable[EffortRow]:
    table = ResultTable(EffortRow)
    conditions = [one for own in _levels(data).values() for one in own.values()]
    if not conditions:
        return table
    with table.attempt():
        data.require_scores()
        third = thirds(data.accuracy)
        for number, name in enumerate(THIRDS):
            if not (third == number).any():
                table.omit("ties in participants' accuracy leave it empty", f"the {name} third")
        for condition in conditions:
            for number in np.unique(third[np.isfinite(third)]):
                accuracy = proportion(condition.right[third == number])
                tokens = mean(np.exp(condition.ln_tokens[third == number]), (0, np.inf))
                row = EffortRow(
                    key=condition.key,
                    effort=condition.effort or "default",
                    third=THIRDS[int(number)],
                    n_items=accuracy.n,
                    accuracy=accuracy,
                    n_with_cost=tokens.n,
                    mean_tokens=tokens,
                )
                table.add(row)
    return table


def effort_test(data: Dataset, judge: Judge) -> ResultTable[EffortTestRow]:
    table = ResultTable(EffortTestRow)
    pairs = {low.model: (low, high) for low, high in low_against_high(data)}
    for model, conditions in _levels(data).items():
        with table.attempt(model):
            if not {"low", "high"} <= conditions.keys():
                raise Undefined("it needs both low and high effort")
            if model not in pairs:
                raise Undefined("its low and high effort differ in temperature too")
            data.require_scores()
            test = mcnemar(*(one.right[thirds(data.accuracy) == 0] for one in pairs[model]))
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
