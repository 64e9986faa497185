"""Notices times that pile up at a deadline, and token counts that pile up at a limit."""

import numpy as np
import pandas as pd

from studydb.io.imports.summary import ImportSummary
from studydb.io.reading.table import Table
from studydb.io.reading.values import text

TIME_OUT = "timeout"  # the reason for which such a trial is excluded

_LEAST_SHARE = 0.01  # of the trials. A smaller pile is only reported
_LEAST_TRIALS = 5
_LEAST_TICKS = 3  # of a clock that counts whole seconds
_TIMES_AS_DENSE = 5  # as the values just below


def with_time_outs_marked(trials: pd.DataFrame, summary: ImportSummary) -> pd.DataFrame:
    """Exclude the trials that pile up at a deadline, unless they are known to be `in_time`."""
    rows = trials[~trials["exported"] & ~trials["in_time"] & (trials["excluded"] == "")]
    pile = at_a_limit(rows["rt_ms"], rows["participant_id"], rows["item_id"])
    if pile.empty:
        return trials
    found = (
        f"{len(pile):,} of {len(rows):,} times pile up at {pile.min():,.0f} ms, as at a deadline."
    )
    if len(pile) < _LEAST_SHARE * len(rows):
        summary.note(f"{found} If they are time-outs, mark them in a column excluded.")
        return trials
    summary.note(
        f"{found} They are excluded as time-outs. If they are responses, import the file again "
        "with --deadline inf."
    )
    marks = trials["excluded"].mask(trials.index.isin(pile.index), TIME_OUT)
    return with_time_outs_marked(trials.assign(excluded=marks), summary)  # another group's too


def refuse_abrupt_end(table: Table, times: pd.Series, is_marked: pd.Series) -> None:
    """Ask about times in whole seconds that stop short, where many more would be slower still.

    One second can hold more responses than there are time-outs, so no pile need stand out. And a
    file whose time-outs were taken out ends in the same way.
    """
    counts = times.value_counts().sort_index()
    if len(counts) < _LEAST_TICKS or (times % 1000).any():
        return
    # If the times thinned out as they did from the second before, the next second would have these.
    foreseen = counts * (counts / counts.shift()).clip(upper=1)
    slower = len(times) - counts.cumsum()
    ends = counts.index[foreseen >= 2 * _LEAST_TRIALS * (1 + slower)]
    if ends.empty:
        return
    cause = (
        "and the times stop short there, as at a deadline. Mark any time-outs in a column timeout. "
        f"Or give --deadline {ends[0]:.0f} if these are time-outs, and --deadline inf if not."
    )
    if at_a_limit(times, text(table, "participant_id"), table["item_id"]).empty:
        table.refuse((times == ends[0]) & ~is_marked, "rt_ms", cause)


def at_a_limit(values: pd.Series, whose: pd.Series, items: pd.Series) -> pd.Series:
    """Give the values in a pile, if there is one, and otherwise none.

    A pile is a narrow band of values that are some participants' (or models') highest, on several
    items, and far denser than the band below. Responses thin out towards the slow end instead.
    """
    values = values.dropna().astype("float64")
    distinct = np.unique(values)
    if len(distinct) <= _LEAST_TRIALS:
        return values.iloc[:0]
    # A time-out is logged a frame or so late, and some clocks count only whole seconds.
    width = np.maximum(values / 200, max(20, np.diff(distinct).min()))
    highest = values > values.groupby(whose).transform("max") - width
    top = _counts_up_to(values[highest], width[highest]).idxmax()
    low = values[top] - width[top]
    in_band = (values > low) & (values <= values[top])

    span = min(10 * width[top], values[top] / 2)
    expected = values.between(low - span, low).sum() * width[top] / max(span, 1)
    pile, others = values[in_band & highest], values[~in_band]
    # Times that were rounded, if only some of them, heap up on every tick of their clock. But then
    # many in the band are not their participant's highest, and the seconds nearby have heaps too.
    passed = (in_band & ~highest).sum()
    shifts = np.array([-1, 1, 2]) * max(1000, width[top])
    nearby = np.median([values.between(low + s, values[top] + s, "right").sum() for s in shifts])

    is_dense = len(pile) >= _LEAST_TRIALS + _TIMES_AS_DENSE * max(expected, passed, nearby)
    others_vary = 4 * _counts_up_to(others, width[~in_band]).max() < len(others)
    is_shared = whose[pile.index].nunique() > 1 or whose.nunique() == 1
    is_pile = is_dense and others_vary and is_shared and items[pile.index].nunique() > 1
    if not is_pile:
        return pile.iloc[:0]
    # The band's lower end may hold a few responses that came just in time.
    is_exact = (pile == pile.median()).mean() > 0.8
    return pile[pile >= pile.quantile(0.5 if is_exact else 0.01, "lower")]


def _counts_up_to(values: pd.Series, width: pd.Series) -> pd.Series:
    """Count, for each value, those that are at most it and less than `width` below."""
    ordered = np.sort(values)
    counts = ordered.searchsorted(values, "right") - ordered.searchsorted(values - width, "right")
    return pd.Series(counts, values.index)
