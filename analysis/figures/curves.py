"""Figures that follow an estimate along a scale: budget, runs, difficulty, or a study's size."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from thinkcost.analysis.conditions import ConditionKey
from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.figures.intervals import estimates
from thinkcost.analysis.figures.names import Names
from thinkcost.analysis.figures.sheet import Panel, Scale, Sheet, draw, segments
from thinkcost.analysis.figures.style import (
    BLUE,
    FILLED,
    HOLLOW,
    MUTED,
    ORANGE,
    SERIES,
    UNCLEAR,
    Mark,
)
from thinkcost.analysis.methods import METHOD_NAMES
from thinkcost.analysis.phrasing import SIGNIFICANT, known, whole
from thinkcost.analysis.stats import ALPHA, Floats
from thinkcost.analysis.stats.resampling import STABLE_WIDTH
from thinkcost.analysis.tables.effort import THIRDS

CURVES = [mark._replace(line=line) for mark, line in zip(SERIES, cycle(("-", "--", ":")))]


def _curve(ax: Axes, x: Floats, ends: Floats, mark: Mark) -> None:
    segments(ax, x, ends[1], x, ends[2], mark.color, 0.7)
    draw(ax, mark, x, ends[0])


def _steps(label: str, names: Sequence[str]) -> Scale:
    return Scale(label, (-0.4, len(names) - 0.6), dict(enumerate(names)))


def _pairs(sheet: Sheet, panels: Sequence[Panel]) -> list[tuple[Axes, Axes]]:
    """Lay out two panels for each model: side by side, or in a column one above the other."""
    axes = sheet.panels(panels, *((1, 62) if sheet.narrow else (2, 85)))
    return list(zip(axes[::2], axes[1::2], strict=True))


def budgets(sheet: Sheet, evidence: Evidence, series: Sequence[list[Row]]) -> None:
    """Mark each budget by whether it differs from no budget, in accuracy and in alignment."""
    names, every = Names(evidence), evidence.rows("budgets", method="robust")
    differs = Mark(ORANGE, "D")
    sheet.legend([(differs, f"differs from no budget (Holm p < {ALPHA})")])
    accuracy = Scale.over("Accuracy", estimates(every, "accuracy"), 1, most=4, share=True)
    alignment = Scale.over("Alignment (r)", estimates(every), 0, most=4)
    panels = []
    for rows in series:
        steps = [whole(row.budget) if known(row.budget) else "none" for row in rows]
        x, name = _steps("Thinking budget (tokens)", steps), names(rows[0].model, rows[0].control)
        panels += [Panel(name, x, accuracy), Panel("", x, alignment)]
    for (left, right), rows in zip(_pairs(sheet, panels), series, strict=True):
        places = np.arange(len(rows), dtype=float)
        for ax, column, test in (left, "accuracy", "change"), (right, "r", "r_change"):
            _curve(ax, places, estimates(rows, column), UNCLEAR._replace(line="-"))
            marked = [
                row if getattr(row, f"{test}_verdict") in SIGNIFICANT else None for row in rows
            ]
            draw(ax, differs, places, estimates(marked, column)[0])
        segments(right, -1, 0, len(rows), 0, MUTED, 0.5)


def sampled_conditions(evidence: Evidence) -> list[ConditionKey]:
    return list(dict.fromkeys(row.key for row in evidence.ranked("convergence")))


def convergence(sheet: Sheet, evidence: Evidence, keys: Sequence[ConditionKey]) -> None:
    names, table = Names(evidence), evidence.tables["convergence"]
    lines = {"robust": Mark(BLUE, line="-"), "paper": Mark(ORANGE, line="--")}
    points = {"robust": FILLED, "paper": HOLLOW}
    legend = [(line, METHOD_NAMES[method]) for method, line in lines.items()]
    stable = {
        (row.key, row.method): row.converged_at
        for row in evidence.rows("converged")
        if known(row.converged_at)
    }
    legend += [(mark, "stable") for name, mark in points.items() if any(name in k for k in stable)]
    sheet.legend(legend)
    most = table["k"].max()
    x = Scale.over("Runs averaged", [1, most], most=5, integer=True)
    y = Scale.over("Alignment (r)", table[["low", "high"]], most=4)
    columns = 2 if sheet.narrow or len(keys) == 4 else 3
    axes = sheet.panels([Panel(names(*key), x, y) for key in keys], columns, 70)
    for ax, key in zip(axes, keys, strict=True):
        for method, line in lines.items():
            rows = evidence.rows("convergence", model=key[0], condition=key[1], method=method)
            k, r, low, high = np.reshape([(x.k, x.mean_r, x.low, x.high) for x in rows], (-1, 4)).T
            if method == "robust":
                ax.fill([*k, *k[::-1]], [*low, *high[::-1]], color=BLUE, alpha=0.16, linewidth=0)
            else:
                ends = [*k, np.nan, *k], [*low, np.nan, *high]
                draw(ax, line._replace(line=":"), *ends, linewidth=0.6)
            draw(ax, line, k, r)
            if at := stable.get((key, method)):
                draw(ax, points[method], k[k == at], r[k == at])


def models_with_effort(evidence: Evidence) -> list[str]:
    return list(dict.fromkeys(row.model for row in evidence.ranked("effort")))


def effort(sheet: Sheet, evidence: Evidence, models: Sequence[str]) -> None:
    names, every = Names(evidence), evidence.rows("effort")
    marks = dict(zip(dict.fromkeys(row.effort for row in every), cycle(CURVES)))
    sheet.legend((mark, f"{level} effort") for level, mark in marks.items())
    x = _steps("Third of the items, by participants' accuracy", THIRDS)
    accuracy = Scale.over("Accuracy", estimates(every, "accuracy"), 1, most=4, share=True)
    panels = []
    for model in models:
        tokens = estimates(evidence.rows("effort", model=model), "mean_tokens")
        y = Scale.over("Thinking tokens", tokens, 0, most=4)
        panels += [Panel(names(model), x, accuracy), Panel("", x, y)]
    for pair, model in zip(_pairs(sheet, panels), models, strict=True):
        for number, (level, mark) in enumerate(marks.items()):
            rows = evidence.rows("effort", model=model, effort=level)
            shift = 0.09 * (number - (len(marks) - 1) / 2)
            places = np.array([THIRDS.index(row.third) + shift for row in rows])
            for ax, column in zip(pair, ("accuracy", "mean_tokens"), strict=True):
                _curve(ax, places, estimates(rows, column), mark)


def power(sheet: Sheet, table: pd.DataFrame) -> None:
    """Draw what more participants buy, and then what more runs buy."""
    measures = {
        "people": {
            "ceiling": "Reliability of items' times",
            "ci_width": "Width of r's 95% interval",
            "power_r": "Power: r against 0",
            "power_difference": "Power: two models differ",
        },
        "runs": {
            "power_sampled": "Power: sampled against greedy",
            "run_width": "Width over runs",
        },
    }
    sizes = sorted(set(table["items"]))
    x = Scale("Items", Scale.over("", sizes).limits, {size: whole(size) for size in sizes})
    for series, other in (("people", "runs"), ("runs", "people")):
        middle = sorted(set(table[other]))[table[other].nunique() // 2]
        lines = list(zip(table[table[other] == middle].groupby(series), cycle(CURVES)))
        unit = "participants a block" if series == "people" else f"runs, {middle} a block"
        sheet.legend((mark, f"{value} {unit}") for (value, _), mark in lines)
        panels, goals = [], []
        for name, title in measures[series].items():
            is_power = name.startswith("power")
            goals.append(0.8 if is_power else STABLE_WIDTH if name == "run_width" else np.nan)
            y = Scale.over("", table[name], [0, goals[-1]], most=4, share=is_power)
            panels.append(Panel(title, x, y))
        for ax, name, goal in zip(
            sheet.panels(panels, 2, 70), measures[series], goals, strict=True
        ):
            segments(ax, x.limits[0], goal, x.limits[1], goal, MUTED, 0.5)
            for (_, rows), mark in lines:
                draw(ax, mark, rows["items"], rows[name])
