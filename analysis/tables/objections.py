"""Does alignment hold over single trials, and beyond the form of the items' text?"""

from typing import NamedTuple

import numpy as np

from thinkcost.analysis.arms import Key, Thinker
from thinkcost.analysis.attributes import surface_features
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.losses import Judge, Verdict
from thinkcost.analysis.methods import METHODS, ROBUST
from thinkcost.analysis.stats import Undefined
from thinkcost.analysis.stats.correlation import (
    Correlation,
    Explained,
    explained,
    partial_correlation,
)
from thinkcost.analysis.stats.mixed import Mixed, MixedModels
from thinkcost.analysis.tables.alignment import adjusted, aligned
from thinkcost.analysis.tables.table import Table, label


class MixedRow(NamedTuple):
    arm: Key
    fit: Mixed
    n_people: int
    p_holm: float
    verdict: Verdict


class SurfaceFitRow(NamedTuple):
    method: str
    fit: Explained


class SurfaceRow(NamedTuple):
    arm: Key
    method: str
    correlation: Correlation
    p_holm: float
    verdict: Verdict
    r_before: float


def mixed(data: Dataset, judge: Judge) -> Table[MixedRow]:
    table = Table(MixedRow)
    fits: dict[Thinker, Mixed] = {}
    with table.attempt():
        data.require_people()
        if data.means_only:
            raise Undefined("it needs single trials, and the data are means of items")
        models = MixedModels(data.rts, data.speeds)
        for arm in data.arms:
            with table.attempt(label(*arm.key)):
                data.align(arm, ROBUST)
                fits[arm] = models.fit(arm.cost, data.controls(ROBUST, arm.length))
    p_holm = adjusted(data, {arm: fit.p for arm, fit in fits.items()})
    for one, fit in fits.items():
        used = (np.isfinite(one.cost + one.length) & ~data.lacks_covariate)[data.rts.item]
        row = MixedRow(
            arm=one.key,
            fit=fit,
            n_people=len(np.unique(data.rts.person[used & data.identified])),
            p_holm=p_holm[one],
            verdict=judge.verdict(fit.slope, p_holm[one], one),
        )
        table.add(row)
    return table


def surface(data: Dataset, judge: Judge) -> tuple[Table[SurfaceFitRow], Table[SurfaceRow]]:
    """What the text's form explains of participants' costs, and the alignment that it leaves."""
    fits, table = Table(SurfaceFitRow), Table(SurfaceRow)
    arms = [arm for arm in data.thinkers if arm in data.headline or arm is data.ensemble]
    with table.attempt():
        data.require_people()
        features = surface_features(data.items)
        for method in METHODS:
            human, found = data.human_cost(method), {}
            with fits.attempt(method=method.name):
                fit = explained(human, features, data.by_block(method))
                fits.add(SurfaceFitRow(method=method.name, fit=fit))
            before = aligned(data, method, table, arms)
            for arm in before:
                with table.attempt(label(*arm.key), method.name):
                    controls = data.controls(method, arm.length).plus(*features)
                    found[arm] = partial_correlation(human, arm.cost, controls)
            p_holm = adjusted(data, {arm: result.p for arm, result in found.items()})
            for arm, result in found.items():
                row = SurfaceRow(
                    arm=arm.key,
                    method=method.name,
                    correlation=result,
                    p_holm=p_holm[arm],
                    verdict=judge.verdict(result.r, p_holm[arm], arm),
                    r_before=before[arm].r,
                )
                table.add(row)
    return fits, table
