"""The results in plain sentences. Every verdict is a table's, under the robust method."""

from collections.abc import Callable

from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.report.sentences import checks, conditions, errors, groups, rivals

QUESTIONS: dict[str, Callable[[Evidence], list[str]]] = {
    "groups": groups.within,
    "group_differences": groups.differences,
    "across_groups": groups.across,
    "predictors": rivals.findings,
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
    """Answer each question.

    Where too much of the participants' data was excluded, only the groups get an answer, since
    each group is judged on its own data.
    """
    return {
        name: [] if evidence.too_little_left and name != "groups" else answer(evidence)
        for name, answer in QUESTIONS.items()
    }
