"""Which model aligns more, and which of a model's conditions?"""

from collections import defaultdict
from itertools import combinations
from typing import NamedTuple

from thinkcost.analysis.conditions import ModelCondition, find_control
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.methods import METHODS, Method
from thinkcost.analysis.stats.correlation import holm
from thinkcost.analysis.stats.differences import Difference, fisher_z, williams
from thinkcost.analysis.tables.alignment import aligned
from thinkcost.analysis.tables.effort import low_against_high
from thinkcost.analysis.tables.table import ResultTable, label
from thinkcost.analysis.verdicts import Judge, Verdict


class ComparisonRow(NamedTuple):
    model_a: str
    condition_a: str
    model_b: str
    condition_b: str
    method: str
    result: Difference
    p_holm: float
    kind: str  # "models", "low_high", or the `ConditionKind` of b
    verdict: Verdict


def comparisons(data: Dataset, judge: Judge) -> ResultTable[ComparisonRow]:
    """Compare pairs of alignments. Each kind of pair is a family for Holm's adjustment."""
    table = ResultTable(ComparisonRow)
    families: dict[str, list[tuple[ModelCondition, ModelCondition]]] = defaultdict(list)
    families["models"] = list(combinations(data.main, 2))
    for condition in data.conditions:
        if control := find_control(condition, data.conditions):
            families[condition.kind].append((control, condition))
    families["low_high"] = low_against_high(data)
    paired = {one for family in families.values() for pair in family for one in pair}
    for method in METHODS:
        conditions = set(aligned(data, method, table, [a for a in data.conditions if a in paired]))
        for kind, family in families.items():
            found = []
            for a, b in filter(conditions.issuperset, family):
                with table.attempt(f"{label(*a.key)} against {label(*b.key)}", method.name):
                    found.append((a, b, _compare(data, a, b, method)))
            adjusted = holm([result.p for _, _, result in found])
            for (a, b, result), p_holm in zip(found, adjusted, strict=True):
                row = ComparisonRow(
                    model_a=a.model,
                    condition_a=a.name,
                    model_b=b.model,
                    condition_b=b.name,
                    method=method.name,
                    result=result,
                    p_holm=p_holm,
                    kind=kind,
                    verdict=judge.verdict(result.difference, p_holm, a, b),
                )
                table.add(row)
    return table


def _compare(data: Dataset, a: ModelCondition, b: ModelCondition, method: Method) -> Difference:
    if not method.robust and a.model != b.model:
        return fisher_z(data.align(a, method), data.align(b, method))
    controls = data.controls(method, (a.length + b.length) / 2)
    return williams(data.ln_rt(method), a.ln_tokens, b.ln_tokens, controls)
