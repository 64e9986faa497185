"""Alignment again, with one choice changed at a time."""

import numpy as np

from thinkcost.analysis.dataset import AT_THE_CAP, Arm, Dataset
from thinkcost.analysis.methods import METHODS, Method
from thinkcost.analysis.stats import Undefined
from thinkcost.analysis.stats.correlation import Correlation, partial_correlation, rank_correlation
from thinkcost.analysis.tables.alignment import CORRELATION, aligned
from thinkcost.analysis.tables.table import Table, label

CHECKS = {
    "ranks": "Ranks",
    "word_count": "Word count as length",
    "human_correct": "People's right answers",
    "both_correct": "Both right",
    "truncated_kept": "Truncated kept",
    "unflagged": "Unflagged people only",
    "accuracy_covariate": "Accuracy held constant",
}


def sensitivity(data: Dataset) -> Table:
    table = Table(f"model condition method check {CORRELATION}")
    flagged = data.people["participant_id"][data.people["flags"].map(len) > 0]
    unflagged = ~data.kept["participant_id"].isin(flagged).to_numpy()
    with table.attempt():
        data.require_people()
        if not data.arms:
            raise Undefined("no model has samples yet")
        if unflagged.all():
            table.omit("nobody who was kept has an automation flag", f"“{CHECKS['unflagged']}”")
        for method in METHODS:
            for arm in aligned(data, method, table):
                for check, result in _checks(data, arm, method, unflagged, table).items():
                    table.add(*arm.key, method.name, check, *result)
    return table


def _checks(
    data: Dataset, arm: Arm, method: Method, unflagged: np.ndarray, table: Table
) -> dict[str, Correlation]:
    samples, human = arm.samples, data.human_cost(method)
    human_right = method.human_cost(data.rts, data.correct == 1)
    model_right = np.log(arm.item_means(np.where(samples["right"] == 1, arm.tokens, np.nan)))
    at_cap = samples["status"].isin(AT_THE_CAP) & (samples["thinking_tokens"] > 0)
    with_capped = np.log(arm.item_means(np.where(at_cap, samples["thinking_tokens"], arm.tokens)))
    # The human cost, the model's cost, and the numeric covariates.
    inputs = {
        "ranks": (human, arm.cost, arm.length),
        "word_count": (human, arm.cost, data.ln_words),
        "human_correct": (human_right, arm.cost, arm.length),
        "both_correct": (human_right, model_right, arm.length),
        "truncated_kept": (human, with_capped, arm.length),
        "unflagged": (method.human_cost(data.rts, unflagged), arm.cost, arm.length),
        "accuracy_covariate": (human, arm.cost, arm.length, data.accuracy),
    }
    if unflagged.all():
        del inputs["unflagged"]
    results = {}
    for check, (x, y, *columns) in inputs.items():
        correlate = rank_correlation if check == "ranks" else partial_correlation
        with table.attempt(f"“{CHECKS[check]}” for {label(*arm.key)}", method.name):
            results[check] = correlate(x, y, method.covariates(data.blocks, *columns))
    return results
