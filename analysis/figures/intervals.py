"""Figures that give each model a row, with an estimate and its interval."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from thinkcost.analysis.conditions import ENSEMBLE, ConditionKey
from thinkcost.analysis.evidence import REWORDED, Evidence, Row
from thinkcost.analysis.figures.names import ALIGNMENT, Names
from thinkcost.analysis.figures.sheet import PlotRow, Scale, Sheet, draw, segments
from thinkcost.analysis.figures.style import (
    BLUE,
    FILLED,
    HOLLOW,
    INK,
    MUTED,
    PINK,
    SERIES,
    THIRD,
    UNCLEAR,
    Mark,
    measure,
)
from thinkcost.analysis.methods import METHOD_NAMES
from thinkcost.analysis.phrasing import DASH, SIGNIFICANT, decimal, interval, p_value, whole
from thinkcost.analysis.stats import ALPHA, Floats
from thinkcost.analysis.tables.sensitivity import CHECKS
from thinkcost.analysis.verdicts import Verdict

CEILING = Mark(BLUE, line="--")
CORRECTED = Mark(PINK, "v", 3.4)
UNJUDGED = Mark(BLUE, "|", 6)


def estimates(rows: Sequence[Row | None], column: str = "r") -> Floats:
    """Give a column's values and the two ends of their intervals, with NaN for a missing row."""
    cells = [row.estimate(column) if row else (np.nan,) * 3 for row in rows]
    return np.array(cells, dtype=float).reshape(-1, 3).T


def dots(ax: Axes, y: ArrayLike, ends: Floats, mark: Mark, weight: float = 1) -> None:
    """Draw `estimates` as marks on their intervals."""
    segments(ax, ends[1], y, ends[2], y, mark.color, weight)
    draw(ax, mark, ends[0], y)


def _judged(
    sheet: Sheet,
    lines: Sequence[PlotRow],
    rows: Sequence[Row],
    x: Scale,
    keys: Sequence[tuple[Mark, str]] = (),
    lift: float = 0,
) -> tuple[Axes, Floats]:
    """Draw alignments, marked by their verdict, with their numbers beside them if there is room."""
    kinds = [
        (FILLED, f"differs from 0 (Holm p < {ALPHA})", SIGNIFICANT),
        (UNCLEAR, "not significant", (Verdict.UNCLEAR,)),
        (Mark(MUTED, "x", 3.6), "no verdict", (Verdict.WITHHELD,)),
    ]
    kinds = [kind for kind in kinds if any(row.verdict in kind[2] for row in rows)]
    corrected = estimates(rows, "r_corrected")[0]
    if np.isfinite(corrected).any():
        keys = [*keys, (CORRECTED, "corrected for noise between runs")]
    sheet.legend([*((mark, name) for mark, name, _ in kinds), *keys])

    short = max(measure(line.label) for line in lines if not line.heading) < 70
    columns = {"r": [decimal(row.r) for row in rows]}
    if not sheet.narrow and short:
        columns = {"r [95% CI]": [interval(*row.estimate("r")) for row in rows]}
    if not sheet.narrow:
        columns["Holm p"] = [
            DASH if r.verdict == Verdict.WITHHELD else p_value(r.p_holm) for r in rows
        ]
    cells = zip(*columns.values(), strict=True)
    filled = [line if line.heading else line._replace(cells=next(cells)) for line in lines]
    ax, y = sheet.rows(filled, x, list(columns), least=11.5 + 1.5 * lift)
    for mark, _, meant in kinds:
        marked = [row if row.verdict in meant else None for row in rows]
        dots(ax, y - lift, estimates(marked), mark)
    draw(ax, CORRECTED, corrected, y - lift - 3.5)
    return ax, y


def _alignment_scale(rows: Sequence[Row | None], *more: Floats) -> Scale:
    return Scale.over(ALIGNMENT, 0, estimates(rows), estimates(rows, "r_corrected")[0], *more)


def with_ensemble(evidence: Evidence) -> list[Row]:
    ensemble = evidence.rows("alignment", model=ENSEMBLE, method="robust")
    return evidence.headline and [*evidence.headline, *ensemble]


def alignment(sheet: Sheet, evidence: Evidence, rows: Sequence[Row]) -> None:
    names, paper = Names(evidence), evidence.by_condition("alignment", method="paper")
    every, ceilings = with_ensemble(evidence), evidence.rows("ceiling", method="robust")
    ceiling = np.sqrt(estimates(ceilings, "reliability").clip(0))
    x = _alignment_scale(every, estimates([paper.get(row.key) for row in every]), ceiling)
    keys = [(HOLLOW, METHOD_NAMES["paper"]), *((CEILING, "noise ceiling") for _ in ceilings)]
    ax, y = _judged(sheet, [PlotRow(names(*row.key)) for row in rows], rows, x, keys, lift=2.2)
    dots(ax, y + 3.2, estimates([paper.get(row.key) for row in rows]), HOLLOW, 0.5)
    bottom = ax.get_ylim()[0]
    for r, low, high in ceiling.T:
        draw(ax, CEILING, [r, r], [0, bottom], linewidth=0.7)
        ax.axvspan(low, high, color=BLUE, alpha=0.1, linewidth=0)
    if rows[-1].model == ENSEMBLE:
        above = 2 * y[-1] - bottom
        segments(ax, x.limits[0], above, x.limits[1], above, MUTED, 0.4)


def rival_rows(evidence: Evidence) -> list[Row]:
    return [row for rows in evidence.rivals.values() for row in rows]


def predictors(sheet: Sheet, evidence: Evidence, rows: Sequence[Row]) -> None:
    names, lines = Names(evidence), []
    for rival, own in groupby(rows, evidence.rival):
        lines += [PlotRow(rival, heading=True), *(PlotRow(names(*row.key)) for row in own)]
    series = [
        (THIRD, "the rival alone", "r"),
        (FILLED, "tokens, given the rival", "tokens_given_predictor"),
        (HOLLOW, "the rival, given tokens", "predictor_given_tokens"),
    ]
    sheet.legend((mark, name) for mark, name, _ in series)
    every = [estimates(rival_rows(evidence), column) for _, _, column in series]
    ax, y = sheet.rows(lines, Scale.over("Correlation with response time", 0, every), least=17)
    for shift, (mark, _, column) in zip((-4.6, 0, 4.6), series, strict=True):
        dots(ax, y + shift, estimates(rows, column), mark, 0.7)


def grouped(evidence: Evidence) -> list[ConditionKey]:
    return list(dict.fromkeys(row.key for row in evidence.shown("groups")))


def groups(sheet: Sheet, evidence: Evidence, keys: Sequence[ConditionKey]) -> None:
    names, every = Names(evidence), evidence.rows("groups", method="robust")
    lines, rows = [], []
    for key in keys:
        own = [row for row in every if row.key == key]
        lines += [PlotRow(names(*key), heading=True), *(PlotRow(names.group(r.group)) for r in own)]
        rows += own
    limits = {row.group: row.ceiling_r for row in evidence.rows("group_summary")}
    ceilings, mark = np.array([limits[row.group] for row in rows]), Mark(INK, "|", 7)
    key_of_ceiling = [(mark, "noise ceiling")] if np.isfinite(ceilings).any() else []
    x = _alignment_scale(every, np.array([*limits.values()]))
    ax, y = _judged(sheet, lines, rows, x, key_of_ceiling)
    draw(ax, mark, ceilings, y)


def beside_control(evidence: Evidence, kinds: Sequence[str]) -> list[list[Row]]:
    """List each model's conditions of these kinds, each after the one that it is compared with."""
    found = evidence.by_condition("alignment", method="robust")
    families: dict[str, dict[str, Row]] = {}
    for one in evidence.ranked("models"):
        if one.kind in kinds and one.key in found:
            pair = (found.get((one.model, name)) for name in (one.control, one.condition))
            families.setdefault(one.model, {}).update((row.condition, row) for row in pair if row)
    return [list(rows.values()) for rows in families.values() if len(rows) > 1]


def conditions(sheet: Sheet, evidence: Evidence, families: Sequence[list[Row]]) -> None:
    names, setups = Names(evidence), evidence.by_condition("models")

    def name(row: Row) -> str:
        heat = setups[row.key].temperature
        mark = REWORDED if row.key in evidence.reworded else ""
        return names.short(row.condition) + mark + (f" (T={heat:g})" if heat and heat > 0 else "")

    lines = []
    for own in families:
        lines += [PlotRow(names(own[0].model), heading=True), *(PlotRow(name(row)) for row in own)]
    rows = [row for own in families for row in own]
    single = evidence.by_condition("single_runs", method="robust")
    alone = estimates([single.get(row.key) for row in rows], "single_run_r")[0]
    keys = [(THIRD, "one run alone, on average")] if np.isfinite(alone).any() else []
    ax, y = _judged(sheet, lines, rows, _alignment_scale(rows, alone), keys)
    draw(ax, THIRD, alone, y)


def by_size(evidence: Evidence) -> list[Row]:
    sizes = evidence.data.parameters if evidence.rows("model_size", method="robust") else {}
    sized = {one.key for one in evidence.data.main if one.model in sizes}
    rows = [row for row in evidence.headline if row.key in sized]
    return sorted(rows, key=lambda row: -sizes[row.model])


def model_size(sheet: Sheet, evidence: Evidence, rows: Sequence[Row]) -> None:
    names, sizes = Names(evidence), evidence.data.parameters
    lines = [PlotRow(names(row.model), [f"{sizes[row.model]:,g}B"]) for row in rows]
    x = Scale.over(ALIGNMENT, 0, estimates(by_size(evidence)))
    ax, y = sheet.rows(lines, x, ["Size"])
    dots(ax, y, estimates(rows), UNJUDGED)


def checked(evidence: Evidence) -> list[Row]:
    found = evidence.by_condition("sensitivity", method="robust")
    return [row for row in evidence.headline if row.key in found]


def sensitivity(sheet: Sheet, evidence: Evidence, rows: Sequence[Row]) -> None:
    names = Names(evidence)
    found = {
        name: evidence.by_condition("sensitivity", method="robust", check=name) for name in CHECKS
    }
    marks = {
        name: mark._replace(size=0.8 * mark.size)
        for name, mark in zip(CHECKS, SERIES, strict=True)
        if found[name]
    }
    main = Mark("#c3ccd5", "|", 9, line="-")
    sheet.legend([(main, "main analysis, 95% CI"), *((m, CHECKS[n]) for n, m in marks.items())])
    every = checked(evidence)
    moved = [found[name].get(row.key) for name in marks for row in every]
    x = Scale.over(ALIGNMENT, 0, estimates(every), estimates(moved)[0])
    ax, y = sheet.rows([PlotRow(names(*row.key)) for row in rows], x, least=18)
    r, low, high = estimates(rows)
    segments(ax, low, y, high, y, main.color, 1.6)
    segments(ax, r, y - 8, r, y + 8, MUTED, 0.6)
    for shift, (name, mark) in zip(np.linspace(-6, 6, len(marks)), marks.items(), strict=True):
        draw(ax, mark, estimates([found[name].get(row.key) for row in rows])[0], y + shift)


def errors(sheet: Sheet, evidence: Evidence, rows: Sequence[Row]) -> None:
    names, every = Names(evidence), evidence.shown("errors")
    sheet.legend([(FILLED, "items that the model got right"), (HOLLOW, "items that it got wrong")])
    ends = estimates(every, "human_when_right"), estimates(every, "human_when_wrong")
    x = Scale.over("Participants' accuracy on those items", *ends, 1, share=True)
    lines = [PlotRow(names(*row.key), [whole(row.n_wrong)]) for row in rows]
    ax, y = sheet.rows(lines, x, ["Wrong"], least=13)
    dots(ax, y - 2, estimates(rows, "human_when_right"), FILLED)
    dots(ax, y + 2, estimates(rows, "human_when_wrong"), HOLLOW)


def within_items(sheet: Sheet, evidence: Evidence, rows: Sequence[Row]) -> None:
    names = Names(evidence)
    label = "Change in ln response time or ln thinking tokens when wrong"
    x = Scale.over(label, 0, estimates(evidence.rows("within_items"), "slope"))
    ax, y = sheet.rows([PlotRow(names(*r.key) if r.condition else "participants") for r in rows], x)
    dots(ax, y, estimates(rows, "slope"), UNJUDGED)
