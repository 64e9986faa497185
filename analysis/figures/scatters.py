"""Figures with a point for each item."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes

from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.figures.names import Names
from thinkcost.analysis.figures.sheet import Panel, Scale, Sheet, draw, segments
from thinkcost.analysis.figures.style import BLUE, HOLLOW, INK, SERIES, Mark
from thinkcost.analysis.methods import ROBUST
from thinkcost.analysis.phrasing import decimal, listed
from thinkcost.analysis.stats import ROUNDING, Floats, Ints
from thinkcost.analysis.stats.covariates import residuals
from thinkcost.analysis.stats.estimates import mean
from thinkcost.analysis.tables.errors import MOST

ITEM = Mark(BLUE, "o", 2.6)


def _items(ax: Axes, x: Floats, y: Floats, positions: Ints, model: int = -1) -> None:
    """Draw a point for each item.

    The id lists the model's place among the headline conditions and then the items, so that the
    page can open what is clicked.
    """
    mark, alpha = (ITEM, 0.5) if len(x) < 500 else (ITEM._replace(size=1.6), 0.35)
    listing = "_".join(map(str, ["items", model, *positions]))
    draw(ax, mark, x, y, alpha=alpha, markeredgewidth=0, gid=listing)


def _grid(sheet: Sheet, count: int) -> tuple[int, float]:
    """Choose the number of columns, and the height of a panel."""
    if count == 1:
        return 1, 130 if sheet.narrow else 170
    if sheet.narrow:
        return 2, 66
    return (2, 110) if count in (2, 4) else (4, 66) if count in (7, 8) else (3, 76)


def residual_scatters(sheet: Sheet, evidence: Evidence, rows: Sequence[Row]) -> None:
    data, names = evidence.data, Names(evidence)
    found, human = {one.key: one for one in data.headline}, data.ln_rt(ROBUST)
    left = {
        one.key: residuals([one.ln_tokens, human], data.controls(ROBUST, one.length))
        for one in (found[row.key] for row in evidence.headline)
    }
    held = listed(data.held_constant(ROBUST))
    xs, ys = zip(*(one.values for one in left.values()), strict=True)
    x = Scale.over("Residual ln thinking tokens" + (held and f", given {held}"), *xs, most=4)
    y = Scale.over("Residual ln response time", *ys, most=4)
    panels = [Panel(names(*row.key), x, y, f"r = {decimal(row.r)}") for row in rows]
    for ax, row in zip(sheet.panels(panels, *_grid(sheet, len(rows))), rows, strict=True):
        (tokens, seconds), positions, _ = left[row.key]
        _items(ax, tokens, seconds, positions, list(found).index(row.key))
        ends = np.array([tokens.min(), tokens.max()])
        draw(ax, Mark(INK, line="-"), ends, ends * (tokens @ seconds) / (tokens @ tokens))


def consensus(sheet: Sheet, evidence: Evidence, _: Sequence[Row]) -> None:
    data, means = evidence.data, HOLLOW._replace(line="-")
    rows = np.flatnonzero(np.isfinite(data.consensus + data.accuracy))
    share, accuracy = data.consensus[rows], data.accuracy[rows]
    sheet.legend([(ITEM, "an item, jittered"), (means, "mean where most are wrong, split, right")])
    x = Scale.over("Share of models that are right", [0, 1], share=True)
    y = Scale.over("Participants' accuracy", [0, 1], share=True)
    (ax,) = sheet.panels([Panel("", x, y)], 1, 115 if sheet.narrow else 140)
    _items(ax, share + data.rng("jitter").uniform(-0.022, 0.022, len(rows)), accuracy, rows)
    band = np.digitize(share, [1 - MOST + ROUNDING, MOST])
    bands = [band == number for number in np.unique(band)]
    middles = [share[inside].mean() for inside in bands]
    value, low, high = np.array([mean(accuracy[inside], (0, 1))[1:] for inside in bands], float).T
    segments(ax, middles, low, middles, high, means.color, 1.2, zorder=2)
    draw(ax, means, middles, value)


def across_groups(sheet: Sheet, evidence: Evidence, shown: Sequence[Row]) -> None:
    names, keys = Names(evidence), [row.key for row in shown]
    items = evidence.tables["group_costs"].dropna(subset=["model_cost", "human_cost_robust"])
    by_condition = dict(iter(items.groupby(["model", "condition"])))
    drawn = {group for key in keys for group in by_condition[key]["group"]}
    marks = dict(zip(evidence.data.groups, cycle(SERIES)))
    if len(marks) > len(SERIES):  # too many to tell apart
        marks = dict.fromkeys(marks, SERIES[0])
        sheet.legend([(SERIES[0], f"the mean of one {evidence.data.by}, over its items")])
    else:
        sheet.legend((mark, names.group(name)) for name, mark in marks.items() if name in drawn)
    x = _logarithmic("Thinking tokens", items["model_cost"].to_numpy())
    y = _logarithmic("Response time (s)", items["human_cost_robust"].to_numpy())
    panels = [Panel(names(*key), x, y) for key in keys]
    for ax, key in zip(sheet.panels(panels, *_grid(sheet, len(keys))), keys, strict=True):
        for group, rows in by_condition[key].groupby("group"):
            points, mark = rows[["model_cost", "human_cost_robust"]].to_numpy(), marks[group]
            small = mark._replace(size=0.5 * mark.size)
            draw(ax, small, *points.T, alpha=0.4, markeredgewidth=0.4)
            large = mark._replace(size=1.4 * mark.size)
            draw(ax, large, *points.mean(axis=0)[:, None], markeredgecolor=INK, zorder=3)


def _logarithmic(label: str, logs: Floats) -> Scale:
    low, high = Scale.over(label, logs).limits
    powers = 10.0 ** np.arange(np.floor(low / np.log(10)), np.ceil(high / np.log(10)) + 1)
    for steps in ((1,), (1, 3), (1, 2, 5), (1, 1.5, 2, 3, 4, 5, 6, 8)):
        ticks = [t for t in np.outer(powers, steps).ravel() if low <= np.log(t) <= high]
        if len(ticks) >= 3:
            break
    return Scale(label, (low, high), {np.log(tick): f"{tick:,g}" for tick in ticks})
