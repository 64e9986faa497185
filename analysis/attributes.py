"""What the items themselves give an analysis: covariates, groups, and the form of their text."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from itertools import combinations

import numpy as np
import pandas as pd

from studydb.design.formats import LETTERS
from studydb.errors import StudyError
from studydb.frames import Frames
from studydb.phrases import as_text
from thinkcost.analysis.stats import Floats, Ints, Mask, Undefined

OWN_COLUMNS = ("block", "answer", "word_count")
MOST_LEVELS = 100
# Chinese and Japanese have no spaces, so each character stands for a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")


def suggestion(name: str, known: Sequence[str]) -> str:
    """Suggest the known name that was probably meant, or else list them all."""
    near = get_close_matches(name, known, 1)
    return f"Did you mean `{near[0]}`?" if near else f"They have: {', '.join(known)}."


def attribute(frames: Frames, name: str) -> pd.Series:
    """Read each item's value of an attribute, which is missing where it has none."""
    known = [*frames.attributes, *OWN_COLUMNS]
    if name not in known:
        raise StudyError(f"The items have no column `{name}`. {suggestion(name, known)}")
    values = frames.items[name]
    values = values.mask(values.isin(["", np.inf, -np.inf]))
    if len(values) and values.isna().all():
        raise StudyError(f"No item in the analysis has a value in `{name}`.")
    return values


def levels(values: pd.Series) -> dict[str, Mask]:
    """Mark the rows that have each value, in the order of the values."""
    if not pd.api.types.is_numeric_dtype(values):
        values = values.map(as_text, na_action="ignore")
    codes, found = pd.factorize(values, sort=True)
    if len(found) > MOST_LEVELS:
        raise StudyError(
            f"`{values.name}` has {len(found):,} different values, and at most {MOST_LEVELS} "
            "can be groups or dummies. Only a column of numbers alone is held constant as it is."
        )
    return {as_text(value): codes == code for code, value in enumerate(found.tolist())}


def as_covariate(values: pd.Series) -> list[Floats]:
    """Keep numbers as they are, and turn text into dummies. NaN marks the items that lack it."""
    if pd.api.types.is_numeric_dtype(values):
        return [values.to_numpy(float, na_value=np.nan)]
    return [np.where(values.isna(), np.nan, mask) for mask in levels(values).values()]


def options_of(items: pd.DataFrame) -> list[list[str]]:
    return [list(filter(None, own)) for own in items.filter(regex="^option_[a-i]$").to_numpy()]


def option_counts(items: pd.DataFrame) -> Ints:
    return np.array([len(options) for options in options_of(items)], np.intp)


def is_typed(items: pd.DataFrame) -> Mask:
    """Mark the items whose answer is typed. One without its text shows that by its answer."""
    in_words = (items["context"] != "") | ~items["answer"].isin(["", *LETTERS])
    return np.asarray((option_counts(items) == 0) & in_words.to_numpy())


def answer_length(items: pd.DataFrame) -> Floats:
    """Give ln characters of the first accepted answer, for the time of typing; 0 for a choice.

    What participants did type would not do, as hard items draw other answers.
    """
    characters = [max(len(answer.split("|")[0].strip()), 1) for answer in items["answer"]]
    return np.where(is_typed(items), np.log(characters), 0)


def surface_features(items: pd.DataFrame) -> list[Floats]:
    """Measure characters, words, word length, and the options' overlap with each other and context.

    An item's options are taken by falling overlap, as their order in a file means nothing.
    """
    options = options_of(items)
    rows = [_surface(*item) for item in zip(items["context"], options, strict=True)]
    width = max(map(len, rows), default=0)
    if not width:
        raise Undefined("the items have no text")
    return list(np.array([row + [0 if row else np.nan] * (width - len(row)) for row in rows]).T)


def _surface(context: str, options: Sequence[str]) -> list[float]:
    text = " ".join(filter(None, [context, *options]))
    if not text:
        return []
    parts = [_WORD.findall(part.casefold()) for part in (context, *options)]
    words = [word for part in parts for word in part] or [text]
    setting, *choices = map(set, parts)
    between = [_overlap(a, b) for a, b in combinations(choices, 2)] or [0]
    return [
        np.log(len(text)),
        np.log(len(words)),
        sum(map(len, words)) / len(words),
        sum(between) / len(between),
        *sorted((_overlap(choice, setting) for choice in choices), reverse=True),
    ]


def _overlap(a: set[str], b: set[str]) -> float:
    """Jaccard's index."""
    return len(a & b) / max(len(a | b), 1)
