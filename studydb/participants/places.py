"""How full each block is."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, and_, func, select

from studydb.db.tables import blocks, now, participants
from studydb.participants import state
from studydb.participants.record import PLACELESS, Kind, Progress
from studydb.study import Study

_HAS_PLACE = participants.c.kind.not_in(PLACELESS)
_FINISHED = participants.c.status == Progress.COMPLETED
_USABLE = _FINISHED & participants.c.verdict.is_(None)
_EXCLUDED = _FINISHED & participants.c.verdict.is_not(None)


@dataclass(frozen=True)
class Places:
    block: int
    state: str
    usable: int
    under_way: int
    excluded: int
    open: int

    @property
    def taken(self) -> int:
        return self.usable + self.under_way


def places(study: Study) -> list[Places]:
    with state.reading(study) as db:
        return count_places(db, study)


def under_way(study: Study) -> ColumnElement[bool]:
    """Select who holds a place without having finished. Others who started may yet come back."""
    idle_since = now() - timedelta(minutes=study.settings.server.idle_minutes)
    return and_(
        participants.c.status == Progress.STARTED,
        participants.c.last_seen_at > idle_since,
        ~participants.c.released,
        ~participants.c.returned,
        ~participants.c.turned_away,
        participants.c.set_aside.is_(None),
    )


def count_places(db: Connection, study: Study) -> list[Places]:
    """Count each block's places, within a transaction whose verdicts are current."""
    groups = (func.count().filter(who) for who in (_USABLE, under_way(study), _EXCLUDED))
    by_block = select(participants.c.block, *groups).where(_HAS_PLACE).group_by("block")
    counts = {block: rest for block, *rest in db.execute(by_block)}
    found = []
    for block in db.execute(select(blocks).order_by(blocks.c.number)):
        usable, busy, excluded = counts.get(block.number, (0, 0, 0))
        left = max(0, study.settings.design.people_per_block - usable - busy)
        found.append(Places(block.number, block.state, usable, busy, excluded, left))
    return found


def layouts_taken(db: Connection, study: Study, block: int, kind: Kind) -> Counter[int]:
    """Count a block's taken places by option order. Pilots and previews are counted apart."""
    if kind in PLACELESS:
        who = participants.c.kind == kind
    else:
        who = _HAS_PLACE & (_USABLE | under_way(study))
    counts = select(participants.c.layout, func.count()).where(who, participants.c.block == block)
    return Counter(dict(db.execute(counts.group_by("layout")).all()))
