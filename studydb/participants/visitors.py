"""Participants who came by a link: their recruiter's ids, and who among them finished.

Such ids can be guessed, so an id only keeps a returner out. The way back into a task is a random
token that the participant's browser keeps.
"""

import csv
import io
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, insert, select

from studydb.db.tables import participants, visitors
from studydb.participants.record import Progress
from studydb.study import Study


@dataclass(frozen=True)
class Visitor:
    browser_token: str
    recruiter_id: str | None


@dataclass(frozen=True)
class Finisher:
    recruiter_id: str | None  # none if their link had no id, or once ids are dropped
    label: str
    finished_at: datetime


def id_hash(study: Study, recruiter_id: str) -> str:
    return study.keyed_hash(f"visitor:{recruiter_id.casefold()}")


def record(db: Connection, study: Study, visitor: Visitor, participant: int) -> None:
    row = insert(visitors).values(
        participant=participant,
        browser_hash=_browser_hash(study, visitor),
        recruiter_id=visitor.recruiter_id,
        id_hash=visitor.recruiter_id and id_hash(study, visitor.recruiter_id),
    )
    db.execute(row)


def with_browser(study: Study, visitor: Visitor) -> ColumnElement[bool]:
    """Selects the participant who started in this browser, with this id."""
    theirs = select(visitors.c.participant).filter_by(browser_hash=_browser_hash(study, visitor))
    return participants.c.id.in_(theirs)


def with_id(study: Study, recruiter_id: str) -> ColumnElement[bool]:
    """Selects the participant who came with this id, even after ids are dropped."""
    theirs = select(visitors.c.participant).filter_by(id_hash=id_hash(study, recruiter_id))
    return participants.c.id.in_(theirs)


def came_by_link(db: Connection, participant: int) -> bool:
    return db.execute(select(visitors).filter_by(participant=participant)).first() is not None


def id_of(db: Connection, participant: int) -> str | None:
    return db.scalars(select(visitors.c.recruiter_id).filter_by(participant=participant)).first()


def finishers(study: Study) -> list[Finisher]:
    """Lists who finished, earliest first. Pilots and the excluded have earned their credit too."""
    query = (
        select(visitors.c.recruiter_id, participants.c.label, participants.c.finished_at)
        .join(participants)
        .where(participants.c.status == Progress.COMPLETED)
        .order_by(participants.c.finished_at)
    )
    with study.read() as db:
        return [Finisher(*row) for row in db.execute(query)]


def finishers_csv(study: Study) -> str:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(["id", "label", "finished_at"])
    for one in finishers(study):
        table.writerow([one.recruiter_id, one.label, one.finished_at.isoformat("T", "seconds")])
    return text.getvalue()


def _browser_hash(study: Study, visitor: Visitor) -> str:
    known_as = (visitor.recruiter_id or "").casefold()
    return study.keyed_hash(f"browser:{visitor.browser_token}:{known_as}")
