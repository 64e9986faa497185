"""Where the study stands. It never shows how tokens and RTs correlate: peeking biases stopping."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from flask import Blueprint, current_app, render_template
from sqlalchemy import func, select

from studydb.db import meta
from studydb.db.tables import actions, now, participants
from studydb.design.freeze import frozen_design
from studydb.models import samples
from studydb.participants import roster
from studydb.participants.places import places
from studydb.payments import rates
from studydb.payments.recruiting import places_needed
from studydb.study import Study
from thinkcost.webexp.current import current_study

BINS = 36
TICKS_S = (0.01, 0.1, 0.3, 1, 2, 5, 10, 20, 60, 120, 600)
STALLED_SHOWN = 5

blueprint = Blueprint("overview", __name__)


@dataclass(frozen=True)
class Responses:
    """The kept trials so far. The histogram's scale is logarithmic."""

    trials: int
    median_s: float
    counts: Sequence[int]
    edges_s: Sequence[float]
    reliability: float | None

    @property
    def ticks(self) -> list[tuple[float, float]]:
        """Round numbers of seconds, each with how far along the scale it is."""
        low, high = self.edges_s[0], self.edges_s[-1]
        return [(s, math.log(s / low, high / low)) for s in TICKS_S if low <= s <= high]


def cached_responses(
    study: Study, reliability: Callable[[Any], float | None] | None
) -> Callable[[object], Responses | None]:
    """This reads every trial, so it is done again only for a new stamp."""

    @lru_cache(maxsize=1)
    def responses(_stamp: object) -> Responses | None:
        import numpy as np  # a worker that only serves participants never loads these

        from studydb.frames import load_trials

        trials = load_trials(study)
        seconds = trials.loc[(trials["excluded"] == "") & (trials["rt_ms"] > 0), "rt_ms"] / 1000
        if seconds.empty:
            return None
        edges = np.geomspace(seconds.min() / 1.2, seconds.max() * 1.2, BINS + 1)
        return Responses(
            len(seconds),
            float(seconds.median()),
            np.histogram(seconds, edges)[0].tolist(),
            edges.tolist(),
            reliability(trials) if reliability else None,
        )

    return responses


@blueprint.get("")
@blueprint.get("/")
def page() -> str:
    study = current_study()
    blocks, groups = places(study), roster.groups(study)
    with study.read() as db:
        counts = {name: roster.count(db, who) for name, who in groups.items()}
        stalled = roster.roll(db, study, groups["stalled"], STALLED_SHOWN)
        previews = db.scalar(select(func.count()).where(participants.c.kind == "preview"))
        last_action = db.scalar(select(func.max(actions.c.id)))
        simulated = meta.is_simulated(db)
    stamp = tuple(block.usable for block in blocks), last_action, study.settings.exclusions
    return render_template(
        "admin/overview.html",
        blocks=blocks,
        counts=counts,
        stalled=stalled,
        previews=previews,
        simulated=simulated,
        frozen=frozen_design(study) is not None,
        responses=current_app.extensions["responses"](stamp),
        rate=rates.hourly(study),
        need=places_needed(study),
        panel=samples.progress(study),
        money=rates.money,
        at=now(),
    )
