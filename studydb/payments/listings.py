"""The Prolific studies that recruit for this one. Each is called a listing here."""

from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, and_, delete, func, or_, select, update

from studydb.db import tables as t
from studydb.db.database import lock, upsert
from studydb.participants.record import Progress
from studydb.participants.submissions import (
    IN_PROGRESS,
    NOT_FOUND,
    PLACE_GIVEN_BACK,
    SubmissionStatus,
)
from studydb.study import Study

SYNC_WHILE_RECRUITING, SYNC_WHILE_IN_REVIEW = timedelta(minutes=2), timedelta(hours=1)
PLACE_NOT_SPENT = (*NOT_FOUND, *IN_PROGRESS, *PLACE_GIVEN_BACK)
# Whether a submission has used up one of Prolific's places for good, as a finisher's soon will.
SPENDS_PLACE: ColumnElement[bool] = or_(
    t.submissions.c.status.not_in(PLACE_NOT_SPENT),
    and_(
        t.submissions.c.status.is_(None) | t.submissions.c.status.in_(IN_PROGRESS),
        select(t.participants)
        .where(t.participants.c.id == t.submissions.c.participant)
        .where(t.participants.c.status == Progress.COMPLETED)
        .exists(),
    ),
)


class ListingStatus(StrEnum):
    """Prolific may send others too."""

    DRAFT = "UNPUBLISHED"
    SCHEDULED = "SCHEDULED"
    PUBLISHING = "PUBLISHING"
    ACTIVE = "ACTIVE"
    PAUSED = "PAUSED"
    AWAITING_REVIEW = "AWAITING REVIEW"
    COMPLETED = "COMPLETED"


RECRUITING = (ListingStatus.SCHEDULED, ListingStatus.PUBLISHING, ListingStatus.ACTIVE)


@dataclass(frozen=True)
class Terms:
    """What the API says of a listing."""

    study_id: str
    status: str
    places: int
    reward_cents: int


@dataclass(frozen=True)
class Listing:
    """A row of `listings`, where the columns are described."""

    study_id: str
    wave: int | None
    began_at: datetime
    status: str | None
    places: int | None
    reward_cents: int | None
    synced_at: datetime | None
    by_export: bool
    progress: int
    absent_spent: int

    @property
    def name(self) -> str:
        return f"wave {self.wave}" if self.wave else f"study {self.study_id}"

    @property
    def terms(self) -> Terms | None:
        """None where the last word on it was an export."""
        if self.by_export or self.status is None:
            return None
        return Terms(self.study_id, self.status, self.places or 0, self.reward_cents or 0)

    @property
    def is_draft(self) -> bool:
        """Not if its export has been read: then it was published on Prolific's own site."""
        return self.status == ListingStatus.DRAFT and not self.by_export

    @property
    def is_recruiting(self) -> bool:
        return self.status in RECRUITING


def listings(study: Study) -> list[Listing]:
    """Oldest first."""
    with study.read() as db:
        return find_listings(db)


def find_listings(db: Connection) -> list[Listing]:
    columns = (t.listings.c[field.name] for field in fields(Listing))
    rows = db.execute(select(*columns).order_by(t.listings.c.began_at, t.listings.c.wave))
    return [Listing(**row._asdict()) for row in rows]


def last_synced(study: Study) -> datetime | None:
    return max((one.synced_at for one in listings(study) if one.synced_at), default=None)


def is_sync_due(study: Study) -> bool:
    """Often while anyone may be starting or submitting, and seldom while they await review."""
    synced_at = last_synced(study)
    waited = t.now() - synced_at if synced_at else SYNC_WHILE_IN_REVIEW
    if waited < SYNC_WHILE_RECRUITING:
        return False
    with study.read() as db:
        statuses = set(db.scalars(select(t.submissions.c.status).distinct()))
        if statuses & {None, *IN_PROGRESS} or any(one.is_recruiting for one in find_listings(db)):
            return True
    return SubmissionStatus.AWAITING_REVIEW in statuses and waited >= SYNC_WHILE_IN_REVIEW


def add(db: Connection, study_id: str, wave: int | None = None) -> None:
    """One that is known already stays as it is."""
    first_arrival = select(func.min(t.participants.c.started_at)).join(t.submissions)
    began_at = db.scalar(first_arrival.where(t.submissions.c.study_id == study_id)) or t.now()
    row = upsert(db, t.listings).values(study_id=study_id, wave=wave, began_at=began_at)
    db.execute(row.on_conflict_do_nothing())


def remember(db: Connection, terms: Terms, wave: int | None = None) -> None:
    lock(db, "pay")
    add(db, terms.study_id, wave)
    this = t.listings.c.study_id == terms.study_id
    if db.scalar(select(t.listings.c.status).where(this)) in (None, ListingStatus.DRAFT):
        # Until now the reward was a guess, from study.toml or from a draft that could still change.
        came = update(t.submissions).filter_by(study_id=terms.study_id)
        db.execute(came.values(offered_cents=terms.reward_cents))
    db.execute(update(t.listings).where(this).values(vars(terms)))


def forget_draft(db: Connection, study_id: str) -> None:
    db.execute(delete(t.listings).filter_by(study_id=study_id))


def forget_participant(db: Connection, participant: int) -> None:
    """Delete their submissions. The places that these used up on Prolific stay spent."""
    lock(db, "pay")
    own = select(t.submissions.c.person_hash).filter_by(participant=participant)
    theirs = t.submissions.c.person_hash == db.scalar(own)
    for study_id in db.scalars(select(t.submissions.c.study_id).where(theirs, SPENDS_PLACE)).all():
        listing = update(t.listings).filter_by(study_id=study_id)
        db.execute(listing.values(absent_spent=t.listings.c.absent_spent + 1))
    db.execute(delete(t.submissions).where(theirs))
