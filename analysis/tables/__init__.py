"""Every result table. What the data cannot give is left out and listed in `omitted`."""

import pandas as pd

from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.tables import alignment, descriptives, errors, sampling, sensitivity
from thinkcost.analysis.tables.table import Omission

Tables = dict[str, pd.DataFrame]


def compute(data: Dataset) -> Tables:
    curves, verdicts = sampling.convergence(data)
    ceiling = alignment.ceiling(data)
    reliabilities = dict(ceiling.frame()[["method", "reliability"]].to_numpy())
    tables = {
        "alignment": alignment.alignment(data, reliabilities),
        "ceiling": ceiling,
        "comparisons": alignment.comparisons(data),
        "model_size": alignment.model_size(data),
        "errors": errors.errors(data),
        "consensus": errors.consensus(data),
        "effort": errors.effort(data),
        "effort_test": errors.effort_test(data),
        "within_items": errors.within_items(data),
        "convergence": curves,
        "converged": verdicts,
        "single_runs": sampling.single_runs(data),
        "sensitivity": sensitivity.sensitivity(data),
        "exclusions": descriptives.exclusions(data),
        "counts": descriptives.counts(data),
        "blocks": descriptives.blocks(data),
        "descriptives": descriptives.descriptives(data),
        "models": descriptives.models(data),
        "items": descriptives.items(data),
        "item_costs": descriptives.item_costs(data),
    }
    omitted = [(name, *omission) for name, table in tables.items() for omission in table.omitted]
    frames = {name: table.frame() for name, table in tables.items()}
    return frames | {"omitted": pd.DataFrame(omitted, columns=["table", *Omission._fields])}


def changes(main: Dataset, variant: Dataset) -> pd.DataFrame:
    """What a variant does to each alignment."""
    keys = ["model", "condition", "method"]
    before, after = (
        alignment.alignment(data, {})
        .frame()[[*keys, "n_items", "r", "ci_low", "ci_high"]]
        .assign(n_people=data.kept["participant_id"].nunique(), n_trials=len(data.kept))
        for data in (main, variant)
    )
    both = before.merge(after, "outer", on=keys, suffixes=("_main", "_variant"))
    return both.assign(r_change=both["r_variant"] - both["r_main"])
