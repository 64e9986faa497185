"""How full each block is. The cost doesn't grow with the number of people who have finished."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, and_, bindparam, func, select

from studydb.db.tables import blocks, now, participants
from studydb.db.tables.people import tallies
from studydb.participants import state
from studydb.participants.record import PLACELESS, Kind
from studydb.study import Study


def _holds_place(idle_since: object) -> ColumnElement[bool]:
    return and_(
        participants.c.status == "started",
        participants.c.last_seen_at > idle_since,
        ~participants.c.released,
        ~participants.c.returned,
        ~participants.c.turned_away,
        participants.c.set_aside.is_(None),
    )


# Built once, since every arrival runs them, and building one costs more than running it.
_COUNT = select(func.count()).select_from(participants)
_HOLDERS = _COUNT.where(_holds_place(bindparam("since")), participants.c.kind.not_in(PLACELESS))
_HOLDERS_BY_BLOCK = _HOLDERS.add_columns(participants.c.block).group_by("block")
_HOLDERS_BY_LAYOUT, _KIND_BY_LAYOUT = (
    who.add_columns(participants.c.layout).filter_by(block=bindparam("block")).group_by("layout")
    for who in (_HOLDERS, _COUNT.filter_by(kind=bindparam("kind")))
)
_TALLIES = select(*tallies.c["block", "usable", "excluded"])
_BY_LAYOUT = _HOLDERS_BY_LAYOUT.union_all(  # those under way, and the usable finishers
    select(*tallies.c["usable", "layout"]).filter_by(block=bindparam("block"))
)
_BLOCKS = select(*blocks.c["number", "state"]).order_by(blocks.c.number)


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
    return _holds_place(_idle_since(study))


def count_places(db: Connection, study: Study) -> list[Places]:
    """`places`, within a transaction whose verdicts are current."""
    counts: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for block, usable, excluded in db.execute(_TALLIES):
        counts[block].update(usable=usable, excluded=excluded)
    for people, block in db.execute(_HOLDERS_BY_BLOCK, {"since": _idle_since(study)}):
        counts[block].update(under_way=people)

    found = []
    for number, block_state in db.execute(_BLOCKS):
        n = counts[number]
        left = max(0, study.settings.design.people_per_block - n["usable"] - n["under_way"])
        found.append(Places(number, block_state, n["usable"], n["under_way"], n["excluded"], left))
    return found


def layouts_taken(db: Connection, study: Study, block: int, kind: Kind) -> Counter[int]:
    """How many of a block's places have each layout. Pilots and previews are counted apart."""
    which = {"block": block, "kind": kind, "since": _idle_since(study)}
    taken: Counter[int] = Counter()
    for people, layout in db.execute(_KIND_BY_LAYOUT if kind in PLACELESS else _BY_LAYOUT, which):
        taken[layout] += people
    return taken


def _idle_since(study: Study) -> datetime:
    return now() - timedelta(minutes=study.settings.server.idle_minutes)
