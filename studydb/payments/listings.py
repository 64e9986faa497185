"""The Prolific studies that recruit for this study.

The code calls each a listing, since `study` is taken. Messages say "Prolific study".
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import TypedDict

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
from studydb.payments.accounts import ListState
from studydb.study import Study

SYNC_WHILE_RECRUITING, SYNC_WHILE_IN_REVIEW = timedelta(minutes=2), timedelta(hours=1)
PLACE_NOT_SPENT = (*NOT_FOUND, *IN_PROGRESS, *PLACE_GIVEN_BACK)
# Whether a submission has used up one of Prolific's places for good. That of a finisher who has
# not yet submitted counts too, since it soon will have.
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
    """The statuses of a Prolific study that matter here. Prolific may send others too."""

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


class Drafted(TypedDict):
    """What a draft was last made from."""

    made_from: str  # the fingerprint of the settings and the places
    chosen_places: int | None  # none where the places follow the blocks
    chosen_for: str  # what the study was to recruit for, when those were chosen
    countries: list[str]
    first_languages: list[str]


@dataclass(frozen=True)
class Listing:
    """A row of `listings`, where the columns are described."""

    study_id: str
    wave: int | None  # the 2 of "Prolific study 2"; None if it was made on Prolific's site
    began_at: datetime
    currency: str
    drafted: Drafted | None
    status: str | None
    places: int | None
    reward_cents: int | None
    synced_at: datetime | None
    by_export: bool
    progress: int
    absent_spent: int
    absent_awaiting: int
    absent_submitted_at: datetime | None

    @property
    def name(self) -> str:
        if self.wave:
            return f"Prolific study {self.wave}"
        return f"Prolific study …{self.study_id[-4:]} of {self.began_at.day} {self.began_at:%B}"

    @property
    def terms(self) -> Terms | None:
        """What the API last said of it, or None if it was last synced from an export."""
        if self.by_export or self.status is None:
            return None
        return Terms(self.study_id, self.status, self.places or 0, self.reward_cents or 0)

    @property
    def is_draft(self) -> bool:
        """Whether it is unpublished. One that has an export was published on Prolific's site."""
        return self.status == ListingStatus.DRAFT and not self.by_export

    @property
    def is_recruiting(self) -> bool:
        return self.status in RECRUITING


def listings(study: Study) -> list[Listing]:
    """List the known Prolific studies, oldest first."""
    with study.read() as db:
        return find_listings(db)


def find_listings(db: Connection) -> list[Listing]:
    rows = db.execute(select(t.listings).order_by(t.listings.c.began_at, t.listings.c.wave))
    return [Listing(**row._asdict()) for row in rows]


def places_spent(db: Connection, listing: Listing) -> int:
    """Count the listing's places that are used up for good."""
    here = select(func.count()).where(t.submissions.c.study_id == listing.study_id, SPENDS_PLACE)
    return listing.absent_spent + db.execute(here).scalar_one()


def last_synced(study: Study) -> datetime | None:
    return max((one.synced_at for one in listings(study) if one.synced_at), default=None)


def is_sync_due(study: Study) -> bool:
    """Say whether to sync: often while recruiting or paying, and seldom during review."""
    synced_at = last_synced(study)
    waited = t.now() - synced_at if synced_at else SYNC_WHILE_IN_REVIEW
    if waited < SYNC_WHILE_RECRUITING:
        return False
    with study.read() as db:
        statuses = set(db.scalars(select(t.submissions.c.status).distinct()))
        if statuses & {None, *IN_PROGRESS} or any(one.is_recruiting for one in find_listings(db)):
            return True
        sent = select(t.bonus_lists).filter_by(state=ListState.SENT)
        if db.scalar(sent.where(t.bonus_lists.c.made_at > t.now() - timedelta(days=1))):
            return True
    return SubmissionStatus.AWAITING_REVIEW in statuses and waited >= SYNC_WHILE_IN_REVIEW


def add(db: Connection, study: Study, study_id: str, wave: int | None = None) -> None:
    """Store a listing. One that is known already stays as it is."""
    arrivals = select(t.participants.c.started_at, t.submissions.c.currency).join(t.submissions)
    first = db.execute(arrivals.filter_by(study_id=study_id).order_by("started_at")).first()
    began_at, currency = first or (t.now(), study.settings.prolific.currency)
    row = {"study_id": study_id, "wave": wave, "began_at": began_at, "currency": currency}
    db.execute(upsert(db, t.listings).values(row).on_conflict_do_nothing())


def remember(db: Connection, study: Study, terms: Terms, wave: int | None = None) -> None:
    """Store what the API says of a listing."""
    lock(db, "pay")
    add(db, study, terms.study_id, wave)
    this = t.listings.c.study_id == terms.study_id
    if db.scalar(select(t.listings.c.status).where(this)) in (None, ListingStatus.DRAFT):
        # Until now the reward was a guess, from study.toml or from a draft that could still change.
        came = update(t.submissions).filter_by(study_id=terms.study_id)
        db.execute(came.values(offered_cents=terms.reward_cents))
    db.execute(update(t.listings).where(this).values(vars(terms)))


def remember_all(
    study: Study, before: Sequence[Listing], found: Sequence[Terms], deleted: Sequence[str]
) -> bool:
    """Store a reading of the listings, and forget the drafts that were deleted.

    Gives False if one has changed here since `before`, as by a pause: the reading may be older.
    """
    with study.write() as db:
        lock(db, "pay")
        now = {one.study_id: (one.status, one.places) for one in find_listings(db)}
        if now != {one.study_id: (one.status, one.places) for one in before}:
            return False
        for terms in found:
            remember(db, study, terms)
        db.execute(delete(t.listings).where(t.listings.c.study_id.in_(deleted)))
        return True


def remember_draft(db: Connection, study_id: str, drafted: Drafted, currency: str) -> None:
    this = update(t.listings).filter_by(study_id=study_id)
    db.execute(this.values(drafted=drafted, currency=currency))


def forget_participant(db: Connection, participant: int) -> None:
    """Delete a participant's submissions. The places that they used up stay spent."""
    lock(db, "pay")
    own = select(t.submissions.c.person_hash).filter_by(participant=participant)
    theirs = t.submissions.c.person_hash == db.scalar(own)
    for study_id in db.scalars(select(t.submissions.c.study_id).where(theirs, SPENDS_PLACE)).all():
        listing = update(t.listings).filter_by(study_id=study_id)
        db.execute(listing.values(absent_spent=t.listings.c.absent_spent + 1))
    db.execute(delete(t.submissions).where(theirs))
