"""What was chosen: from options, typed answers, key presses, sides of the screen or scores."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from studydb.design.formats import LETTERS, MAX_TYPED
from studydb.design.scoring import is_correct
from studydb.errors import StudyError
from studydb.frames import scores as score
from studydb.io.imports.summary import ImportSummary
from studydb.io.reading import values
from studydb.io.reading.table import Table, quote

SCORES = values.TRUTH | {"correct": True, "incorrect": False, "wrong": False}
SIDES = ("left", "right")

_ROWS_TO_SPOT_A_KEY = 5
_LETTER_PLACES = {letter: place for place, letter in enumerate(LETTERS)}


def stated_choices(
    table: Table, items: pd.DataFrame, exact: bool, hint: str, summary: ImportSummary
) -> pd.Series:
    """Read the column `choice` as the items' own letters, or as typed. "" where it is missing.

    `exact` is for an export, where a typed "NA" is an answer and the letters need no check.
    """
    cells = table["choice"]
    lettered = (items["options"] > 0) & (items["has_text"] | (not exact))
    texts = items.loc[lettered, [letter for letter in LETTERS if letter in items]]
    chosen = pd.Series("", cells.index, dtype=object)
    if lettered.any():
        chosen[lettered] = values.options(table.only(lettered), "choice", texts, hint)
    if not lettered.all():
        typed = cells[~lettered]
        typed = typed.map({cell: " ".join(cell.split()) for cell in typed.unique()}).astype(object)
        too_long = (typed.map(len) > MAX_TYPED).reindex(cells.index, fill_value=False)
        table.refuse(too_long, "choice", f"but a typed answer has up to {MAX_TYPED} characters.")
        answers = items.loc[~lettered, "answer"]
        if not exact and not table.has_decimal_points:
            typed = _with_plain_numbers(typed, answers, summary)
        is_answer = score(typed, answers).fillna(False).astype(bool)
        chosen[~lettered] = typed.where(values.given(typed) | is_answer | exact, "")
    return chosen


def _with_plain_numbers(typed: pd.Series, answers: pd.Series, summary: ImportSummary) -> pd.Series:
    """Undo a spreadsheet's saving 1200 as 1.200, or -4 as (4) or 4-.

    Such a cell could mean something else, so it is changed only where that makes it correct.
    """
    pairs = list(zip(typed.tolist(), answers.tolist(), strict=True))
    changes = {
        (cell, answer): number
        for cell, answer in dict.fromkeys(pairs)
        for number in values.other_readings(cell)
        if is_correct(number, answer) and not is_correct(cell, answer)
    }
    if not changes:
        return typed
    (cell, _), number = next(iter(changes.items()))
    summary.note(f"Took typed numbers such as {quote(cell)} for the correct answer, {number}.")
    return pd.Series([changes.get(pair, pair[0]) for pair in pairs], typed.index, dtype=object)


def pressed(table: Table, keys: Mapping[str, str]) -> Table:
    """Replace each key in `choice` by what it means."""
    meanings = {values.likeness(key): meaning for key, meaning in keys.items()}
    cells = table["choice"]
    meant = cells.map({cell: meanings.get(values.likeness(cell)) for cell in cells.unique()})
    cause = "which --keys doesn't name. Add it there, or leave such rows out with --where."
    table.refuse(meant.isna() & values.given(cells), "choice", cause)
    return table.with_column("choice", meant.fillna(""))


def names_sides(table: Table, option_words: set[str]) -> bool:
    """Tell whether `choice` holds left and right, and not options that are called so."""
    named = set(values.folded(table["choice"]).unique()) - values.MISSING
    return bool(named) and named <= set(SIDES) and ("left" in table or not named & option_words)


def left_options(table: Table, items: pd.DataFrame) -> pd.Series:
    """Work out each row's option order from the option that stood on the left."""
    table.require(
        "left",
        hint="The choices are sides. Name the column that holds the option on the left, as in "
        "--column left=NAME. If A always stood there, say so, as in --keys left=A,right=B.",
    )
    table.refuse(items["options"] != 2, "left", "but left and right fit only two options.")
    left = values.options(table, "left", items[["A", "B"]])
    table.refuse(left == "", "left", "but it must be the option that stood on the left.")
    return left.map(_LETTER_PLACES).astype("Int64")


def side_choices(table: Table, rotations: pd.Series) -> pd.Series:
    chose_b = (values.folded(table["choice"]) == "right") != (rotations == 1).astype(bool)
    return pd.Series(np.where(chose_b, "B", "A"), table.cells.index, dtype=object)


def stated_rotations(table: Table, items: pd.DataFrame) -> pd.Series:
    """Read the option order from `rotation`, or else `swapped`. It may be missing."""
    if "rotation" not in table:
        return values.truths(table, "swapped", missing=None).astype("boolean").astype("Int64")
    rotations = values.wholes(table, "rotation", optional=True)
    most = items["options"].clip(lower=1).where(items["has_text"], len(LETTERS))
    cause = "but it counts from 0 the option that came first. Ignore it with --column rotation=."
    table.refuse((rotations >= most).fillna(False).astype(bool), "rotation", cause)
    return rotations


def stated_scores(table: Table) -> pd.Series:
    cause = (
        "which is not a score (1 or 0, true or false). Name the score with "
        "--column correct=NAME, or ignore this column with --column correct=."
    )
    return values.coded(table, "correct", SCORES, cause).astype("boolean")


def scored_choices(table: Table, items: pd.DataFrame, scores: pd.Series) -> pd.Series:
    """Give the choices that scores alone tell, and "" for a wrong one among several options."""
    by_item = scores.groupby(items["item_id"]).agg(["nunique", "size"])
    is_key = by_item["nunique"].eq(1).all() and by_item["size"].median() >= _ROWS_TO_SPOT_A_KEY
    if is_key and scores.nunique() > 1:
        raise StudyError(
            f"{table.source}: column {quote(table.found['correct'])} is the same for everyone on "
            "each item, so it looks like an answer key, not a score. Name the score with "
            "--column correct=NAME."
        )
    right, wrong = (scores.eq(score).fillna(False).astype(bool) for score in (True, False))
    other = items["answer"].map({"A": "B", "B": "A"}).where(wrong & (items["options"] == 2))
    right &= (items["options"] > 0) & items["answer"].isin([*LETTERS])  # not several right ones
    return items["answer"].where(right, other).fillna("").astype(object)
