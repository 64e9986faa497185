"""Do models go wrong where people do, and does more effort help there?"""

import numpy as np

from thinkcost.analysis.dataset import EFFORTS, Arm, Dataset
from thinkcost.analysis.methods import METHODS
from thinkcost.analysis.stats import Undefined
from thinkcost.analysis.stats.correlation import Covariates, partial_correlation
from thinkcost.analysis.stats.estimates import (
    centred,
    mcnemar,
    mean,
    proportion,
    thirds,
    within_item_slope,
)
from thinkcost.analysis.tables.table import Table, label, with_interval

THIRDS = ("hardest", "middle", "easiest")
MOST = 0.75
SHARE = (0.0, 1.0)


def errors(data: Dataset) -> Table:
    table = Table(
        f"model condition n_items {with_interval('accuracy')} {with_interval('point_biserial')} p "
        f"n_right {with_interval('human_when_right')} n_wrong {with_interval('human_when_wrong')}"
    )
    if not data.arms:
        table.omit("no model has samples yet")
    for arm in data.arms:
        with table.attempt(label(*arm.key)):
            data.require_people()
            right = np.where(np.isfinite(data.accuracy), arm.right, np.nan)
            accuracy = proportion(right)
            if not accuracy.n:
                raise Undefined("no item that people answered has a vote")
            correlation: tuple[float, ...] = (np.nan,) * 4
            with table.attempt(f"the correlation of {label(*arm.key)}"):
                if accuracy.value in SHARE:
                    raise Undefined(f"every vote is {'right' if accuracy.value else 'wrong'}")
                correlation = partial_correlation(right, data.accuracy)[1:5]
            when_right, when_wrong = (mean(data.accuracy[right == v], SHARE) for v in (1, 0))
            table.add(*arm.key, *accuracy, *correlation, *when_right, *when_wrong)
    return table


def consensus(data: Dataset) -> Table:
    table = Table(
        f"n_items r ci_low ci_high p n_most_wrong {with_interval('human_when_most_wrong')} "
        f"n_most_right {with_interval('human_when_most_right')}"
    )
    with table.attempt():
        data.require_people()
        data.require_panel()
        share = data.consensus
        result = partial_correlation(share, data.accuracy, Covariates([data.panel_length]))
        ends = [mean(data.accuracy[end], SHARE) for end in (share <= 1 - MOST, share >= MOST)]
        table.add(*result[:5], *ends[0], *ends[1])
        for end, word in zip(ends, ("wrong", "right"), strict=True):
            if not end.n:
                table.omit("there is no such item", f"items that most models got {word}")
    return table


def _effort_levels(data: Dataset) -> dict[str, dict[str, Arm]]:
    """For each model that was run at two efforts or more, its arm at each, least first."""
    data.require_people()
    levels: dict[str, dict[str, Arm]] = {}
    for level in EFFORTS:
        # Sampled conditions have an effort too. Only effort should differ, so they come last.
        for arm in sorted(data.arms, key=lambda a: (not a.greedy, a.sampled, a.temperature or 0)):
            if (arm.effort or ("medium" if arm.greedy else None)) == level:
                levels.setdefault(arm.model, {}).setdefault(level, arm)
    found = {model: levels[model] for model in sorted(levels) if len(levels[model]) > 1}
    if not found:
        raise Undefined("no model was run at more than one reasoning effort")
    return found


def effort(data: Dataset) -> Table:
    table = Table(
        f"model condition effort third n_items {with_interval('accuracy')} "
        f"n_with_cost {with_interval('mean_tokens')}"
    )
    with table.attempt():
        third = thirds(data.accuracy)
        for arms in _effort_levels(data).values():
            for arm in arms.values():
                for number, name in enumerate(THIRDS):
                    here = third == number
                    if here.any():
                        tokens = mean(np.exp(arm.cost[here]), (0, np.inf))
                        level = arm.effort or "default"
                        table.add(*arm.key, level, name, *proportion(arm.right[here]), *tokens)
        for number, name in enumerate(THIRDS):
            if not (third == number).any():
                table.omit("ties in people's accuracy leave it empty", f"the {name} third")
    return table


def effort_test(data: Dataset) -> Table:
    table = Table("model n_items accuracy_low accuracy_high only_low_right only_high_right p")
    with table.attempt():
        hardest = thirds(data.accuracy) == 0
        for model, arms in _effort_levels(data).items():
            with table.attempt(model):
                if not {"low", "high"} <= arms.keys():
                    raise Undefined("it needs both low and high effort")
                if arms["low"].temperature != arms["high"].temperature:
                    raise Undefined("its low and high effort differ in temperature too")
                paired = hardest & np.isfinite(arms["low"].right + arms["high"].right)
                low, high = arms["low"].right[paired], arms["high"].right[paired]
                n, *test = mcnemar(low, high)
                table.add(model, n, low.mean(), high.mean(), *test)
    return table


def within_items(data: Dataset) -> Table:
    table = Table("model condition method n_items n_responses slope se ci_low ci_high p")
    for method in METHODS:
        with table.attempt("people", method.name):
            data.require_people()
            cost = np.log(data.rts.value)
            cost = centred(data.rts.person, cost) if method.robust else cost
            slope = within_item_slope(data.rts.item, 1 - data.correct, cost)
            table.add("people", "", method.name, *slope)
    if not data.sampled:
        table.omit("no condition has more than one run", "models")
    for arm in data.sampled:
        with table.attempt(label(*arm.key)):
            wrong = 1 - arm.samples["right"].to_numpy()
            table.add(*arm.key, "both", *within_item_slope(arm.item, wrong, np.log(arm.tokens)))
    return table
