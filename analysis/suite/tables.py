"""The suite's tables, made from those of `compare` with each task as a group."""

from collections.abc import Collection, Mapping
from itertools import chain, combinations

import numpy as np
import pandas as pd

from studydb import suite
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.stats.correlation import holm
from thinkcost.analysis.stats.scores import Score, ScoreDifference, mean_alignment, score_difference
from thinkcost.analysis.suite.departures import departures
from thinkcost.analysis.tables.alignment import ceiling_of_task
from thinkcost.analysis.tables.predictors import predictors
from thinkcost.analysis.tables.table import label
from thinkcost.analysis.verdicts import Judge

_KEY = ["group", "model", "condition"]
_UNCERTAINTY = ["option_entropy", "answer_surprisal"]
_ADDED = ("tokens_given_predictor", "predictor_given_tokens")


def tasks(evidence: Evidence) -> pd.DataFrame:
    """Give a row for each model on each task that it ran, with NaN for an r that is undefined."""
    tables = evidence.tables
    ran = tables["group_models"].query("main")
    ran = ran[[*_KEY, "runs", "reply_accuracy", "truncated_share", "median_tokens"]]
    aligned = tables["groups"].query("method == 'robust'")
    aligned = aligned[[*_KEY, "r", "ci_low", "ci_high", "n_items", "covariates", "r_corrected"]]
    studies, summary = evidence.data.groups, tables["group_summary"].set_index("group")
    ceilings = {name: ceiling_of_task(one) for name, one in studies.items()}
    # Item means have no trials to score, but their source may give the share who solved each.
    solved = {n: one.items["solved"].mean() for n, one in studies.items() if "solved" in one.items}
    rows = ran.merge(aligned, "left", _KEY)
    rows["ceiling"] = rows["group"].map(ceilings)
    rows["human_accuracy"] = rows["group"].map(summary["accuracy"].fillna(solved))
    reasons = tables["omitted"].query("table == 'groups'").set_index("subject")["reason"].to_dict()
    subjects = (f"{label(r.model, r.condition)} in {r.group}" for r in rows.itertuples())
    rows["reason"] = [reasons.get(subject, "the data give none") for subject in subjects]
    rows["reason"] = rows["reason"].where(rows["r"].isna(), "")
    names = {"group": "task", "n_items": "n", "reply_accuracy": "accuracy"}
    return rows.rename(columns=names).fillna({"n": 0}).astype({"n": int})


def scores(by_task: pd.DataFrame, evidence: Evidence, changed: Collection[str]) -> pd.DataFrame:
    """Give each model's score, best first, and how its run departs from the protocol."""
    rows = []
    for model, own in by_task.groupby("model"):
        score = Score(np.nan, np.nan, np.nan)
        if own["r"].notna().all():
            score = mean_alignment(*own[["r", "n", "covariates"]].to_numpy(float).T)
        marks = ", ".join(departures(own, evidence.data.groups, changed))
        rows.append((model, *score, model == suite.REFERENCE, marks))
    table = pd.DataFrame(rows, columns=["model", *Score._fields, "reference", "departures"])
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)


def comparisons(by_task: pd.DataFrame, ranked: pd.DataFrame, evidence: Evidence) -> pd.DataFrame:
    """Compare every two models that have a score, on the items that both were asked."""
    mains = by_task.rename(columns={"task": "group"})[_KEY]
    residuals = evidence.tables["group_costs"].merge(mains).set_index("item_id")
    columns = ["human_residual", "model_residual"]
    by_model = {
        model: {task: rows[columns].dropna() for task, rows in own.groupby("group")}
        for model, own in residuals.groupby("model")
    }
    rows = []
    for a, b in combinations(ranked.dropna(subset="score")["model"], 2):
        if shared := _shared(by_model[a], by_model[b]):
            # Seeded for each pair, so that scoring a further model changes no earlier interval.
            difference = score_difference(shared, np.random.default_rng(1))
            rows.append((a, b, len(shared), sum(task.shape[-1] for task in shared), *difference))
    table = pd.DataFrame(rows, columns=["a", "b", "tasks", "items", *ScoreDifference._fields])
    return table.assign(p_holm=holm(table["p"].tolist()))


def forward_pass(by_task: pd.DataFrame, evidence: Evidence) -> pd.DataFrame:
    """Set each model's thinking tokens against its own forward pass, averaged as the score is."""
    contests = pd.concat(
        predictors(group, Judge(group), {}).frame().assign(task=task)
        for task, group in evidence.data.groups.items()
    )
    contests = contests[contests["source"] == "forward_pass"]
    contests = contests.merge(by_task[["task", "model", "condition"]])
    # These two are one idea, for chosen and for typed answers.
    contests["predictor"] = contests["predictor"].replace(_UNCERTAINTY, "uncertainty")
    rows = []
    for (model, rival), own in contests.groupby(["model", "predictor"]):
        n, k = own[["n_items", "covariates"]].to_numpy(float).T
        means = [mean_alignment(own["r"].to_numpy(float), n, k)]
        means += [mean_alignment(own[name].to_numpy(float), n, k + 1) for name in _ADDED]
        rows.append((model, rival, len(own), *chain(*means)))
    estimates = [name + end for name in ("r", *_ADDED) for end in ("", "_low", "_high")]
    return pd.DataFrame(rows, columns=["model", "predictor", "tasks", *estimates])


def _shared(a: Mapping[str, pd.DataFrame], b: Mapping[str, pd.DataFrame]) -> list[np.ndarray]:
    both = {task: a[task].index.intersection(b[task].index) for task in a if task in b}
    return [
        np.array([a[task].loc[items].T, b[task].loc[items].T])
        for task, items in both.items()
        if len(items) >= suite.FEWEST_ITEMS
    ]
