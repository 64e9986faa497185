"""Which rows of a lab's file are trials: no instructions, fixations, surveys or time-outs."""

import re

import pandas as pd

from studydb.io.imports import rows
from studydb.io.imports.catalogue import Catalogue
from studydb.io.imports.responses import SCORES
from studydb.io.imports.summary import ImportSummary
from studydb.io.reading import values
from studydb.io.reading.table import Table

_NOT_DATA = ("pilot", "practice", "attention_trial")  # as an export marks them
# Gorilla times and scores every event, such as AUDIO STARTED. Its two builders tell them so.
_NOT_A_RESPONSE = re.compile(r"(content|continue|timelimit)_\w+|fixation|continue|action|info")


def is_export(table: Table) -> bool:
    return "simulated" in table and "flags" in table


def on_items(table: Table, catalogue: Catalogue, summary: ImportSummary) -> Table:
    """Give the rows that name an item, without pilots, practice and attention checks."""
    not_data = values.text(table, "excluded").isin(_NOT_DATA)
    table = summary.skip(table, not_data, "marked as pilot, practice or attention trials")
    no_item = ~values.given(table["item_id"])
    # jsPsych's practice and survey rows have answers too.
    if "trial_type" not in table and ("choice" in table or "correct" in table):
        lost = table.only(no_item)
        cause = "but the row is a trial. Leave such rows out with --where item_id!=."
        lost.refuse(_is_filled(lost["rt_ms"]) & _is_answered(lost, catalogue), "item_id", cause)
    return summary.skip(table, no_item, "with no item")


def without_response(table: Table, catalogue: Catalogue) -> tuple[pd.Series, pd.Series]:
    """Find the rows with no response, and those of them that showed the item all the same.

    A time-out may be scored as wrong and timed at its deadline. A fixation cross is neither,
    except in Gorilla, which marks its time-outs.
    """
    timed, answered = _is_filled(table["rt_ms"]), _is_answered(table, catalogue)
    scores, other = values.folded(values.text(table, "correct")).map(SCORES), _is_other_event(table)
    late = marked_late(table).eq(True)
    late |= values.folded(values.text(table, "event")).eq("timedout")
    cause = (
        "which marks no response, but the row is scored as correct. Choose the rows that are "
        "responses with --where, and add --column event=."
    )
    table.refuse(scores.eq(True) & other, "event", cause)
    if column := _response_column(table):
        _refuse_withheld(table, column, scores.eq(True) & timed & ~answered & ~late)
    marks_time_outs = "timed_out" in table or other.any() or late.any()
    return late | ~(timed & answered), late if marks_time_outs else timed | scores.notna()


def marked_late(table: Table) -> pd.Series:
    """Read the column that marks time-outs: true, false, or missing where it doesn't say."""
    marks = values.folded(values.text(table, "timed_out"))
    # A column such as timeout may instead hold the seconds allowed, of which 1 is not true.
    holds_limits = any(map(values.is_number, set(marks) - set(values.TRUTH)))
    return marks.map({} if holds_limits else values.TRUTH).astype(object)


def _refuse_withheld(table: Table, column: str, withheld: pd.Series) -> None:
    """Refuse rows that are correct with no response, as in go/no-go. Their time is a deadline."""
    if not withheld.any():
        return
    condition = f"{table.found[column]}!={table[column][withheld.idxmax()]}"
    cause = (
        "but the row is scored as correct. If no response was made, leave such rows out with "
        f"{rows.option('--where', condition)}."
    )
    if table["rt_ms"][withheld].nunique() > 1 and (table[column][withheld] == "").all():
        cause += f" If these are responses that another column holds, add --column {column}=."
    table.refuse(withheld, column, cause)


def _is_other_event(table: Table) -> pd.Series:
    events = values.text(table, "event")
    return events.isin(list(filter(_NOT_A_RESPONSE.fullmatch, events.unique())))


def _response_column(table: Table) -> str | None:
    return next((name for name in ("choice", "response") if name in table), None)


def _is_answered(table: Table, catalogue: Catalogue) -> pd.Series:
    answered = ~_is_other_event(table)
    if is_export(table):
        return answered
    if "correct" in table and "choice" not in table:
        answered &= values.given(table["correct"])
    if column := _response_column(table):
        said = _is_filled(table[column]) | values.folded(table[column]).isin(catalogue.answer_words)
        # A `response` that no row fills belongs to some other part of the experiment.
        if column == "choice" or said.any():
            answered &= said
    return answered


def _is_filled(cells: pd.Series) -> pd.Series:
    return values.given(cells) & (cells != "[]")
