"""Splits a study into groups by an attribute of its items, participants or trials."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from studydb.errors import StudyError
from studydb.frames import Frames
from thinkcost.analysis import attributes
from thinkcost.analysis.stats import Mask

Level = Literal["", "items", "participants", "trials", "studies"]
# A number such as age, with more values than this, is split at its median.
MOST_NUMBERS = 10


class Grouping(NamedTuple):
    level: Level
    # For each group, which rows of the items it has; or of the trials, where groups share items.
    members: Mapping[str, Mask]


NO_GROUPS = Grouping("", {})


def split(frames: Frames, name: str) -> Grouping:
    """Form a group for each value of an attribute."""
    trials, of_items = frames.trials, (*frames.attributes, *attributes.OWN_COLUMNS)
    known = [*of_items, *frames.participant_attributes, *frames.trial_attributes]
    if name in of_items or known == list(of_items):
        return Grouping("items", attributes.levels(attributes.attribute(frames, name)))
    if name not in known:
        hint = attributes.suggestion(name, known)
        raise StudyError(f"No item, participant or trial has an attribute `{name}`. {hint}")
    level: Level
    if name in frames.trial_attributes:
        level, values = "trials", _halved(trials[name])
    else:
        theirs = _halved(frames.participants.set_index("participant_id")[name])
        level, values = "participants", trials["participant_id"].map(theirs).rename(name)
    values = values.mask(values == "")
    if values.isna().all():
        raise StudyError(f"None of the {level} in the analysis has a value in `{name}`.")
    by_item = values.groupby(trials["item_id"])
    if by_item.nunique().max() == 1 and values.nunique() > 1:
        # No item is in two groups, so these are groups of items, whichever file named them.
        of_item = frames.items["item_id"].map(by_item.first()).rename(name)
        return Grouping("items", attributes.levels(of_item))
    return Grouping(level, attributes.levels(values))


def _halved(values: pd.Series) -> pd.Series:
    if not pd.api.types.is_numeric_dtype(values) or values.nunique() <= MOST_NUMBERS:
        return values
    # Where most share the highest value, the cut goes just below it.
    cut = min(values.median(), values[values < values.max()].max())
    halves = np.where(values <= cut, f"{values.name} ≤ {cut:g}", f"{values.name} > {cut:g}")
    return pd.Series(halves, values.index, name=values.name).mask(values.isna())
