"""Alignment within groups, and whether it differs between them. A group may be a whole study."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from thinkcost.analysis.conditions import ConditionKey, Measured, family
from thinkcost.analysis.dataset import Dataset, home_blocks
from thinkcost.analysis.methods import METHODS, ROBUST
from thinkcost.analysis.stats import ALPHA, Floats, Undefined
from thinkcost.analysis.stats.correlation import holm_within
from thinkcost.analysis.stats.differences import Heterogeneity, heterogeneity
from thinkcost.analysis.stats.estimates import Estimate, mean, median
from thinkcost.analysis.stats.permutation import Units, permutation_test, shuffled_correlations
from thinkcost.analysis.tables.across import across_groups
from thinkcost.analysis.tables.alignment import AlignmentRow, CeilingRow, alignment, ceiling
from thinkcost.analysis.tables.descriptives import ModelRow, models
from thinkcost.analysis.tables.table import ResultTable, label
from thinkcost.analysis.verdicts import Judge, Loss, Verdict


class GroupRow(NamedTuple):
    group: str
    alignment: AlignmentRow


class GroupModelRow(NamedTuple):
    group: str
    model: ModelRow


class LossRow(NamedTuple):
    group: str  # empty for the whole study
    loss: Loss


class SummaryRow(NamedTuple):
    group: str
    n_items: int
    n_people: int
    n_trials: int
    accuracy: float
    median_rt_s: float
    ceiling: float  # as a reliability
    held_constant: str
    ceiling_r: Estimate
    simulated: bool


class DifferenceRow(NamedTuple):
    key: ConditionKey
    method: str
    n_groups: int
    highest: str
    lowest: str
    test: Heterogeneity
    p_holm: float
    differs: bool
    withheld: bool


def group_tables(data: Dataset, judge: Judge | None) -> dict[str, ResultTable[Any]]:
    """Compute the tables of groups. `judge` is the whole's, if they are parts of one study."""
    within, summary = ResultTable(GroupRow), ResultTable(SummaryRow)
    losses, of_models = ResultTable(LossRow), ResultTable(GroupModelRow)
    if judge:
        losses.rows += [LossRow("", one) for one in judge.losses]
    if data.groups and (lacking := _ungrouped(data)):
        unit = "items" if data.grouped == "items" else "trials"
        within.omit(f"they have no value in `{data.by}`", f"{lacking:,} of the {unit}")
    for name, group in data.groups.items():
        ceilings, own = ceiling(group).rows, Judge(group)
        aligned = alignment(group, own, ceilings)
        within.rows += [GroupRow(name, row) for row in aligned.rows]
        for subject, method, reason in aligned.omitted:
            within.omit(reason, f"{subject} in {name}" if subject else name, method)
        losses.rows += [LossRow(name, one) for one in own.losses]
        summary.add(_summary(name, group, ceilings))
        if data.combined:
            of_models.rows += [GroupModelRow(name, row) for row in models(group).rows]
    within.rows = _adjusted_over_groups(within.rows)
    conditions = _conditions_by_group(data.groups)
    withheld = {row.key for _, row in within.rows if row.verdict == Verdict.WITHHELD}
    return {
        "groups": within,
        "group_differences": _differences(data, conditions, within),
        "across_groups": across_groups(data, conditions, withheld),
        "group_summary": summary,
        "group_models": of_models,
        "losses": losses,
    }


def _ungrouped(data: Dataset) -> int:
    """Count the items, or else the kept trials, that are in no group."""
    if data.groups_share_items:
        return len(data.kept) - sum(len(group.kept) for group in data.groups.values())
    return len(data.items) - sum(len(group.items) for group in data.groups.values())


def _summary(name: str, group: Dataset, ceilings: list[CeilingRow]) -> SummaryRow:
    robust = (row.ceiling[:3] for row in ceilings if row.method == ROBUST.name)
    reliability = np.array(next(robust, [np.nan]))
    return SummaryRow(
        group=name,
        n_items=len(group.items),
        n_people=group.n_people,
        n_trials=len(group.kept),
        accuracy=mean(group.correct).value,
        median_rt_s=median(group.rts.value),
        ceiling=reliability[0],
        held_constant=", ".join(group.held_constant(ROBUST)),
        ceiling_r=Estimate(len(group.items), *np.sqrt(reliability)),
        simulated=group.frames.simulated,
    )


def _adjusted_over_groups(rows: list[GroupRow]) -> list[GroupRow]:
    """Let Holm's families span the groups, as a sentence counts the findings in all of them."""
    families = [(row.method, family(row.key, row.headline)) for _, row in rows]
    adjusted = holm_within([row.correlation.p for _, row in rows], families)
    return [
        GroupRow(group, row._replace(p_holm=p, verdict=row.verdict.again(row.correlation.r, p)))
        for (group, row), p in zip(rows, adjusted, strict=True)
    ]


def _conditions_by_group(groups: Mapping[str, Dataset]) -> dict[ConditionKey, dict[str, Measured]]:
    conditions: dict[ConditionKey, dict[str, Measured]] = defaultdict(dict)
    for name, group in groups.items():
        for one in group.measured:
            conditions[one.key][name] = one
    return {
        key: own
        for key, own in conditions.items()
        # Ensembles of different models share only their name.
        if len({tuple(member.key for member in one.members) for one in own.values()}) == 1
        # One study's own experiment was never meant to be compared.
        and (len(own) > 1 or any(one in groups[name].headline for name, one in own.items()))
    }


def _differences(
    data: Dataset,
    conditions: Mapping[ConditionKey, Mapping[str, Measured]],
    within: ResultTable[GroupRow],
) -> ResultTable[DifferenceRow]:
    table = ResultTable(DifferenceRow)
    aligned: dict[tuple[ConditionKey, str], dict[str, AlignmentRow]] = defaultdict(dict)
    for group, row in within.rows:
        aligned[row.key, row.method][group] = row
    shuffled = _shuffled(data) if data.groups_share_items and within.rows else {}
    for method in [ROBUST] if data.groups_share_items else METHODS:
        tests, families = {}, []
        for key in conditions:
            with table.attempt(label(*key), method.name):
                own = aligned[key, method.name]
                tests[key] = _test(data, own, shuffled.get(key))
                families.append(family(key, any(row.headline for row in own.values())))
        adjusted = holm_within([test.p for test, _, _ in tests.values()], families)
        for (key, (test, highest, lowest)), p_holm in zip(tests.items(), adjusted, strict=True):
            own = aligned[key, method.name]
            withheld = any(row.verdict == Verdict.WITHHELD for row in own.values())
            found = DifferenceRow(
                key=key,
                method=method.name,
                n_groups=len(own),
                highest=highest,
                lowest=lowest,
                test=test,
                p_holm=p_holm,
                differs=p_holm < ALPHA and not withheld,
                withheld=withheld,
            )
            table.add(found)
    return table


def _test(
    data: Dataset, rows: Mapping[str, AlignmentRow], shuffled: Floats | None
) -> tuple[Heterogeneity, str, str]:
    """Test that one condition's alignments differ, and name the highest group and the lowest."""
    if len(rows) < 2:
        raise Undefined(f"it needs two groups with an alignment, and has {len(rows)}")
    names, r = list(rows), np.array([row.correlation.r for row in rows.values()])
    if shuffled is None:
        lowest, *_, highest = np.argsort(r, kind="stable")
        test = heterogeneity([row.correlation for row in rows.values()])
    else:
        is_aligned = [name in rows for name in data.groups]
        test, highest, lowest = permutation_test(shuffled[is_aligned], r)
    return test, names[highest], names[lowest]


def _shuffled(data: Dataset) -> dict[ConditionKey, Floats]:
    """Shuffle the labels among a block's participants, or among a participant's trials."""
    rts, members = data.rts, list(data.grouping.members.values())
    group = np.select(members, range(len(members)), -1)[data.kept["row"]]
    if data.grouped == "participants":
        firsts = np.unique(rts.person, return_index=True)[1]
        units = Units(rts.person, group[firsts], home_blocks(rts.person, data.blocks[rts.item]))
    else:
        # A trial without an id has no others of its participant, so it goes among its item's.
        stratum = np.where(data.identified, rts.person, -1 - rts.item)
        units = Units(np.arange(len(group)), group, stratum)
    ln_rts = rts._replace(value=data.speeds.adjusted(rts))
    measures = [(one.ln_tokens, data.controls(ROBUST, one.length)) for one in data.measured]
    r = shuffled_correlations(ln_rts, units, len(members), measures, data.rng("groups"))
    return {one.key: own for one, own in zip(data.measured, r, strict=True)}
