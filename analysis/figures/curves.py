"""Figures that follow an estimate along a scale: runs, difficulty, or the size of a study."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.figures import style
from thinkcost.analysis.figures.style import FILLED, HOLLOW, METHOD_MARKS, MUTED, THIRD
from thinkcost.analysis.methods import METHOD_NAMES
from thinkcost.analysis.stats.resampling import STABLE_WIDTH
from thinkcost.analysis.tables.errors import THIRDS

LINES = ("--", "-", ":")


def convergence(results: Evidence) -> Figure | None:
    curves = dict(iter(results.tables["convergence"].groupby(["model", "condition"])))
    keys = [key for key in results.ranked if key in curves]
    if not keys:
        return None
    columns = 2 if len(keys) == 4 else min(len(keys), 3)
    figure, axes = style.panels(len(keys), columns, 2.1, 0.7)
    for ax, key in zip(axes, keys, strict=True):
        for (method, mark), line in zip(METHOD_MARKS.items(), ("-", "--"), strict=True):
            curve, colour = curves[key][curves[key]["method"] == method], mark["color"]
            k, low, high = curve["k"], curve["low"], curve["high"]
            if method == "robust":
                ax.fill_between(k, low, high, color=colour, alpha=0.16, linewidth=0)
            else:
                ax.plot(k, low, k, high, color=colour, linestyle=":", linewidth=0.9)
            ax.plot(k, curve["mean_r"], color=colour, linestyle=line, label=METHOD_NAMES[method])
            verdict = results.by_arm("converged", method=method).get(key, {})
            stable = curve[k == verdict.get("converged_at")]
            name = f"stable by the {METHOD_NAMES[method]}"
            ax.plot(stable["k"], stable["mean_r"], linestyle="", label=name, **mark)
        ax.set_title(style.short(results.label(*key)), weight="bold")
        style.few_ticks(ax.xaxis, 5, integer=True)
        style.few_ticks(ax.yaxis)
        ax.grid(axis="y")
    figure.supxlabel("Runs averaged (K)", size=9.5, color=MUTED)
    figure.supylabel("Alignment (r)", size=9.5, color=MUTED)
    style.legend_above(figure, axes[0])
    return figure


def effort(results: Evidence) -> Figure | None:
    models = list(results.tables["effort"].groupby("model"))
    if not models:
        return None
    figure, axes = style.panels(2 * len(models), 2, 2.7, 0.5)
    measures = (("accuracy", "Accuracy"), ("mean_tokens", "Mean thinking tokens"))
    for number, (model, table) in enumerate(models):
        levels = list(table.groupby("condition", sort=False))
        for ax, (name, title) in zip(axes[2 * number :], measures, strict=False):
            marks = cycle(zip((HOLLOW, FILLED, THIRD), LINES, strict=True))
            for place, ((_, rows), (mark, line)) in enumerate(zip(levels, marks, strict=False)):
                x = rows["third"].map(THIRDS.index) + 0.07 * (place - (len(levels) - 1) / 2)
                ax.vlines(x, rows[f"{name}_low"], rows[f"{name}_high"], color=mark["color"])
                label = f"{rows['effort'].iloc[0]} effort"
                ax.plot(x, rows[name], linestyle=line, linewidth=1.1, label=label, **mark)
            ax.set_title(f"{style.short(results.label(str(model)))}: {title.lower()}")
            ax.set_xticks(range(3), [f"{third} third" for third in THIRDS])
            ax.set_xlim(-0.35, 2.35)
            style.few_ticks(ax.yaxis, 5, share=name == "accuracy")
            ax.grid(axis="y")
        axes[2 * number + 1].set_ylim(bottom=0)
        axes[2 * number].legend(loc="lower right")
    figure.supxlabel("Items, by people's accuracy", size=9.5, color=MUTED)
    return figure


def power(table: pd.DataFrame) -> Figure:
    measures = (
        ("ceiling", "people", "Noise ceiling"),
        ("ci_width", "people", "Width of the 95% interval of r"),
        ("power_r", "people", "Power: r against 0"),
        ("power_difference", "people", "Power: one model against the other"),
        ("power_sampled", "runs", "Power: sampled against greedy"),
        ("run_width", "runs", "Width over runs (stable below the line)"),
    )
    figure, axes = style.panels(len(measures), 3, 2.7, 0.6)
    for ax, (name, series, title) in zip(axes, measures, strict=True):
        other = "runs" if series == "people" else "people"
        middle = sorted(set(table[other]))[table[other].nunique() // 2]
        marks = cycle(zip((HOLLOW, FILLED, THIRD), LINES, strict=True))
        for value, rows in table[table[other] == middle].groupby(series):
            mark, line = next(marks)
            label = (
                f"{value} people a block"
                if series == "people"
                else f"{value} runs, {middle} people a block"
            )
            ax.plot(rows["items"], rows[name], linestyle=line, linewidth=1.2, label=label, **mark)
        is_power = name.startswith("power")
        if is_power or name == "run_width":
            ax.axhline(0.8 if is_power else STABLE_WIDTH, color=MUTED, linewidth=0.8)
        ax.set_ylim(0, 1.03 if is_power or name == "ceiling" else 1.1 * np.nanmax(table[name]))
        ax.set_xticks(sorted(set(table["items"])))
        ax.set_title(title, size=9)
        style.few_ticks(ax.yaxis, 5, share=is_power)
        ax.grid(axis="y")
        ax.legend(fontsize=8)
    figure.supxlabel("Items", size=9.5, color=MUTED)
    return figure
