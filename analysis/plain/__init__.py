"""Makes a dataset of plain DataFrames, with no study. The import's own code reads their rows."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd
from pydantic import ValidationError

from studydb.design.items import PRACTICE
from studydb.errors import StudyError
from studydb.frames import Frames
from studydb.io.imports.catalogue import Catalogue
from studydb.io.imports.kept import is_constant
from studydb.io.reading.dataframes import with_plain_index
from studydb.settings import explain
from studydb.settings.analysis import Analysis
from studydb.settings.design import Rules
from thinkcost.analysis.dataset import AnalysisOptions, Dataset
from thinkcost.analysis.plain.items import as_records, implied_items, read_items
from thinkcost.analysis.plain.rows import read_samples, read_trials


def from_frames(
    trials: pd.DataFrame,
    samples: pd.DataFrame,
    items: pd.DataFrame | None = None,
    *,
    covariates: Sequence[str] = (),
    by: str | None = None,
    predictors: Sequence[str] = (),
    exclusions: Mapping[str, float] | None = None,
    max_excluded_share: float = Analysis().max_excluded_share,
    seed: int = 1,
) -> Dataset:
    """Make a dataset. `exclusions` changes the default rules, as `[exclusions]` does in a study."""
    try:
        rules = Rules.model_validate(dict(exclusions or {}))
        analysis = Analysis().changed(
            covariates=covariates,
            by=by,
            predictors=predictors,
            max_excluded_share=max_excluded_share,
        )
    except ValidationError as error:
        raise StudyError(f"A setting is wrong: {explain(error)}") from error
    trials, samples = with_plain_index(trials, "trials"), with_plain_index(samples, "samples")
    try:
        if items is None:
            named = [*analysis.covariates, *analysis.predictors, *filter(None, [by])]
            items = implied_items(named, trials=trials, samples=samples)
        frames = _frames(trials, samples, with_plain_index(items, "items"), rules, by)
    except StudyError as error:
        # An import's advice on command-line options is of no use here.
        sentences = re.split(r"(?<=\.)\s+", str(error))
        raise StudyError(" ".join(s for s in sentences if " --" not in s)) from None
    return Dataset(frames, AnalysisOptions(seed, rules, analysis))


def _frames(
    trials: pd.DataFrame, samples: pd.DataFrame, items: pd.DataFrame, rules: Rules, by: str | None
) -> Frames:
    listed, attributes = read_items(items)
    catalogue = Catalogue(as_records(listed))
    used = listed[listed["block"] > PRACTICE].sort_values("item_id", ignore_index=True)
    people, responses = read_trials(trials, catalogue, used, rules)
    replies, versions, measures, of_samples = read_samples(samples, catalogue, used)

    of_people: tuple[str, ...] = ()
    of_trials: tuple[str, ...] = ()
    if by and by in trials and by not in (*used, *responses):
        cells = trials[by][responses.index].infer_objects()
        if is_constant(cells, responses["participant_id"]):
            theirs = cells.groupby(responses["participant_id"]).first()
            people[by], of_people = people["participant_id"].map(theirs), (by,)
        else:
            responses[by], of_trials = cells, (by,)
    return Frames(
        items=used,
        participants=people,
        trials=responses.reset_index(drop=True),
        samples=replies.reset_index(drop=True),
        versions=versions,
        simulated=any(
            f.get("simulated", pd.Series()).eq(True).any() for f in (trials, samples, items)
        ),
        attributes=attributes,
        participant_attributes=of_people,
        trial_attributes=of_trials,
        sample_attributes=tuple(name for name in of_samples if name not in attributes),
        measures=measures,
    )
