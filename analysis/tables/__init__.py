"""Every result table.

What was not run gives an empty table. What the data cannot give is listed in `omitted`.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.tables import (
    across,
    alignment,
    comparisons,
    descriptives,
    effort,
    errors,
    experiments,
    groups,
    objections,
    predictors,
    sampling,
    sensitivity,
)
from thinkcost.analysis.tables.table import Omission, ResultTable
from thinkcost.analysis.verdicts import Judge

Tables = dict[str, pd.DataFrame]


class OmittedRow(NamedTuple):
    table: str
    omission: Omission


def compute(data: Dataset, backtracks: Mapping[int, int] | None = None) -> Tables:
    """Compute every table. Several studies side by side have only those of groups.

    `backtracks` are from `count_backtracks`, where the samples have traces.
    """
    plain = {"group_costs": across.group_costs(data)}
    if data.combined:
        return _frames(groups.group_tables(data, None)) | plain
    judge, ceiling = Judge(data), alignment.ceiling(data)
    aligned = alignment.alignment(data, judge, ceiling.rows)
    compared = comparisons.comparisons(data, judge)
    curves, verdicts = sampling.convergence(data)
    surface_fit, surface = objections.surface(data, judge)
    wordings, wording_summary = experiments.wordings(data, aligned.rows, compared.rows)
    mixed, checks = objections.mixed(data, judge), sensitivity.sensitivity(data, judge)
    tables: dict[str, ResultTable[Any]] = {
        "alignment": aligned,
        "ceiling": ceiling,
        "comparisons": compared,
        "predictors": predictors.predictors(data, judge, backtracks or {}),
        "mixed": mixed,
        "surface_fit": surface_fit,
        "surface": surface,
        **groups.group_tables(data, judge),
        "model_size": alignment.model_size(data),
        "errors": errors.errors(data, judge),
        "consensus": errors.consensus(data, judge),
        "within_items": errors.within_items(data, judge),
        "effort": effort.effort(data),
        "effort_test": effort.effort_test(data, judge),
        "wordings": wordings,
        "wording_summary": wording_summary,
        "thinking": experiments.thinking(data, judge),
        "budgets": experiments.budgets(data, judge, aligned.rows, compared.rows),
        "tokens_needed": experiments.tokens_needed(data, judge),
        "convergence": curves,
        "converged": verdicts,
        "single_runs": sampling.single_runs(data),
        "sensitivity": checks,
        "fragility": sensitivity.fragility(aligned.rows, mixed.rows, surface.rows, checks.rows),
        "blocks": descriptives.blocks(data),
        "descriptives": descriptives.descriptives(data),
        "models": descriptives.models(data),
    }
    plain |= {
        "exclusions": descriptives.exclusions(data),
        "counts": descriptives.counts(data),
        "items": descriptives.items(data),
        "item_costs": descriptives.item_costs(data),
        "participant_checks": data.participant_checks,
    }
    return _frames(tables) | plain


def _frames(tables: Mapping[str, ResultTable[Any]]) -> Tables:
    omitted = ResultTable(OmittedRow)
    omitted.rows = [
        OmittedRow(name, one) for name, table in tables.items() for one in table.omitted
    ]
    return {name: table.frame() for name, table in {**tables, "omitted": omitted}.items()}


def changes(main: Dataset, variant: Dataset) -> pd.DataFrame:
    """Show what a variant does to each alignment, changes of verdict first."""
    keys = ["model", "condition", "method"]
    before, after = (
        alignment.alignment(data, Judge(data), [])
        .frame()[[*keys, "n_items", "r", "ci_low", "ci_high", "verdict", "headline"]]
        .assign(n_people=data.n_people, n_trials=len(data.kept))
        for data in (main, variant)
    )
    both = before.merge(after, "outer", on=keys, suffixes=("_main", "_variant"))
    verdicts = both[["verdict_main", "verdict_variant"]].fillna("")
    # A model that the variant leaves out has lost no verdict. One that it leaves too few items has.
    present = both["model"].isin({one.key.model for one in variant.measured})
    both = both.assign(
        **verdicts,
        r_change=both["r_variant"] - both["r_main"],
        verdict_changed=present & (verdicts["verdict_main"] != verdicts["verdict_variant"]),
        headline=both["headline_main"].eq(True) | both["headline_variant"].eq(True),
    ).drop(columns=["headline_main", "headline_variant"])
    return both.sort_values("verdict_changed", ascending=False, kind="stable", ignore_index=True)
