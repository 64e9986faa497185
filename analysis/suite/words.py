"""The suite's results as readers see them, on the page and in the terminal alike."""

from collections.abc import Mapping
from functools import partial

import pandas as pd

from studydb import suite
from thinkcost.analysis.evidence import Row, rows_of
from thinkcost.analysis.phrasing import decimal, interval, listed, p_value, percent
from thinkcost.analysis.report.views.view import View, column, estimate, number, simple
from thinkcost.analysis.stats import ALPHA

Tables = Mapping[str, pd.DataFrame]

_RIVALS = {"surprisal": "the item's surprisal", "uncertainty": "uncertainty with thinking off"}
_percent = partial(percent, digits=0)


def views(tables: Tables) -> dict[str, View]:
    """Give each table that has rows, as cells of text."""
    shown = {
        "scores": simple(
            "Overall score",
            rows_of(tables["scores"]),
            {
                "Model": column("model", str),
                "Departs from the protocol by": lambda row: row.departures or "nothing",
                "Score [95% CI]": estimate("score"),
            },
            text_columns=2,
        ),
        "tasks": simple(
            "Each task",
            rows_of(tables["tasks"]),
            {
                "Model": column("model", str),
                "Task": column("task", str),
                "r [95% CI]": estimate("r"),
                "Ceiling": number("ceiling"),
                "Model right": column("accuracy", _percent),
                "People right": column("human_accuracy", _percent),
                "At cap": column("truncated_share", _percent),
            },
            text_columns=2,
        ),
        "comparisons": simple(
            "Differences in score, on the items that both models were asked",
            rows_of(tables["comparisons"]),
            {
                "Model": column("a", str),
                "Minus": column("b", str),
                "Items": column("items"),
                "Difference [95% CI]": estimate("difference"),
                "Holm p": column("p_holm", p_value),
            },
            text_columns=2,
        ),
        "forward_pass": simple(
            "Thinking tokens against one forward pass, averaged over the tasks",
            rows_of(tables["forward_pass"]),
            {
                "Model": column("model", str),
                "Rival": column("predictor", _RIVALS.__getitem__),
                "Its own r": estimate("r"),
                "Tokens add": estimate("tokens_given_predictor"),
                "It adds": estimate("predictor_given_tokens"),
            },
            text_columns=2,
        ),
    }
    return {name: view for name, view in shown.items() if view.rows}


def findings(tables: Tables) -> list[str]:
    """Say what the best model shows, how it compares with the next, and who has no score."""
    said, by_task = [], tables["tasks"]
    ranked = rows_of(tables["scores"].dropna(subset="score"))
    # A reader came for their own models, so the reference speaks only when it is alone.
    own = [row for row in ranked if not row.reference] or ranked
    if own:
        said.append(_alignment(own[0]))
        above = by_task.loc[(by_task["model"] == own[0].model) & (by_task["ci_low"] > 0), "task"]
        said.append(
            "Task by task, with no allowance for the number of tasks, its interval is above zero "
            f"on {listed([*above]) or 'none'}."
        )
        second = own[1:2] or [row for row in ranked if row is not own[0]]
        pair = [row.model for row in (own[0], *second)]
        compared = tables["comparisons"]
        said += map(_difference, rows_of(compared[compared[["a", "b"]].isin(pair).all(axis=1)]))
    for model, rivals in tables["forward_pass"].groupby("model"):
        said.append(_forward_pass(str(model), rivals))
    for (model, reason), rows in by_task[by_task["r"].isna()].groupby(["model", "reason"]):
        tasks = listed([*rows["task"]], last="or")
        said.append(f"{model} has no score, as it has no r on {tasks}: {reason}.")
    return said


def _alignment(row: Row) -> str:
    score = f"Its score is {interval(*row.estimate('score'))}"
    score += f", with {row.departures}." if row.departures else "."
    name = "SmolLM3-3B, the reference model," if row.model == suite.REFERENCE else row.model
    if row.ci_low > 0:
        return f"{name} thinks longer where people are slower. {score}"
    if row.ci_high < 0:
        return f"{name} thinks less where people are slower. {score}"
    return f"The data do not show that {name} thinks longer where people are slower. {score}"


def _difference(row: Row) -> str:
    figures = f"on the {row.items} items that both were asked, their scores differ by"
    figures += f" {interval(*row.estimate('difference'))}"
    if row.p_holm >= ALPHA:
        return f"The data do not tell {row.a} from {row.b}: {figures}."
    more = "more" if row.difference > 0 else "less"
    return f"{row.a} is {more} like people than {row.b}: {figures}."


def _forward_pass(model: str, rivals: pd.DataFrame) -> str:
    least = decimal(rivals["tokens_given_predictor"].min())
    if (rivals["tokens_given_predictor_low"] > 0).all():
        return (
            f"The thinking of {model} predicts response times beyond each measure from one "
            f"forward pass, with r of {least} or more."
        )
    return f"The data do not show that the thinking of {model} adds to one forward pass."
