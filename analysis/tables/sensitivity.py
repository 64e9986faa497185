"""Alignment again, with one choice changed at a time."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from thinkcost.analysis.conditions import ConditionKey, Measured, ModelCondition
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.methods import METHODS, ROBUST, Method
from thinkcost.analysis.stats import Floats, Responses, Undefined
from thinkcost.analysis.stats.correlation import Correlation, partial_correlation, rank_correlation
from thinkcost.analysis.stats.estimates import ln_counts
from thinkcost.analysis.stats.speeds import fit_speeds
from thinkcost.analysis.tables.alignment import AlignmentRow, Finding, aligned, findings
from thinkcost.analysis.tables.objections import MixedRow, SurfaceRow
from thinkcost.analysis.tables.table import ResultTable, label
from thinkcost.analysis.verdicts import Judge, Verdict

CHECKS = {
    "ranks": "Ranks",
    "word_count": "Word count as length",
    "human_correct": "Participants' correct answers",
    "both_correct": "Both correct",
    "truncated_kept": "Truncated kept",
    "unflagged": "Unflagged participants only",
    "accuracy_covariate": "Accuracy held constant",
    "first_key": "Time to the first key",
}
# These ask another question, so a verdict that they change is not fragile.
OTHER_QUESTIONS = ("human_correct", "both_correct", "accuracy_covariate")


class CheckRow(NamedTuple):
    key: ConditionKey
    method: str
    check: str
    finding: Finding


class FragilityRow(NamedTuple):
    key: ConditionKey
    n_checks: int
    n_lost: int
    lost: str
    fragile: bool


def sensitivity(data: Dataset, judge: Judge) -> ResultTable[CheckRow]:
    table = ResultTable(CheckRow)
    with table.attempt():
        data.require_people()
        if not data.conditions:
            raise Undefined("no model has samples yet")
        ln_rts = _ln_rts(data, table)
        for method in METHODS:
            conditions = aligned(data, method, table, data.conditions)
            found: dict[str, dict[Measured, Correlation]] = {check: {} for check in ln_rts}
            for one, check in product(conditions, ln_rts):
                with table.attempt(f"“{CHECKS[check]}” for {label(*one.key)}", method.name):
                    found[check][one] = _check(data, one, method, check, ln_rts[check][method])
            judged = {check: findings(data, judge, own) for check, own in found.items()}
            for one, check in product(conditions, ln_rts):
                if one in judged[check]:
                    table.add(CheckRow(one.key, method.name, check, judged[check][one]))
    return table


def fragility(
    alignments: Sequence[AlignmentRow],
    mixed: Sequence[MixedRow],
    surface: Sequence[SurfaceRow],
    checks: Sequence[CheckRow],
) -> ResultTable[FragilityRow]:
    """Name the other analyses under which a significant verdict of the headline is lost."""
    table = ResultTable(FragilityRow)
    others = [(row.key, "mixed", row.verdict) for row in mixed]
    others += [(r.key, "surface", r.finding.verdict) for r in surface if r.method == ROBUST.name]
    others += [
        (row.key, row.check, row.finding.verdict)
        for row in checks
        if row.method == ROBUST.name and row.check not in OTHER_QUESTIONS
    ]
    for row in alignments:
        is_significant = row.verdict in (Verdict.POSITIVE, Verdict.NEGATIVE)
        if row.method == ROBUST.name and row.headline and is_significant:
            own = {check: verdict for key, check, verdict in others if key == row.key}
            lost = [check for check, verdict in own.items() if verdict != row.verdict]
            table.add(FragilityRow(row.key, len(own), len(lost), ", ".join(lost), bool(lost)))
    return table


def _check(
    data: Dataset, condition: ModelCondition, method: Method, check: str, ln_rt: Floats
) -> Correlation:
    ln_tokens = _ln_tokens(condition, check)
    if np.isnan(ln_tokens).all():
        raise Undefined("it has no answer that is known to be correct")
    controls = data.controls(method, data.ln_words if check == "word_count" else condition.length)
    if check == "accuracy_covariate":
        controls = controls.plus(data.accuracy)
    correlate = rank_correlation if check == "ranks" else partial_correlation
    return correlate(ln_rt, ln_tokens, controls)


def _ln_tokens(condition: ModelCondition, check: str) -> Floats:
    if check == "both_correct":
        tokens = np.where(condition.samples["right"] == 1, condition.tokens, np.nan)
    elif check == "truncated_kept":
        so_far = condition.samples["thinking_tokens"].to_numpy()
        tokens = np.where(condition.at_the_cap & (so_far > 0), so_far, condition.tokens)
    else:
        return condition.ln_tokens
    return ln_counts(condition.item_means(tokens))


def _ln_rts(data: Dataset, table: ResultTable[CheckRow]) -> dict[str, Mapping[Method, Floats]]:
    """Give the items' response times under each check that the data allow."""
    rts, speeds = data.rts, data.speeds
    ln_rts = dict.fromkeys(["ranks", "truncated_kept"], data.ln_rts)
    if np.isnan(data.ln_words).all():
        table.omit("the items have no word count", f"“{CHECKS['word_count']}”")
    else:
        ln_rts["word_count"] = data.ln_rts

    if np.isnan(data.correct).all():
        for check in OTHER_QUESTIONS:
            table.omit("the trials do not say which answers were correct", f"“{CHECKS[check]}”")
    else:
        right = {method: method.ln_rt(rts, speeds, data.correct == 1) for method in METHODS}
        ln_rts |= {"human_correct": right, "both_correct": right, "accuracy_covariate": data.ln_rts}

    checked = data.participant_checks
    flagged = [
        *data.people["participant_id"][data.people["flags"].map(len) > 0],
        *checked["participant_id"][checked["unlike"]],
    ]
    unflagged = ~data.kept["participant_id"].isin(flagged).to_numpy()
    if not unflagged.all():
        ln_rts["unflagged"] = {method: method.ln_rt(rts, speeds, unflagged) for method in METHODS}

    seconds = data.kept["first_key_ms"].to_numpy(float, na_value=np.nan) / 1000
    if (timed := seconds > 0).any():
        person = np.unique(rts.person[timed], return_inverse=True)[1]
        first = Responses(person, rts.item[timed], seconds[timed], rts.n_items)
        their_speeds = fit_speeds(first)
        ln_rts["first_key"] = {method: method.ln_rt(first, their_speeds) for method in METHODS}
    return {check: ln_rts[check] for check in CHECKS if check in ln_rts}
