"""Experiments on the thinking itself: other wordings, thinking off, and budgets."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from thinkcost.analysis.conditions import (
    ConditionKey,
    ConditionKind,
    ModelCondition,
    differences,
    find_control,
)
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.methods import METHODS
from thinkcost.analysis.stats import Floats, Undefined
from thinkcost.analysis.stats.correlation import (
    Correlation,
    holm,
    mean_correlation,
    partial_correlation,
    rank_correlation,
)
from thinkcost.analysis.stats.estimates import Estimate, mcnemar, mean, median, proportion
from thinkcost.analysis.tables.alignment import AlignmentRow, Finding
from thinkcost.analysis.tables.comparisons import ComparisonRow
from thinkcost.analysis.tables.table import ResultTable, label
from thinkcost.analysis.verdicts import Judge, Verdict


class WordingRow(NamedTuple):
    key: ConditionKey
    control: str
    instructions: str
    method: str
    finding: Finding


class WordingSummaryRow(NamedTuple):
    model: str
    control: str
    method: str
    n_wordings: int
    n_items: int
    r_min: float
    r_max: float
    n_positive: int
    n_different: int
    reliability: float
    r_of_mean: Estimate
    p: float


class ThinkingRow(NamedTuple):
    key: ConditionKey
    control: str
    n_items: int
    accuracy_on: float
    accuracy_off: float
    change: Estimate
    p: float
    p_holm: float
    verdict: Verdict
    median_tokens_on: float
    median_tokens_off: float


class AccuracyChange(NamedTuple):
    """The change in accuracy from the control's, on the items where both have a vote."""

    n_paired: int = 0
    paired_accuracy_without: float = np.nan
    paired_accuracy_with: float = np.nan
    change: Estimate = Estimate(0)
    change_p: float = np.nan
    change_p_holm: float = np.nan
    change_verdict: Verdict = Verdict.NONE


class AlignmentChange(NamedTuple):
    """A budget's alignment less its control's, by Williams's test."""

    r_change: Estimate = Estimate(0)
    r_change_p_holm: float = np.nan
    r_change_verdict: Verdict = Verdict.NONE


class BudgetRow(NamedTuple):
    key: ConditionKey
    control: str
    budget: int | None
    method: str
    n_votes: int
    accuracy: Estimate
    paired: AccuracyChange
    reached_share: float
    finding: Finding
    against_control: AlignmentChange


class NeedRow(NamedTuple):
    model: str
    control: str
    method: str
    n_budgets: int
    n_always: int
    n_needing_more: int
    n_never: int
    finding: Finding


class Series(NamedTuple):
    """The conditions of one experiment that share a control."""

    model: str
    control: ModelCondition | None
    conditions: list[ModelCondition]

    @property
    def name(self) -> str:
        return self.control.name if self.control else ""

    @property
    def with_control(self) -> list[ModelCondition]:
        return [*self.conditions, *filter(None, [self.control])]


def _series(data: Dataset, kind: ConditionKind) -> list[Series]:
    found: dict[tuple[str, ModelCondition | None], list[ModelCondition]] = defaultdict(list)
    for condition in sorted(data.conditions, key=lambda one: (one.model, one.budget or 0)):
        if condition.kind == kind:
            found[condition.model, find_control(condition, data.conditions)].append(condition)
    return [Series(model, control, conditions) for (model, control), conditions in found.items()]


def wordings(
    data: Dataset, alignments: Sequence[AlignmentRow], comparisons: Sequence[ComparisonRow]
) -> tuple[ResultTable[WordingRow], ResultTable[WordingSummaryRow]]:
    table, summary = ResultTable(WordingRow), ResultTable(WordingSummaryRow)
    aligned = {(row.key, row.method): row for row in alignments}
    differ = {
        (ConditionKey(row.model_b, row.condition_b), row.method)
        for row in comparisons
        if row.kind == ConditionKind.WORDING and row.verdict in (Verdict.POSITIVE, Verdict.NEGATIVE)
    }
    for method, series in product(METHODS, _series(data, ConditionKind.WORDING)):
        conditions = sorted(series.with_control, key=lambda one: one is not series.control)
        found = {one: row for one in conditions if (row := aligned.get((one.key, method.name)))}
        for one, row in found.items():
            table.add(WordingRow(one.key, series.name, one.instructions, method.name, row.finding))
        with summary.attempt(series.model, method.name):
            if len(found) < 2:
                raise Undefined(f"it needs two wordings with an alignment, and has {len(found)}")
            ln_tokens = [one.ln_tokens for one in found]
            controls = data.controls(method, np.mean([one.length for one in found], axis=0))
            of_mean = partial_correlation(data.ln_rt(method), np.mean(ln_tokens, 0), controls)
            whole = WordingSummaryRow(
                model=series.model,
                control=series.name,
                method=method.name,
                n_wordings=len(found),
                n_items=of_mean.n_items,
                r_min=min(row.correlation.r for row in found.values()),
                r_max=max(row.correlation.r for row in found.values()),
                n_positive=sum(row.verdict == Verdict.POSITIVE for row in found.values()),
                n_different=sum((one.key, method.name) in differ for one in found),
                reliability=mean_correlation(ln_tokens, controls),
                r_of_mean=of_mean.estimate,
                p=of_mean.p,
            )
            summary.add(whole)
    return table, summary


def thinking(data: Dataset, judge: Judge) -> ResultTable[ThinkingRow]:
    table = ResultTable(ThinkingRow)
    all_series = _series(data, ConditionKind.THINKING_OFF)
    changes = _accuracy_changes(all_series, judge, table)
    for _, on, conditions in all_series:
        for off in conditions:
            if not on:
                table.omit("the model has no condition with thinking on", label(*off.key))
            elif paired := changes.get(off):
                row = ThinkingRow(
                    key=off.key,
                    control=on.name,
                    n_items=paired.n_paired,
                    accuracy_on=paired.paired_accuracy_without,
                    accuracy_off=paired.paired_accuracy_with,
                    change=paired.change,
                    p=paired.change_p,
                    p_holm=paired.change_p_holm,
                    verdict=paired.change_verdict,
                    median_tokens_on=median(on.tokens),
                    median_tokens_off=median(off.tokens),
                )
                table.add(row)
    return table


def budgets(
    data: Dataset,
    judge: Judge,
    alignments: Sequence[AlignmentRow],
    comparisons: Sequence[ComparisonRow],
) -> ResultTable[BudgetRow]:
    table = ResultTable(BudgetRow)
    aligned = {(row.key, row.method): row.finding for row in alignments}
    changes = {
        (ConditionKey(row.model_b, row.condition_b), row.method): _alignment_change(row)
        for row in comparisons
        if row.kind == ConditionKind.BUDGET
    }
    all_series = _series(data, ConditionKind.BUDGET)
    accuracies = _accuracy_changes(all_series, judge, table)
    for method, series in product(METHODS, all_series):
        for one in series.with_control:
            accuracy = proportion(one.right)
            counted = one.replied & one.samples["thinking_tokens"].notna().to_numpy()
            reached = mean(1.0 * one.at_the_budget[counted]).value
            row = BudgetRow(
                key=one.key,
                control=series.name,
                budget=one.budget,
                method=method.name,
                n_votes=accuracy.n,
                accuracy=accuracy,
                paired=accuracies.get(one, AccuracyChange()),
                reached_share=reached if one.budget else np.nan,
                finding=aligned.get((one.key, method.name), Finding()),
                against_control=changes.get((one.key, method.name), AlignmentChange()),
            )
            table.add(row)
    return table


def _alignment_change(row: ComparisonRow) -> AlignmentChange:
    """Turn a comparison round, as it gives the control less the budget."""
    test = row.result
    change = Estimate(test.n_b, -test.difference, -test.ci_high, -test.ci_low)
    return AlignmentChange(change, row.p_holm, row.verdict.again(change.value, row.p_holm))


def _accuracy_changes(
    all_series: Sequence[Series], judge: Judge, table: ResultTable[Any]
) -> dict[ModelCondition, AccuracyChange]:
    """Test each condition's accuracy against its control's. All the tests are one family."""
    tests = {}
    for _, control, conditions in all_series:
        for one in conditions:
            with table.attempt(f"the change in accuracy of {label(*one.key)}"):
                if control:
                    tests[control, one] = mcnemar(control.right, one.right)
    adjusted = holm([test.p for test in tests.values()])
    return {
        one: AccuracyChange(
            n_paired=test.change.n,
            paired_accuracy_without=test.share_a,
            paired_accuracy_with=test.share_b,
            change=test.change,
            change_p=test.p,
            change_p_holm=p_holm,
            change_verdict=judge.of_answers(test.change.value, p_holm, control, one),
        )
        for ((control, one), test), p_holm in zip(tests.items(), adjusted, strict=True)
    }


def tokens_needed(data: Dataset, judge: Judge) -> ResultTable[NeedRow]:
    """Are the items that need a larger budget to be answered correctly the slow ones?"""
    table = ResultTable(NeedRow)
    for method in METHODS:
        found: dict[ModelCondition, NeedRow] = {}
        for series in _series(data, ConditionKind.BUDGET):
            with table.attempt(series.model, method.name):
                human, ordered = data.ln_rt(method), _by_budget(series)
                need, never = _budget_needed(ordered)
                result = Correlation(int(np.isfinite(need + human).sum()))
                with table.attempt(f"the correlation of {series.model}", method.name):
                    if not (need > 0).any():
                        raise Undefined("no item needed more than the smallest budget")
                    result = rank_correlation(
                        human, need, data.controls(method, ordered[-1].length)
                    )
                row = NeedRow(
                    model=series.model,
                    control=series.name,
                    method=method.name,
                    n_budgets=sum(bool(one.budget) for one in ordered),
                    n_always=int((need == 0).sum()),
                    n_needing_more=int((need > 0).sum()),
                    n_never=never,
                    finding=Finding(result),
                )
                found[ordered[-1]] = row
        adjusted = holm([row.finding.correlation.p for row in found.values()])
        for (top, row), p in zip(found.items(), adjusted, strict=True):
            result = row.finding.correlation
            table.add(row._replace(finding=Finding(result, p, judge.of_answers(result.r, p, top))))
    return table


def _by_budget(series: Series) -> list[ModelCondition]:
    """Order by budget the conditions that differ in nothing else, with the control last."""
    top = (series.control or series.conditions[-1]).setup
    nearest = min(series.conditions, key=lambda one: len(differences(one.setup, top))).setup
    alike = [
        a for a in series.conditions if differences(a.setup, nearest) in ([], ["thinking_budget"])
    ]
    ordered = [*{one.budget: one for one in alike}.values(), *filter(None, [series.control])]
    if len(ordered) < 2:
        raise Undefined("it needs two budgets, or one and a condition with none")
    return ordered


def _budget_needed(ordered: Sequence[ModelCondition]) -> tuple[Floats, int]:
    """Find the budget from which on each item is right, and count those wrong even without one.

    A lucky guess under a small budget doesn't count, as a larger one then loses it. Where the model
    got no answer out it was not right.
    """
    asked = np.all([np.bincount(a.item, a.replied, len(a.ln_tokens)) > 0 for a in ordered], axis=0)
    if np.isnan(ordered[-1].right).all():
        raise Undefined("its answers are not scored")
    right = np.array([one.right == 1 for one in ordered])
    stays_right = np.logical_and.accumulate(right[::-1]).sum(axis=0)
    need = np.where(asked & right[-1], len(ordered) - stays_right, np.nan)
    return need, int((asked & ~right[-1]).sum())
