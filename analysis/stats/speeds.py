"""Participants' speeds, as `lmer(log(rt) ~ 0 + item + (1 | person))` predicts them.

A participant's own mean would not do: from someone who answered few items it takes those items'
effects too.
"""

from dataclasses import dataclass, replace

import numpy as np

from thinkcost.analysis.stats import ROUNDING, Floats, Ints, Mask, Responses
from thinkcost.analysis.stats.covariates import Projection
from thinkcost.analysis.stats.crossed import Crossed
from thinkcost.analysis.stats.estimates import centred, group_means
from thinkcost.analysis.stats.reml import NO_VARIANCE, best_precisions


@dataclass(frozen=True)
class Speeds:
    of_trial: Floats  # the speed of whoever gave it, in ln RT: the higher, the slower
    precision: float  # the residual variance over that of speeds
    variance: float  # residual
    df: float  # of that variance
    # The trials that were fitted, and each item's number among them or -1.
    person: Ints
    item: Ints
    place: Ints

    def adjusted(self, rts: Responses) -> Floats:
        """Give each trial's ln RT less its participant's speed."""
        return np.asarray(np.log(rts.value) - self.of_trial)

    def item_means(self, rts: Responses, only: Mask | None = None) -> Floats:
        """Give the items' fixed effects, or the same mean over the trials that `only` marks."""
        values = self.adjusted(rts) if only is None else np.where(only, self.adjusted(rts), np.nan)
        return group_means(rts.item, values, rts.n_items)

    def within(self, items: Mask, trials: Mask) -> "Speeds":
        """Narrow the fit to some of its items and their trials."""
        return replace(self, of_trial=self.of_trial[trials], place=self.place[items])

    def noise(self, space: Projection) -> float:
        """Give tr(MV), where V is the covariance of the items' ln RT and M removes covariates."""
        places = self.place[space.rows]
        marked = np.zeros(self.item.max() + 1, bool)
        marked[places] = True
        design = Crossed(self.person, self.item, marked=marked)
        factor = design.factor(self.precision, 0)
        # The trace of an inverse is the slope of the log determinant along the diagonal.
        nudge = 1e-6 * min(self.precision, 1)
        up, down = (design.factor(self.precision, way * nudge * marked) for way in (1, -1))
        whole = (up.log_determinant - down.log_determinant) / (2 * nudge)
        basis = np.zeros((len(marked), space.k + 1))
        basis[places] = space.with_blocks()
        removed = np.vdot(basis, design.solve(factor, design.on_items(basis))[1])
        return float(self.variance * (whole - removed))


def fit_speeds(rts: Responses) -> Speeds:
    """Fit the speeds. All are 0 where nobody has two trials, or nothing varies within an item."""
    answered = np.bincount(rts.item, minlength=rts.n_items) > 0
    place = np.where(answered, np.cumsum(answered) - 1, -1)
    person, item = rts.person, place[rts.item]
    # Item effects are fixed, so taking their means out changes nothing but rounding error.
    y = centred(item, np.log(rts.value))
    squares, df, repeats = float(y @ y), len(y) - int(answered.sum()), np.bincount(person)
    none = Speeds(
        of_trial=np.zeros(len(y)),
        precision=1 / NO_VARIANCE,
        variance=squares / max(df, 1),
        df=df,
        person=person,
        item=item,
        place=place,
    )
    if repeats.max(initial=0) < 2 or squares < ROUNDING:
        return none
    design = Crossed(person, item)
    sums = design.sums(y[:, None])

    def deviance(precisions: Floats) -> float:
        factor = design.factor(precisions[0], 0)
        left = squares - design.explained(factor, sums).item()
        volume = factor.log_determinant - design.n_people * np.log(precisions[0])
        return float(volume + df * np.log(left))

    precision = best_precisions(deviance, [0.5], design.n_people).item()
    factor = design.factor(precision, 0)
    return replace(
        none,
        of_trial=design.solve(factor, sums)[0][person, 0],
        precision=precision,
        variance=(squares - design.explained(factor, sums).item()) / df,
        df=max(df - float(np.sum(repeats / (repeats + precision))), 1),
    )
