"""How full each block is. The cost doesn't grow with the number of people who have finished."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, and_, bindparam, func, select

from studydb.db.tables import blocks, now, participants
from studydb.db.tables.people import tallies
from studydb.participants import state
from studydb.participants.record import PLACELESS, Kind
from studydb.study import Study

_HOLDERS = (
    select(participants.c.block, func.count())
    .where(participants.c.kind.not_in(PLACELESS))
    .group_by(participants.c.block)
)
_LAYOUTS = select(participants.c.layout).filter_by(block=bindparam("block"))
_LAYOUTS_OF_KIND = _LAYOUTS.filter_by(kind=bindparam("kind"))
_LAYOUTS_OF_HOLDERS = _LAYOUTS.where(participants.c.kind.not_in(PLACELESS))
_TALLIES_OF_BLOCK = select(tallies).filter_by(block=bindparam("block"))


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
    """Who holds a place without having finished. Anyone else who started may yet come back."""
    recently = now() - timedelta(minutes=study.settings.server.idle_minutes)
    return and_(
        participants.c.status == "started",
        participants.c.last_seen_at > recently,
        ~participants.c.released,
        ~participants.c.returned,
        ~participants.c.turned_away,
        participants.c.set_aside.is_(None),
    )


def count_places(db: Connection, study: Study) -> list[Places]:
    """`places`, within a transaction whose verdicts are current."""
    counts: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for block, _layout, usable, excluded in db.execute(select(tallies)):
        counts[block].update(usable=usable, excluded=excluded)
    for block, people in db.execute(_HOLDERS.where(under_way(study))):
        counts[block].update(under_way=people)

    found = []
    for number, block_state in db.execute(
        select(*blocks.c["number", "state"]).order_by(blocks.c.number)
    ):
        n = counts[number]
        left = max(0, study.settings.design.people_per_block - n["usable"] - n["under_way"])
        found.append(Places(number, block_state, n["usable"], n["under_way"], n["excluded"], left))
    return found


def layouts_taken(db: Connection, study: Study, block: int, kind: Kind) -> Counter[int]:
    """How many of a block's places have each layout. Pilots and previews are counted apart."""
    which = {"block": block, "kind": kind}
    if kind in PLACELESS:
        return Counter(db.scalars(_LAYOUTS_OF_KIND, which))
    taken = Counter({row.layout: row.usable for row in db.execute(_TALLIES_OF_BLOCK, which)})
    return taken + Counter(db.scalars(_LAYOUTS_OF_HOLDERS.where(under_way(study)), which))
