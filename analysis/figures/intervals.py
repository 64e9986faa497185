"""Figures that give each model a row, with an estimate and its interval."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from thinkcost.analysis.conditions import ENSEMBLE, Key
from thinkcost.analysis.evidence import REWORDED, Evidence, Row
from thinkcost.analysis.figures.names import ALIGNMENT, Names
from thinkcost.analysis.figures.sheet import Line, Scale, Sheet, draw, segments
from thinkcost.analysis.figures.style import (
    BLUE,
    FILLED,
    HOLLOW,
    MUTED,
    SERIES,
    THIRD,
    UNCLEAR,
    Mark,
    measure,
)
from thinkcost.analysis.phrasing import DASH, SIGNIFICANT, decimal, interval, p_value, whole
from thinkcost.analysis.stats import ALPHA, Floats
from thinkcost.analysis.tables.sensitivity import CHECKS
from thinkcost.analysis.verdicts import Verdict

R = ("r", "ci_low", "ci_high")
CEILING = Mark(BLUE, line="--")


class Family(NamedTuple):
    """A model's conditions, each after the one that it is compared with."""

    model: str
    rows: list[Row]


def values(rows: Sequence[Row | None], *columns: str) -> Floats:
    """An array for each column, with NaN for a row that is missing."""
    cells = [[getattr(row, name) if row else np.nan for row in rows] for name in columns]
    return np.array(cells, dtype=float)


def _dots(
    ax: Axes, y: Sequence[float] | Floats, ends: Floats, mark: Mark, weight: float = 1
) -> None:
    segments(ax, ends[1], y, ends[2], y, mark.color, weight)
    draw(ax, mark, ends[0], y)


def _judged(
    sheet: Sheet,
    lines: Sequence[Line],
    rows: Sequence[Row],
    x: Scale,
    keys: Sequence[tuple[Mark, str]] = (),
    lift: float = 0,
) -> tuple[Axes, Floats]:
    """Alignments, marked by their verdict, with their figures beside them where there is room."""
    verdicts = {row.verdict for row in rows}
    kinds = [
        (FILLED, f"significant (Holm p < {ALPHA})", SIGNIFICANT),
        (UNCLEAR, "not significant", (Verdict.UNCLEAR,)),
        (Mark(MUTED, "x", 3.6), "no verdict", (Verdict.WITHHELD,)),
    ]
    kinds = [kind for kind in kinds if verdicts.intersection(kind[2])]
    sheet.legend([*((mark, name) for mark, name, _ in kinds), *keys])

    short = max(measure(line.label) for line in lines if not line.heading) < 70
    columns = {"r": [decimal(row.r) for row in rows]}
    if not sheet.narrow and short:
        columns = {"r [95% CI]": [interval(row.r, row.ci_low, row.ci_high) for row in rows]}
    if not sheet.narrow:
        columns["Holm p"] = [
            DASH if r.verdict == Verdict.WITHHELD else p_value(r.p_holm) for r in rows
        ]
    cells = zip(*columns.values(), strict=True)
    filled = [line if line.heading else line._replace(cells=next(cells)) for line in lines]
    ax, places = sheet.rows(filled, x, list(columns), least=11.5 + 1.5 * lift)
    y = np.array(places)
    for mark, _, meant in kinds:
        marked = [row if row.verdict in meant else None for row in rows]
        _dots(ax, y - lift, values(marked, *R), mark)
    return ax, y


def with_ensemble(evidence: Evidence) -> list[Row]:
    ensemble = evidence.rows("alignment", model=ENSEMBLE, method="robust")
    return evidence.headline and [*evidence.headline, *ensemble]


def alignment(sheet: Sheet, evidence: Evidence, rows: Sequence[Row]) -> None:
    names, paper = Names(evidence), evidence.by_condition("alignment", method="paper")
    every = with_ensemble(evidence)
    ceiling = np.sqrt(
        values(evidence.rows("ceiling", method="robust"), "reliability", *R[1:]).clip(0)
    )
    x = Scale.over(ALIGNMENT, 0, values([*every, *(paper.get(r.key) for r in every)], *R), ceiling)
    keys = [(HOLLOW, "paper's method"), *[(CEILING, "noise ceiling")] * ceiling.shape[1]]
    ax, y = _judged(sheet, [Line(names(*row.key)) for row in rows], rows, x, keys, lift=2.2)
    _dots(ax, y + 3.2, values([paper.get(row.key) for row in rows], *R), HOLLOW, 0.5)
    bottom = ax.get_ylim()[0]
    for r, low, high in ceiling.T:
        draw(ax, CEILING, [r, r], [0, bottom], linewidth=0.7)
        ax.axvspan(low, high, color=BLUE, alpha=0.1, linewidth=0)
    if rows[-1].model == ENSEMBLE:
        above = 2 * y[-1] - bottom
        segments(ax, x.limits[0], above, x.limits[1], above, MUTED, 0.4)


def groups(sheet: Sheet, evidence: Evidence, keys: Sequence[Key]) -> None:
    names, every = Names(evidence), evidence.rows("groups", method="robust")
    lines, rows = [], []
    for key in keys:
        own = [row for row in every if row.key == key]
        lines += [Line(names(*key), heading=True), *(Line(names.short(r.group)) for r in own)]
        rows += own
    _judged(sheet, lines, rows, Scale.over(ALIGNMENT, 0, values(every, *R)))


def beside_control(evidence: Evidence, kinds: Sequence[str]) -> list[Family]:
    found = evidence.by_condition("alignment", method="robust")
    families: dict[str, dict[str, Row]] = {}
    for arm in evidence.ranked("models"):
        if arm.kind in kinds and arm.key in found:
            pair = (found.get((arm.model, name)) for name in (arm.control, arm.condition))
            families.setdefault(arm.model, {}).update((row.condition, row) for row in pair if row)
    return [Family(model, list(rows.values())) for model, rows in families.items() if len(rows) > 1]


def conditions(sheet: Sheet, evidence: Evidence, families: Sequence[Family]) -> None:
    names, arms = Names(evidence), evidence.by_condition("models")

    def name(row: Row) -> str:
        heat = arms[row.key].temperature
        mark = REWORDED * (row.key in evidence.reworded)
        return names.short(row.condition) + mark + (f" (T={heat:g})" if heat and heat > 0 else "")

    lines = []
    for model, own in families:
        lines += [Line(names(model), heading=True), *(Line(name(row)) for row in own)]
    rows = [row for family in families for row in family.rows]
    single = evidence.by_condition("single_runs", method="robust")
    alone = values([single.get(row.key) for row in rows], "single_run_r")[0]
    keys = [(THIRD, "one run alone, on average")] * bool(np.isfinite(alone).any())
    ax, y = _judged(sheet, lines, rows, Scale.over(ALIGNMENT, 0, values(rows, *R), alone), keys)
    draw(ax, THIRD, alone, y)


def by_size(evidence: Evidence) -> list[Row]:
    sizes = evidence.data.parameters if evidence.rows("model_size", method="robust") else {}
    sized = {arm.key for arm in evidence.data.main if arm.model in sizes}
    rows = [row for row in evidence.headline if row.key in sized]
    return sorted(rows, key=lambda row: -sizes[row.model])


def model_size(sheet: Sheet, evidence: Evidence, rows: Sequence[Row]) -> None:
    names, sizes = Names(evidence), evidence.data.parameters
    lines = [Line(names(row.model), [f"{sizes[row.model]:,g}B"]) for row in rows]
    x = Scale.over(ALIGNMENT, 0, values(by_size(evidence), *R))
    ax, y = sheet.rows(lines, x, ["Size"])
    _dots(ax, y, values(rows, *R), Mark(BLUE, "|", 6))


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
    x = Scale.over(ALIGNMENT, 0, values(every, *R), values(moved, "r"))
    ax, places = sheet.rows([Line(names(*row.key)) for row in rows], x, least=18)
    y, (r, low, high) = np.array(places), values(rows, *R)
    segments(ax, low, y, high, y, main.color, 1.6)
    segments(ax, r, y - 8, r, y + 8, MUTED, 0.6)
    for shift, (name, mark) in zip(np.linspace(-6, 6, len(marks)), marks.items(), strict=True):
        draw(ax, mark, values([found[name].get(row.key) for row in rows], "r")[0], y + shift)


def errors(sheet: Sheet, evidence: Evidence, keys: Sequence[Key]) -> None:
    names, found = Names(evidence), evidence.by_condition("errors")
    right, wrong = (
        [f"human_when_{word}{end}" for end in ("", "_low", "_high")] for word in ("right", "wrong")
    )
    sheet.legend([(FILLED, "items that the model got right"), (HOLLOW, "items that it got wrong")])
    every = values([found[key] for key in evidence.conditions_in("errors")], *right, *wrong)
    x = Scale.over("Participants' accuracy on those items", every, 1, share=True)
    lines = [Line(names(*key), [whole(found[key].n_wrong)]) for key in keys]
    ax, y = sheet.rows(lines, x, ["Wrong"], least=13)
    rows = [found[key] for key in keys]
    _dots(ax, np.array(y) - 2, values(rows, *right), FILLED)
    _dots(ax, np.array(y) + 2, values(rows, *wrong), HOLLOW)


def within_items(sheet: Sheet, evidence: Evidence, rows: Sequence[Row]) -> None:
    names, slope = Names(evidence), ("slope", *R[1:])
    label = "Change in ln response time or ln thinking tokens when wrong"
    x = Scale.over(label, 0, values(evidence.rows("within_items"), *slope))
    ax, y = sheet.rows([Line(names(*r.key) if r.condition else "participants") for r in rows], x)
    _dots(ax, y, values(rows, *slope), Mark(BLUE, "|", 6))
