"""Alignment within groups of items, and across them. A group may be a whole study."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from thinkcost.analysis.conditions import Key, Measured
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.methods import METHODS, PAPER, ROBUST, Method
from thinkcost.analysis.stats import ALPHA, Undefined
from thinkcost.analysis.stats.correlation import holm, weighted_correlation
from thinkcost.analysis.stats.differences import Heterogeneity, heterogeneity
from thinkcost.analysis.stats.estimates import mean, median
from thinkcost.analysis.tables.alignment import AlignmentRow, alignment, ceiling
from thinkcost.analysis.tables.table import Table, label
from thinkcost.analysis.verdicts import Judge, Loss, Verdict


class GroupRow(NamedTuple):
    group: str
    alignment: AlignmentRow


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
    ceiling: float
    held_constant: str


class DifferenceRow(NamedTuple):
    key: Key
    method: str
    n_groups: int
    highest: str
    lowest: str
    test: Heterogeneity
    p_holm: float
    differs: bool
    withheld: bool


class AcrossRow(NamedTuple):
    key: Key
    method: str
    n_groups: int
    n_items: int
    r_means: float
    r_weighted: float


def group_tables(data: Dataset, judge: Judge | None) -> dict[str, Table[Any]]:
    """`judge` is that of the whole, where the groups are parts of one study."""
    within, summary, losses = Table(GroupRow), Table(SummaryRow), Table(LossRow)
    losses.rows += [LossRow(group="", loss=loss) for loss in (judge.losses if judge else [])]
    if data.by and (lacking := len(data.items) - sum(len(g.items) for g in data.groups.values())):
        within.omit(f"they have no value in `{data.by}`", f"{lacking:,} of the items")
    for name, group in data.groups.items():
        ceilings, own = ceiling(group).rows, Judge(group)
        aligned = alignment(group, own, ceilings)
        within.rows += [GroupRow(group=name, alignment=row) for row in aligned.rows]
        for subject, method, reason in aligned.omitted:
            within.omit(reason, f"{subject} in {name}" if subject else name, method)
        losses.rows += [LossRow(group=name, loss=loss) for loss in own.losses]
        limits = {row.method: row.ceiling.reliability for row in ceilings}
        row = SummaryRow(
            group=name,
            n_items=len(group.items),
            n_people=group.n_people,
            n_trials=len(group.kept),
            accuracy=mean(group.correct).value,
            median_rt_s=median(group.rts.value),
            ceiling=limits.get(ROBUST.name, np.nan),
            held_constant=", ".join(group.held_constant(ROBUST)),
        )
        summary.add(row)
    conditions = _conditions_by_group(data.groups)
    return {
        "groups": within,
        "group_differences": _differences(data, conditions, within),
        "across_groups": _across(data, conditions),
        "group_summary": summary,
        "losses": losses,
    }


def _conditions_by_group(groups: Mapping[str, Dataset]) -> dict[Key, dict[str, Measured]]:
    conditions: dict[Key, dict[str, Measured]] = defaultdict(dict)
    for name, group in groups.items():
        for condition in group.measured:
            conditions[condition.key][name] = condition
    return {
        key: own
        for key, own in conditions.items()
        # Ensembles of different models share only their name.
        if len({tuple(member.key for member in condition.members) for condition in own.values()})
        == 1
        # One study's own experiment was never meant to be compared.
        and (
            len(own) > 1
            or any(condition in groups[name].headline for name, condition in own.items())
        )
    }


def _differences(
    data: Dataset, conditions: Mapping[Key, Mapping[str, Measured]], within: Table[GroupRow]
) -> Table[DifferenceRow]:
    table = Table(DifferenceRow)
    aligned: dict[tuple[Key, str], dict[str, AlignmentRow]] = defaultdict(dict)
    for group, row in within.rows:
        aligned[row.key, row.method][group] = row
    families = {
        condition.key: "headline" if condition in data.headline else "other"
        for condition in data.conditions
    }
    for method in METHODS:
        tests = {}
        for key in conditions:
            with table.attempt(label(*key), method.name):
                if len(own := aligned[key, method.name]) < 2:
                    raise Undefined(f"it needs two groups with an alignment, and has {len(own)}")
                tests[key] = heterogeneity([row.correlation for row in own.values()])
        p_holm = {key: test.p for key, test in tests.items()}
        for family in ("headline", "other"):
            keys = [key for key in tests if families.get(key) == family]
            p_holm.update(zip(keys, holm([p_holm[key] for key in keys]).tolist(), strict=True))
        for key, test in tests.items():
            own = aligned[key, method.name]
            ranked = [name for _, name in sorted((row.correlation.r, n) for n, row in own.items())]
            withheld = any(row.verdict == Verdict.WITHHELD for row in own.values())
            found = DifferenceRow(
                key=key,
                method=method.name,
                n_groups=len(own),
                highest=ranked[-1],
                lowest=ranked[0],
                test=test,
                p_holm=p_holm[key],
                differs=p_holm[key] < ALPHA and not withheld,
                withheld=withheld,
            )
            table.add(found)
    return table


def _across(data: Dataset, conditions: Mapping[Key, Mapping[str, Measured]]) -> Table[AcrossRow]:
    table = Table(AcrossRow)
    for method in METHODS:
        for key, own in conditions.items():
            with table.attempt(label(*key), method.name):
                table.add(_across_one(key, method, {data.groups[n]: a for n, a in own.items()}))
    return table


def _across_one(key: Key, method: Method, conditions: Mapping[Dataset, Measured]) -> AcrossRow:
    pairs = [
        np.array([group.ln_rts[method], condition.ln_tokens])
        for group, condition in conditions.items()
    ]
    pairs = [pair[:, both] for pair in pairs if (both := np.isfinite(pair).all(axis=0)).any()]
    if len(pairs) < 2:
        raise Undefined(f"it needs two groups with both measures, and has {len(pairs)}")
    sizes = np.array([pair.shape[1] for pair in pairs])
    (human, model), means = np.hstack(pairs), np.array([pair.mean(axis=1) for pair in pairs])
    return AcrossRow(
        key=key,
        method=method.name,
        n_groups=len(pairs),
        n_items=int(sizes.sum()),
        # Two points always lie on a line.
        r_means=weighted_correlation(means[:, 0], means[:, 1]) if len(pairs) > 2 else np.nan,
        r_weighted=weighted_correlation(human, model, np.repeat(1 / sizes, sizes)),
    )


def group_costs(data: Dataset) -> pd.DataFrame:
    """The points that alignment across groups is made from."""
    names = "group model condition item_id model_cost human_cost_paper human_cost_robust"
    parts = [
        pd.DataFrame(
            {
                "group": name,
                **condition.key._asdict(),
                "item_id": group.items["item_id"],
                "model_cost": condition.ln_tokens,
                "human_cost_paper": group.ln_rts[PAPER],
                "human_cost_robust": group.ln_rts[ROBUST],
            }
        )
        for name, group in data.groups.items()
        for condition in group.measured
    ]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=names.split())
