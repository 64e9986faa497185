"""The figures, each at the width of a paper's text or of one of its two columns.

A figure has subjects, such as models, and a function that draws some of them on a `Sheet`. So one
that is too tall for a page can be cut into parts, and one with no subject is left out.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil
from typing import Any, NamedTuple

from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.figures import curves, intervals, scatters
from thinkcost.analysis.figures.sheet import Sheet
from thinkcost.analysis.figures.style import TALLEST, Width, styled


class Plot(NamedTuple):
    subjects: Callable[[Evidence], Sequence[Any]]
    draw: Callable[[Sheet, Evidence, Sequence[Any]], None]


def _conditions(*kinds: str) -> Plot:
    return Plot(partial(intervals.beside_control, kinds=kinds), intervals.conditions)


FIGURES = {
    "alignment": Plot(intervals.with_ensemble, intervals.alignment),
    "groups": Plot(intervals.grouped, intervals.groups),
    "across_groups": Plot(lambda evidence: evidence.shown("across_groups"), scatters.across_groups),
    "predictors": Plot(intervals.rival_rows, intervals.predictors),
    "wordings": _conditions("wording"),
    "thinking_off": _conditions("thinking_off"),
    "budgets": Plot(Evidence.budget_series, curves.budgets),
    "residuals": Plot(lambda evidence: evidence.headline, scatters.residual_scatters),
    "model_size": Plot(intervals.by_size, intervals.model_size),
    "sensitivity": Plot(intervals.checked, intervals.sensitivity),
    "errors": Plot(lambda evidence: evidence.shown("errors"), intervals.errors),
    "consensus": Plot(lambda evidence: evidence.rows("consensus"), scatters.consensus),
    "within_items": Plot(lambda evidence: evidence.ranked("within_items"), intervals.within_items),
    "conditions": _conditions("sampled", "effort", "greedy", "other"),
    "convergence": Plot(curves.sampled_conditions, curves.convergence),
    "effort": Plot(curves.models_with_effort, curves.effort),
}


def first(evidence: Evidence) -> str:
    """Name the figure of the first screen."""
    return "groups" if evidence.data.combined else "alignment"


def available(evidence: Evidence) -> list[str]:
    return [name for name, plot in FIGURES.items() if plot.subjects(evidence)]


@styled()
def whole(evidence: Evidence, name: str, width: Width) -> Sheet:
    return _sheet(evidence, name, width, FIGURES[name].subjects(evidence))


def in_parts(evidence: Evidence, name: str, width: Width) -> list[Sheet]:
    """Draw a figure on as few sheets as fit a page each. Call it inside `styled`."""
    subjects, count = FIGURES[name].subjects(evidence), 1
    while True:
        size = ceil(len(subjects) / count)
        parts = [subjects[at : at + size] for at in range(0, len(subjects), size)]
        sheets = [_sheet(evidence, name, width, part) for part in parts]
        tallest = max(sheet.height for sheet in sheets)
        if tallest <= TALLEST or size == 1:
            return sheets
        count = max(count + 1, ceil(count * tallest / TALLEST))


def _sheet(evidence: Evidence, name: str, width: Width, subjects: Sequence[Any]) -> Sheet:
    sheet = Sheet(width, evidence.stamps)
    FIGURES[name].draw(sheet, evidence, subjects)
    return sheet.finish()
