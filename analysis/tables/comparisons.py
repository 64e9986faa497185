"""Which model aligns more, and which of a model's conditions?"""

from collections import defaultdict
from itertools import combinations
from typing import NamedTuple

from thinkcost.analysis.arms import Arm, find_control
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.losses import Judge, Verdict
from thinkcost.analysis.methods import METHODS, Method
from thinkcost.analysis.stats.correlation import holm
from thinkcost.analysis.stats.differences import Difference, fisher_z, williams
from thinkcost.analysis.tables.alignment import aligned
from thinkcost.analysis.tables.effort import low_against_high
from thinkcost.analysis.tables.table import Table, label


class ComparisonRow(NamedTuple):
    model_a: str
    condition_a: str
    model_b: str
    condition_b: str
    method: str
    result: Difference
    p_holm: float
    kind: str  # "models", "low_high", or the `Kind` of b
    verdict: Verdict


def comparisons(data: Dataset, judge: Judge) -> Table[ComparisonRow]:
    """Each kind answers one question, and is a family for Holm's adjustment."""
    table = Table(ComparisonRow)
    families: dict[str, list[tuple[Arm, Arm]]] = defaultdict(list)
    families["models"] = list(combinations(data.greedy, 2))
    for arm in data.arms:
        if control := find_control(arm, data.arms):
            families[arm.kind].append((control, arm))
    families["low_high"] = low_against_high(data)
    paired = {arm for family in families.values() for pair in family for arm in pair}
    for method in METHODS:
        arms = set(aligned(data, method, table, [arm for arm in data.arms if arm in paired]))
        for kind, family in families.items():
            found = []
            for a, b in filter(arms.issuperset, family):
                with table.attempt(f"{label(*a.key)} against {label(*b.key)}", method.name):
                    found.append((a, b, _compare(data, a, b, method)))
            adjusted = holm([result.p for _, _, result in found])
            for (a, b, result), p_holm in zip(found, adjusted, strict=True):
                row = ComparisonRow(
                    model_a=a.model,
                    condition_a=a.condition,
                    model_b=b.model,
                    condition_b=b.condition,
                    method=method.name,
                    result=result,
                    p_holm=p_holm,
                    kind=kind,
                    verdict=judge.verdict(result.difference, p_holm, a, b),
                )
                table.add(row)
    return table


def _compare(data: Dataset, a: Arm, b: Arm, method: Method) -> Difference:
    if not method.robust and a.model != b.model:
        return fisher_z(data.align(a, method), data.align(b, method))
    controls = data.controls(method, (a.length + b.length) / 2)
    return williams(data.human_cost(method), a.cost, b.cost, controls)
