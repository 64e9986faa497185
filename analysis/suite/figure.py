"""The suite's figure: the best models' overall score, and their alignment on each task."""

from collections.abc import Mapping, Sequence

import pandas as pd

from studydb import suite
from thinkcost.analysis.evidence import Row, rows_of
from thinkcost.analysis.figures.intervals import dots
from thinkcost.analysis.figures.sheet import PlotRow, Scale, Sheet, draw, segments
from thinkcost.analysis.figures.style import INK, RULE, SERIES, UNCLEAR, Mark, styled
from thinkcost.analysis.phrasing import interval

MOST_MODELS = 5  # beside the reference; more can't be told apart
CEILING = Mark(INK, "|", 9)
_STEP = 4.6  # points between two models' marks


@styled()
def draw_scores(tables: Mapping[str, pd.DataFrame], stamps: Sequence[str]) -> Sheet:
    scores, by_task = tables["scores"], tables["tasks"]
    others = scores[~scores["reference"]].head(MOST_MODELS)
    shown = scores[scores["reference"] | scores["model"].isin(others["model"])]
    marks = dict(zip(others["model"], SERIES, strict=False))
    marks[suite.REFERENCE] = UNCLEAR if marks else SERIES[0]
    overall = shown.rename(columns={"score": "r"}).assign(task="Overall")
    rows = pd.concat([overall, by_task[by_task["model"].isin(shown["model"])]])
    ceilings = rows.groupby("task", sort=False)["ceiling"].first()

    sheet = Sheet("full", stamps)
    sheet.note(f"Do models think longest where people do? (thinkcost suite {suite.VERSION})", INK)
    keys = [(marks[row.model], _with_score(row)) for row in rows_of(shown)]
    sheet.legend([*keys, (CEILING, "noise ceiling")])
    x = Scale.over(
        "Correlation of thinking tokens with response time, with 95% interval",
        [0, 1],
        rows[["ci_low", "ci_high"]],
    )
    height = max(15, _STEP * len(shown) + 7)
    ax, places = sheet.rows([PlotRow(task) for task in ceilings.index], x, least=height)
    y = pd.Series(places, ceilings.index)
    draw(ax, CEILING, ceilings, y)
    below = places[0] + height / 2
    segments(ax, x.limits[0], below, x.limits[1], below, RULE, 0.7)
    for number, model in enumerate(shown["model"]):
        own, shift = rows[rows["model"] == model], number - (len(shown) - 1) / 2
        ends = own[["r", "ci_low", "ci_high"]].to_numpy(float).T
        dots(ax, y[own["task"]].to_numpy() + _STEP * shift, ends, marks[model], 0.9)
    for row in shown[shown["departures"] != ""].itertuples():
        sheet.note(f"* {row.model}: {row.departures}.")
    return sheet.finish()


def _with_score(row: Row) -> str:
    name = f"{row.model}*" if row.departures else row.model
    return f"{name}: {interval(*row.estimate('score'))}"
