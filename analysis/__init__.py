"""From a study's rows to its report.

`selection` reads a `Dataset`; `tables` applies the pure functions of `stats` to it; `figures` and
`report` draw and word the result. `simulation` serves planning, and `live` the dashboard.
"""

from collections.abc import Sequence
from typing import Literal

from studydb.design.looks import note_look
from studydb.study import Study
from thinkcost.analysis import tables
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.provenance import read_provenance
from thinkcost.analysis.results import Results
from thinkcost.analysis.selection import Selection, find_variant, load

__all__ = ["Results", "analyze"]


def analyze(
    study: Study,
    *,
    variant: str | None = None,
    covariates: Sequence[str] | None = None,
    by: str | None = None,
    versions: Sequence[str] = (),
    pool_versions: bool = False,
    old_trials: Literal["pool", "drop"] | None = None,
) -> Results:
    selection = Selection(tuple(versions), pool_versions, old_trials)
    changed = find_variant(study, variant) if variant else None
    data = load(study, selection, changed)
    data.rules = changed.rules(study.settings.exclusions) if changed else study.settings.exclusions
    computed = tables.compute(data)
    if changed:
        computed["changes"] = tables.changes(load(study, selection), data)
    note_look(study, len(data.people))
    return Results(Evidence(data, computed, read_provenance(study, data, selection, variant)))
