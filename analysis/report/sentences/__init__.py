"""The results in plain sentences. Every verdict is a table's, under the robust method."""

from collections.abc import Callable

from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.report.sentences import checks, conditions, errors, groups

QUESTIONS: dict[str, Callable[[Evidence], list[str]]] = {
    "groups": groups.within,
    "group_differences": groups.differences,
    "across_groups": groups.across,
    "wordings": conditions.wordings,
    "thinking_off": conditions.thinking_off,
    "budgets": conditions.budgets,
    "mixed": checks.mixed,
    "surface": checks.surface,
    "sensitivity": checks.sensitivity,
    "pairs": checks.pairs,
    "model_size": checks.model_size,
    "errors": errors.errors,
    "consensus": errors.consensus,
    "within_items": errors.within_items,
    "conditions": conditions.sampling,
    "convergence": conditions.convergence,
    "effort": conditions.effort,
}


def answers(evidence: Evidence) -> dict[str, list[str]]:
    """The sentences for each question. A remnant of the participants' data gets none.

    But each group is judged by itself, and may be whole.
    """
    remnant = evidence.rows("losses", group="", model="", withheld=True)
    return {
        name: [] if remnant and name != "groups" else answer(evidence)
        for name, answer in QUESTIONS.items()
    }
