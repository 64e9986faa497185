"""The rivals of thinking tokens: other measures of an item that might predict response time."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from studydb.errors import StudyError
from studydb.models.traces import read_traces
from studydb.study import Study
from thinkcost.analysis import attributes
from thinkcost.analysis.conditions import ModelCondition
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.stats import Floats

# The built-in rivals, which are tested wherever the data give them.
DESCRIPTIONS = {
    "surprisal": "the item's surprisal",
    "option_entropy": "uncertainty over the options with thinking off",
    "answer_surprisal": "the right answer's surprisal with thinking off",
    "disagreement": "disagreement between runs",
    "backtracking": "how often a trace backtracks or checks itself",
}
BACKTRACKING = re.compile(
    r"\b(?:wait|hmm+|actually|alternatively|mistake|reconsider|on second thought"
    r"|check(?:ing)?|recheck(?:ing)?|verify(?:ing)?)\b"
)


class Measure(NamedTuple):
    name: str
    source: str  # "forward_pass", "replies", "imported" or "items"
    values: Floats  # one for each item, NaN where it has none


def chosen(data: Dataset) -> list[str]:
    """Name the rivals to test: those that were asked for, or else the built-in ones."""
    frames, named = data.frames, data.options.analysis.predictors
    known = [*DESCRIPTIONS, *frames.sample_attributes, *frames.attributes, "word_count"]
    for name in named:
        if name not in known:
            hint = attributes.suggestion(name, known)
            raise StudyError(f"Neither the models nor the items have a measure `{name}`. {hint}")
        if name in frames.attributes and not pd.api.types.is_numeric_dtype(data.items[name]):
            raise StudyError(f"`{name}` can't be a predictor, as not all its values are numbers.")
    return list(dict.fromkeys(named or DESCRIPTIONS))


def count_backtracks(study: Study, data: Dataset) -> dict[int, int]:
    """Count the words of backtracking in the headline conditions' traces, by sample id."""
    if "backtracking" not in chosen(data):
        return {}
    ids = [id for one in data.headline for id in one.samples["sample_id"].tolist()]
    with study.read() as db:
        return {
            one.sample_id: len(BACKTRACKING.findall(one.trace.lower()))
            for one in read_traces(db, ids)
            if one.trace
        }


def rivals(
    data: Dataset, condition: ModelCondition, backtracks: Mapping[int, int]
) -> list[Measure]:
    """Gather the chosen measures that this condition has."""
    samples, names = condition.samples, chosen(data)
    found = _forward_pass(data, condition)
    if condition.runs > 1:
        found.append(Measure("disagreement", "replies", condition.disagreement))
    if backtracks:
        counts = samples["sample_id"].map(backtracks).to_numpy(float, na_value=np.nan)
        # A trace with no tokens has no text, and no backtracking.
        counts = np.where((condition.tokens == 0) & np.isfinite(counts).any(), 0, counts)
        found.append(Measure("backtracking", "replies", _of_counted(condition, counts)))
    for name in data.options.analysis.predictors:
        if name in data.frames.sample_attributes:
            values = samples[name].to_numpy(float, na_value=np.nan)
            found.append(Measure(name, "imported", _of_counted(condition, values)))
        if name in (*data.frames.attributes, "word_count"):
            (values,) = attributes.as_covariate(attributes.attribute(data.frames, name))
            found.append(Measure(name, "items", values))
    # A built-in rival that is the same for every item, as backtracking may be, is not offered.
    fewest = 1 if data.options.analysis.predictors else 2
    wanted = [
        one for one in found if one.name in names and pd.Series(one.values).nunique() >= fewest
    ]
    return sorted(wanted, key=lambda one: names.index(one.name))


def _of_counted(condition: ModelCondition, values: Floats) -> Floats:
    """Average over the same samples as the thinking tokens are."""
    return condition.item_means(np.where(np.isfinite(condition.tokens), values, np.nan))


def _forward_pass(data: Dataset, condition: ModelCondition) -> list[Measure]:
    """Take the measures stored with the model's samples. They hold for one wording only."""
    measures, versions = data.frames.measures, data.frames.versions
    if condition.instructions or measures.empty:
        return []
    own = measures.merge(versions.loc[versions["model"] == condition.model, ["model", "version"]])
    means = own.groupby(["measure", "item_id"])["value"].mean()
    return [
        Measure(name, "forward_pass", means[name].reindex(data.items["item_id"]).to_numpy(float))
        for name in own["measure"].unique()
    ]
