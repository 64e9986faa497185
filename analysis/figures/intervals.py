"""Figures that give each model a row, with an estimate and its interval."""

from collections import Counter
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from thinkcost.analysis.dataset import ENSEMBLE
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.figures import style
from thinkcost.analysis.figures.style import FILLED, HOLLOW, METHOD_MARKS, MUTED, THIRD
from thinkcost.analysis.methods import METHOD_NAMES
from thinkcost.analysis.phrasing import interval, percent, whole
from thinkcost.analysis.tables.sensitivity import CHECKS

R = ("r", "ci_low", "ci_high")
ALIGNMENT = "Alignment: partial r of thinking tokens with response time"
Keys = list[tuple[str, str]]


def _ends(name: str) -> tuple[str, str, str]:
    return name, f"{name}_low", f"{name}_high"


def _both_methods(ax: Axes, results: Evidence, keys: Keys) -> None:
    style.name_rows(ax, [results.label(*key) for key in keys])
    style.zero_line(ax)
    for (method, mark), shift in zip(METHOD_MARKS.items(), (-0.16, 0.2), strict=True):
        rows = results.by_arm("alignment", method=method)
        style.dots(ax, [rows.get(key) for key in keys], R, mark, METHOD_NAMES[method], shift)
    ax.set_xlabel(ALIGNMENT)


def forest(results: Evidence) -> Figure | None:
    keys = results.headline
    if not keys:
        return None
    figure, (ax, side) = style.panels(2, 2, 0.33 * len(keys), 1.2, width_ratios=(2.05, 1))
    _both_methods(ax, results, keys)
    for ceiling in reversed(results.rows("ceiling")):
        method = ceiling["method"]
        r, low, high = np.sqrt([ceiling[name] for name in ("reliability", "ci_low", "ci_high")])
        colour, line = METHOD_MARKS[method]["color"], "--" if method == "robust" else ":"
        ax.axvline(
            r,
            color=colour,
            linestyle=line,
            linewidth=1.2,
            label=f"ceiling, {METHOD_NAMES[method]}",
        )
        if method == "robust":
            ax.axvspan(low, high, color=colour, alpha=0.09, linewidth=0)
    ax.set_xlim(min(ax.dataLim.xmin, 0) - 0.04, 1)
    if keys[-1][0] == ENSEMBLE:
        ax.axhline(len(keys) - 1.5, color=MUTED, linewidth=0.6)

    side.set(ylim=ax.get_ylim(), xlim=(0, 1))
    side.set_axis_off()
    rows = results.by_arm("alignment", method="robust")
    places = (0.52, 0.7, 1)
    for x, text in zip(places, ("robust r [95% CI]", "items", "truncated"), strict=True):
        side.text(x, -0.6, text, ha="right", va="bottom", size=8.5, color=MUTED)
    for y, key in enumerate(keys):
        if row := rows.get(key):
            estimate = interval(*(row[name] for name in R))
            cells = (estimate, whole(row["n_items"]), percent(row["truncated_share"]))
            for x, text in zip(places, cells, strict=True):
                side.text(x, y, text, ha="right", va="center")
    style.legend_above(figure, ax)
    return figure


def conditions(results: Evidence) -> Figure | None:
    found = results.by_arm("alignment")
    arms = Counter(model for model, _ in found)
    heat = {arm.key: arm.temperature or 0 for arm in results.data.arms}
    models = [model for model, _ in results.ranked]
    keys = [key for key in results.ranked if key in found and arms[key[0]] > 1]
    keys.sort(key=lambda key: (models.index(key[0]), heat[key]))
    if not keys:
        return None
    figure, (ax,) = style.panels(1, 1, 0.33 * len(keys), 1.1)
    _both_methods(ax, results, keys)
    names = [style.short(f"{results.label(model)}, {condition}") for model, condition in keys]
    heats = [f" (T={heat[key]:g})" if heat[key] else "" for key in keys]
    ax.set_yticks(range(len(keys)), [a + b for a, b in zip(names, heats, strict=True)])
    if single := results.by_arm("single_runs", method="robust"):
        r = [single[key]["single_run_r"] if key in single else np.nan for key in keys]
        y = np.arange(len(keys)) - 0.16
        ax.plot(r, y, linestyle="", label="one run alone, on average (robust)", **THIRD)
    for row, (above, below) in enumerate(pairwise(keys)):
        if above[0] != below[0]:
            ax.axhline(row + 0.5, color=MUTED, linewidth=0.6)
    style.legend_above(figure, ax)
    return figure


def errors(results: Evidence) -> Figure | None:
    found = results.by_arm("errors")
    keys = [key for key in results.ranked if key in found]
    if not keys:
        return None
    figure, (ax,) = style.panels(1, 1, 0.27 * len(keys), 1.1)
    style.name_rows(ax, [results.label(*key) for key in keys])
    rows = [found[key] for key in keys]
    style.dots(ax, rows, _ends("human_when_right"), FILLED, "items that the model got right", -0.1)
    style.dots(ax, rows, _ends("human_when_wrong"), HOLLOW, "items that it got wrong", 0.1)
    ax.set(xlim=(min(ax.get_xlim()[0], 0.5), 1.01), xlabel="People's accuracy on those items")
    style.few_ticks(ax.xaxis, 5, share=True)
    style.legend_above(figure, ax)
    return figure


def sensitivity(results: Evidence) -> Figure | None:
    main = results.by_arm("alignment", method="robust")
    keys = [key for key in results.headline if key in main and key[0] != ENSEMBLE]
    found = {name: results.by_arm("sensitivity", method="robust", check=name) for name in CHECKS}
    checks = [name for name in CHECKS if found[name]]
    if not keys or not checks:
        return None
    columns = 3 if len(checks) <= 6 else 4
    figure, axes = style.panels(len(checks), columns, 0.21 * len(keys) + 0.55, 0.7)
    for number, (ax, check) in enumerate(zip(axes, checks, strict=True)):
        style.name_rows(ax, [results.label(*key) for key in keys], shown=number % columns == 0)
        style.zero_line(ax)
        style.dots(ax, [found[check].get(key) for key in keys], R, FILLED, "with the change")
        tick: style.Mark = {
            "marker": "|",
            "markersize": 11,
            "markeredgewidth": 1.6,
            "color": style.ORANGE,
        }
        usual = [main[key]["r"] for key in keys]
        ax.plot(usual, range(len(keys)), linestyle="", label="main analysis", **tick)
        ax.set_title(CHECKS[check])
        style.few_ticks(ax.xaxis)
    limits = [ax.get_xlim() for ax in axes]
    for ax in axes:
        ax.set_xlim(np.min(limits), np.max(limits))
    figure.supxlabel(f"{ALIGNMENT} (robust)", size=9.5, color=MUTED)
    style.legend_above(figure, axes[0])
    return figure


def within_items(results: Evidence) -> Figure | None:
    rows = [row for row in results.rows("within_items") if row["method"] != "paper"]
    if not rows:
        return None
    figure, (ax,) = style.panels(1, 1, 0.28 * len(rows), 0.85)
    style.name_rows(ax, [results.label(row["model"], row["condition"]) for row in rows])
    style.zero_line(ax)
    style.dots(ax, rows, ("slope", "ci_low", "ci_high"), FILLED, "")
    ax.set_xlabel("Change in ln cost when the answer is wrong, on the same item")
    return figure
