"""Who and what the study holds, and what was excluded."""

import numpy as np
import pandas as pd

from studydb.participants.exclusions import PARTICIPANT_RULES, STATUSES, TRIAL_RULES
from thinkcost.analysis.dataset import Dataset, home_blocks
from thinkcost.analysis.methods import METHODS, PAPER, ROBUST
from thinkcost.analysis.stats.correlation import partial_correlation
from thinkcost.analysis.stats.estimates import clustered_proportion, mean, proportion
from thinkcost.analysis.tables.table import Table, with_interval

# The key is in doubt where at most this share of at least so many people agree with it.
DISPUTED_SHARE = 0.25
DISPUTED_PEOPLE = 5


def exclusions(data: Dataset) -> Table:
    table = Table("participant_id rule")
    for person in data.people[data.people["excluded"] != ""].itertuples():
        table.add(person.participant_id, person.excluded)
    return table


def counts(data: Dataset) -> Table:
    """Trials are counted among kept people, so that each loss is told once."""
    table = Table("level outcome n")
    people, samples = data.people, data.frames.samples
    kept_people = people["participant_id"][people["excluded"] == ""]
    trials = data.trials[data.trials["participant_id"].isin(kept_people)]
    levels = (
        ("people", people, PARTICIPANT_RULES),
        ("trials", trials, TRIAL_RULES),
        ("samples", samples, ()),
    )
    for level, rows, rules in levels:
        found = rows["excluded"].value_counts()
        table.add(level, "all", len(rows))
        for rule in (*rules, *sorted(set(found.index) - {"", *rules})):
            table.add(level, rule, found.get(rule, 0))
        table.add(level, "kept", found.get("", 0))
    return table


def blocks(data: Dataset) -> Table:
    table = Table("block n_items n_people n_kept n_trials accuracy median_rt_s")
    everyone, kept = (home_blocks(trials).value_counts() for trials in (data.trials, data.kept))
    for block, n_items in zip(*np.unique(data.blocks, return_counts=True), strict=True):
        trials = data.kept[data.kept["block"] == block]
        summary = (len(trials), trials["correct"].mean(), trials["rt_ms"].median() / 1000)
        table.add(block, n_items, everyone.get(block, 0), kept.get(block, 0), *summary)
        if trials.empty:
            table.omit("no kept trial, so its items enter no comparison", f"block {block}")
    return table


def descriptives(data: Dataset) -> Table:
    table = Table("measure method n value ci_low ci_high")
    table.add("words_per_item", "both", *mean(data.items["word_count"].to_numpy(float)))
    with table.attempt("people's accuracy and times"):
        data.require_people()
        table.add("accuracy", "both", *clustered_proportion(data.rts.person, data.correct))
        minutes = np.bincount(data.rts.person, data.rts.value) / 60
        table.add("minutes_on_items", "both", *mean(minutes, (0, np.inf)))
        for method in METHODS:
            with table.attempt("length against RT", method.name):
                result = partial_correlation(data.human_cost(method), data.ln_words)
                table.add("length_rt_r", method.name, *result[:4])
    return table


def models(data: Dataset) -> Table:
    table = Table(
        f"model condition runs n_samples {' '.join(STATUSES)} no_length truncated_share "
        f"median_tokens n_votes {with_interval('accuracy')} n_choices {with_interval('share_a')} "
        "length_covariate"
    )
    for arm in data.arms:
        samples = arm.samples
        statuses = samples["status"].value_counts().reindex(STATUSES, fill_value=0)
        chose = samples[samples["choice"] != ""]
        chose_a = (chose["choice"] == "A").to_numpy(float)
        table.add(
            *arm.key,
            samples["run"].nunique(),
            len(samples),
            *statuses,
            (samples["excluded"] == "no_length").sum(),
            arm.truncated_share,
            pd.Series(arm.tokens).dropna().median(),
            *proportion(arm.right),
            *clustered_proportion(chose["item"].to_numpy(), chose_a),
            "prompt_tokens" if arm.counts_prompts else "word_count",
        )
    return table


def items(data: Dataset) -> Table:
    """Every item's costs: all that the correlations are made from."""
    people = np.bincount(data.rts.item, minlength=len(data.items))
    median = data.kept.groupby("item")["rt_ms"].median().reindex(data.items.index) / 1000
    columns = {
        **{name: data.items[name] for name in ("item_id", "block", "word_count", "answer")},
        "n_trials": people,
        "human_accuracy": data.accuracy,
        "median_rt_s": median,
        "human_cost_paper": PAPER.human_cost(data.rts),
        "human_cost_robust": ROBUST.human_cost(data.rts),
        "panel_length": data.panel_length,
        "models_right": data.consensus,
        "disputed": (data.accuracy <= DISPUTED_SHARE) & (people >= DISPUTED_PEOPLE),
    }
    table = Table(" ".join(columns))
    table.rows = list(zip(*columns.values(), strict=True))
    return table


def item_costs(data: Dataset) -> Table:
    table = Table("model condition item_id model_cost length vote_right")
    for arm in data.arms:
        for row in zip(data.items["item_id"], arm.cost, arm.length, arm.right, strict=True):
            table.add(*arm.key, *row)
    return table
