"""From a study's rows to its report.

`selection` and `plain` make a `Dataset`; `tables` applies the pure functions of `stats` to it;
`figures` and `report` draw and word the result. `simulation` serves planning, and `live` the
dashboard.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from studydb import frames
from studydb.design.interim import note_interim_analysis
from studydb.errors import StudyError
from studydb.settings.analysis import Analysis
from studydb.study import Study
from thinkcost.analysis import tables
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.plain import from_frames
from thinkcost.analysis.predictors import count_backtracks
from thinkcost.analysis.provenance import Provenance, read_provenance, read_several
from thinkcost.analysis.results import Results
from thinkcost.analysis.selection import NO_ANSWERS, Selection, combine, find_variant, load

__all__ = ["Results", "Selection", "align", "analyze", "compare"]


def analyze(
    study: Study,
    selection: Selection = NO_ANSWERS,
    *,
    variant: str | None = None,
    covariates: Sequence[str] | None = None,
    by: str | None = None,
    predictors: Sequence[str] | None = None,
) -> Results:
    """Analyse a study. `thinkcost.Study.analyze` describes the parameters."""
    name, changed = find_variant(study, variant, covariates)
    data = main = load(study, selection, changed, by=by, predictors=predictors)
    computed = tables.compute(data, count_backtracks(study, data))
    if changed:
        main = load(study, selection)
        computed["changes"] = tables.changes(main, data)
    note_interim_analysis(study, main.n_people)
    provenance = read_provenance(study, data, selection, name, changed, len(main.items))
    return Results(Evidence(data, computed, provenance), [study.folder])


def align(
    trials: pd.DataFrame,
    samples: pd.DataFrame,
    items: pd.DataFrame | None = None,
    *,
    covariates: str | Sequence[str] = (),
    by: str | None = None,
    predictors: str | Sequence[str] = (),
    exclusions: Mapping[str, float] | None = None,
    max_excluded_share: float = Analysis().max_excluded_share,
    seed: int = 1,
) -> Results:
    """Compare models' thinking tokens with response times, from plain data frames.

    The frames have the columns of a study's own, and a row means what it would in an import.
    Whatever they can't give is left out, with the reason in `tables["omitted"]`.

    Parameters
    ----------
    trials : pandas.DataFrame
        A row for each response, with `item_id` and `rt_ms` (or `rt_s`). Give `participant_id` and
        `correct` (or `choice`) if you have them.
    samples : pandas.DataFrame
        A row for each reply, with `item_id` and `thinking_tokens`. Give `model`, `prompt_tokens`,
        `correct` (or `choice`), `condition` and `run` if you have them.
    items : pandas.DataFrame, optional
        A row for each item, with `item_id`, its text or `word_count`, `block` and any attributes.
    covariates : str or sequence of str, optional
        Item attributes to hold constant, beside length.
    by : str, optional
        An attribute of items, participants or trials, whose values are groups to compare.
    predictors : str or sequence of str, optional
        Numeric columns of `items` or `samples` to set against thinking tokens.
    exclusions : mapping, optional
        Thresholds to change, as `[exclusions]` in study.toml names them.
    max_excluded_share : float, default 0.25
        No verdict is given where the rules remove a larger share of the trials or items.
    seed : int, default 1
        Seeds the resampling.

    Returns
    -------
    Results

    Examples
    --------
    >>> import pandas as pd, thinkcost
    >>> ids = list("abcdef")
    >>> trials = pd.DataFrame({"item_id": ids, "rt_ms": [900, 1400, 2100, 2600, 4000, 5200]})
    >>> samples = pd.DataFrame({"item_id": ids, "thinking_tokens": [80, 150, 140, 300, 420, 390]})
    >>> results = thinkcost.align(trials, samples)
    >>> results.tables["alignment"].query("method == 'robust'")["r"].round(2).tolist()
    [0.95]
    """
    data = from_frames(
        trials,
        samples,
        items,
        covariates=covariates,
        by=by,
        predictors=predictors,
        exclusions=exclusions,
        max_excluded_share=max_excluded_share,
        seed=seed,
    )
    return Results(Evidence(data, tables.compute(data), Provenance()))


def compare(studies: Sequence[Study], selection: Selection = NO_ANSWERS) -> Results:
    """Analyse several studies, each as a group that is named after its folder."""
    folders = [study.folder for study in studies]
    if len(set(folders)) < 2:
        raise StudyError("Comparing needs at least two studies, each under a name of its own.")
    return Results(side_by_side(studies, selection), folders)


def side_by_side(studies: Sequence[Study], selection: Selection = NO_ANSWERS) -> Evidence:
    """Compute the tables of a comparison."""
    named, datasets = _by_name(studies), {}
    versions = selection.versions
    for name, study in named.items():
        hashes = set(frames.load(study).samples["version"]) if versions else ()
        own = tuple(start for start in versions if any(h.startswith(start) for h in hashes))
        try:
            datasets[name] = load(study, replace(selection, versions=own))
        except StudyError as error:
            raise StudyError(f"In {name}: {error}") from error
    data = combine(datasets)
    computed = tables.compute(data)
    for name, study in named.items():
        note_interim_analysis(study, datasets[name].n_people)
    return Evidence(data, computed, read_several(named, data, selection))


def _by_name(studies: Sequence[Study]) -> dict[str, Study]:
    """Name studies by their folders, with as much of their paths as tells them apart."""
    named = {study.folder.name: study for study in studies}
    if len(named) == len({study.folder for study in studies}):
        return named
    shared = os.path.commonpath([study.folder.parent for study in studies])
    return {study.folder.relative_to(shared).as_posix(): study for study in studies}
