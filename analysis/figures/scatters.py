"""Figures with a point for each item or model. An item's point links to it in the report."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from studydb.settings.models import GREEDY
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.figures import style
from thinkcost.analysis.figures.style import BLUE, FILLED, HOLLOW, INK, MUTED
from thinkcost.analysis.methods import ROBUST
from thinkcost.analysis.phrasing import interval
from thinkcost.analysis.stats import ROUNDING, Floats
from thinkcost.analysis.stats.correlation import residuals
from thinkcost.analysis.stats.estimates import mean
from thinkcost.analysis.tables.errors import MOST

ITEM_LINK = "../index.html#item-"


def _items(ax: Axes, x: Floats, y: Floats, positions: Iterable[int], label: str = "") -> None:
    size, alpha = (15, 0.5) if len(x) < 500 else (6, 0.3)
    points = ax.scatter(x, y, s=size, color=BLUE, alpha=alpha, linewidths=0, label=label)
    points.set_urls([f"{ITEM_LINK}{position}" for position in positions])


def residual_scatters(results: Evidence) -> Figure | None:
    data, found = results.data, results.by_arm("alignment", method="robust")
    arms = {arm.key: arm for arm in data.arms}
    keys = [key for key in results.headline if key in arms and key in found]
    if not keys:
        return None
    columns = 2 if len(keys) <= 2 else 3 if len(keys) in (3, 5, 6, 9) else 4
    figure, axes = style.panels(len(keys), columns, 3.2 if columns == 2 else 2.45, 0.5)
    for number, (ax, key) in enumerate(zip(axes, keys, strict=True)):
        arm, row = arms[key], found[key]
        covariates = ROBUST.covariates(data.blocks, arm.length)
        (x, y), rows, _ = residuals([arm.cost, data.human_cost(ROBUST)], covariates)
        _items(ax, x, y, rows)
        ends = np.array([x.min(), x.max()])
        ax.plot(ends, ends * (x @ y) / (x @ x), color=INK, linewidth=1.2)
        estimate = interval(row["r"], row["ci_low"], row["ci_high"])
        ax.set_title(style.short(results.label(*key), 88 // columns), weight="bold", pad=17)
        note = f"r = {estimate}, n = {row['n_items']}"
        ax.annotate(note, (0, 1), (0, 5), "axes fraction", "offset points", size=8, color=MUTED)
        style.few_ticks(ax.xaxis)
        style.few_ticks(ax.yaxis)
        ax.tick_params(labelleft=number % columns == 0)
    limits = [ax.get_ylim() for ax in axes]
    for ax in axes:
        ax.set_ylim(np.min(limits), np.max(limits))
    figure.supxlabel("Model's ln thinking tokens, given length and block", size=9.5, color=MUTED)
    figure.supylabel("People's ln RT, given length and block", size=9.5, color=MUTED)
    return figure


def consensus(results: Evidence) -> Figure | None:
    if not results.rows("consensus"):
        return None
    data = results.data
    rows = np.flatnonzero(np.isfinite(data.consensus + data.accuracy))
    share, accuracy = data.consensus[rows], data.accuracy[rows]
    figure, (ax,) = style.panels(1, 1, 3.5)
    spread = data.rng("jitter").uniform(-0.022, 0.022, len(rows))
    _items(ax, share + spread, accuracy, rows, "an item (moved sideways a little)")
    band = np.digitize(share, [1 - MOST + ROUNDING, MOST])
    groups = [band == number for number in np.unique(band)]
    x = [share[group].mean() for group in groups]
    value, low, high = np.array([mean(accuracy[group], (0, 1))[1:] for group in groups]).T
    ax.vlines(x, low, high, color=style.ORANGE, linewidth=1.6)
    ax.plot(x, value, linewidth=1, label="mean where most are wrong, split, or right", **HOLLOW)
    ax.set(xlim=(-0.05, 1.05), xlabel="Share of greedy models that are right")
    ax.set(ylim=(-0.04, 1.04), ylabel="People's accuracy")
    for axis in (ax.xaxis, ax.yaxis):
        style.few_ticks(axis, 5, share=True)
    ax.grid(axis="y")
    style.legend_above(figure, ax)
    return figure


def model_size(results: Evidence) -> Figure | None:
    if not results.rows("model_size", method="robust"):
        return None
    sizes = results.data.parameters
    rows = results.rows("alignment", method="robust", condition=GREEDY)
    rows = sorted(
        (row for row in rows if row["model"] in sizes), key=lambda row: sizes[row["model"]]
    )
    figure, (ax,) = style.panels(1, 1, 3.1)
    x = [sizes[row["model"]] for row in rows]
    r, low, high = ([row[name] for row in rows] for name in ("r", "ci_low", "ci_high"))
    ax.vlines(x, low, high, color=BLUE, linewidth=1.2, alpha=0.45)
    ax.plot(x, r, linestyle="", **FILLED)
    for number, (row, size) in enumerate(zip(rows, x, strict=True)):
        # A model with a near neighbour on its right is named on its left.
        left = number + 1 < len(x) and x[number + 1] < 1.3 * size
        name, side = style.short(results.label(row["model"])), "right" if left else "left"
        offset = (-6 if left else 6, 0)
        ax.annotate(name, (size, row["r"]), offset, "data", "offset points", ha=side, va="center")
    ax.set(xscale="log", xlim=(x[0] / 1.8, x[-1] * 2.2))
    ax.set(xlabel="Parameters, in billions", ylabel="Alignment (robust r)")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    style.few_ticks(ax.yaxis, 5)
    ax.grid(axis="y")
    return figure
