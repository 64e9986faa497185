"""Alignment again, with one choice changed at a time."""

from typing import NamedTuple

import numpy as np

from thinkcost.analysis.conditions import Key, ModelCondition
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.methods import METHODS, Method
from thinkcost.analysis.stats import Floats, Responses, Undefined
from thinkcost.analysis.stats.correlation import Correlation, partial_correlation, rank_correlation
from thinkcost.analysis.stats.speeds import fit_speeds
from thinkcost.analysis.tables.alignment import aligned
from thinkcost.analysis.tables.table import Table, label

CHECKS = {
    "ranks": "Ranks",
    "word_count": "Word count as length",
    "human_correct": "Participants' correct answers",
    "both_correct": "Both correct",
    "truncated_kept": "Truncated kept",
    "unflagged": "Unflagged participants only",
    "accuracy_covariate": "Accuracy held constant",
    "first_key": "Time to the first key",
}


class CheckRow(NamedTuple):
    key: Key
    method: str
    check: str
    correlation: Correlation


def sensitivity(data: Dataset) -> Table[CheckRow]:
    table = Table(CheckRow)
    with table.attempt():
        data.require_people()
        if not data.conditions:
            raise Undefined("no model has samples yet")
        human, models = (
            _human_costs(data, table),
            {condition: _model_costs(condition) for condition in data.conditions},
        )
        for method in METHODS:
            for condition in filter(
                aligned(data, method, table, data.conditions).__contains__, data.conditions
            ):
                for check, costs in human.items():
                    with table.attempt(
                        f"“{CHECKS[check]}” for {label(*condition.key)}", method.name
                    ):
                        cost = models[condition].get(check, condition.ln_tokens)
                        result = _check(data, condition, method, check, costs[method], cost)
                        table.add(
                            CheckRow(condition.key, method.name, check=check, correlation=result)
                        )
    return table


def _check(
    data: Dataset,
    condition: ModelCondition,
    method: Method,
    check: str,
    human: Floats,
    cost: Floats,
) -> Correlation:
    if np.isnan(cost).all():
        raise Undefined("it has no answer that is known to be correct")
    controls = data.controls(method, data.ln_words if check == "word_count" else condition.length)
    if check == "accuracy_covariate":
        controls = controls.plus(data.accuracy)
    return (rank_correlation if check == "ranks" else partial_correlation)(human, cost, controls)


def _model_costs(condition: ModelCondition) -> dict[str, Floats]:
    counted = condition.samples["thinking_tokens"].to_numpy()
    tokens = {
        "both_correct": np.where(condition.samples["right"] == 1, condition.tokens, np.nan),
        "truncated_kept": np.where(condition.at_the_cap & (counted > 0), counted, condition.tokens),
    }
    return {check: np.log(condition.item_means(values)) for check, values in tokens.items()}


def _human_costs(data: Dataset, table: Table[CheckRow]) -> dict[str, dict[Method, Floats]]:
    """For each check that the data allow."""
    rts, speeds = data.rts, data.speeds
    costs = {check: dict(data.ln_rts) for check in CHECKS}
    right = {method: method.ln_rt(rts, speeds, data.correct == 1) for method in METHODS}
    costs["human_correct"] = costs["both_correct"] = right

    flagged = data.people["participant_id"][data.people["flags"].map(len) > 0]
    unflagged = ~data.kept["participant_id"].isin(flagged).to_numpy()
    costs["unflagged"] = {method: method.ln_rt(rts, speeds, unflagged) for method in METHODS}
    if unflagged.all():
        del costs["unflagged"]

    seconds = data.kept["first_key_ms"].to_numpy(float, na_value=np.nan) / 1000
    del costs["first_key"]
    if (timed := seconds > 0).any():
        person = np.unique(rts.person[timed], return_inverse=True)[1]
        first = Responses(person, rts.item[timed], seconds[timed], rts.n_items)
        their_speeds = fit_speeds(first)
        costs["first_key"] = {method: method.ln_rt(first, their_speeds) for method in METHODS}

    lacking = {}
    if np.isnan(data.ln_words).all():
        lacking["word_count"] = "the items have no word count"
    if np.isnan(data.correct).all():
        scored = ("human_correct", "both_correct", "accuracy_covariate")
        lacking |= dict.fromkeys(scored, "the trials do not say which answers were correct")
    for check, reason in lacking.items():
        table.omit(reason, f"“{CHECKS[check]}”")
        del costs[check]
    return costs
