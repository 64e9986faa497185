"""Who a participant is on Prolific, and how far their submission has got there."""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from studydb.db.database import upsert
from studydb.db.tables import listings, now, participants, submissions
from studydb.study import Study

PROLIFIC_ID = re.compile(r"[0-9a-f]{24,}", re.IGNORECASE)


class SubmissionStatus(StrEnum):
    """A submission's statuses, in the order that it can reach them. Prolific may send others."""

    STUDY_NOT_SYNCED = "STUDY NOT SYNCED"  # ours: it names a study that no sync has found
    UNKNOWN = "NOT ON PROLIFIC"  # ours: a sync looked for it and didn't find it
    RESERVED = "RESERVED"
    ACTIVE = "ACTIVE"
    TIMED_OUT = "TIMED-OUT"
    AWAITING_REVIEW = "AWAITING REVIEW"
    SCREENED_OUT = "SCREENED OUT"
    REJECTED = "REJECTED"
    RETURNED = "RETURNED"
    PARTIALLY_APPROVED = "PARTIALLY APPROVED"
    APPROVED = "APPROVED"


NOT_FOUND = (SubmissionStatus.STUDY_NOT_SYNCED, SubmissionStatus.UNKNOWN)
IN_PROGRESS = (SubmissionStatus.RESERVED, SubmissionStatus.ACTIVE)
PLACE_GIVEN_BACK = (
    SubmissionStatus.TIMED_OUT,
    SubmissionStatus.SCREENED_OUT,
    SubmissionStatus.REJECTED,
    SubmissionStatus.RETURNED,
)
APPROVED = (SubmissionStatus.PARTIALLY_APPROVED, SubmissionStatus.APPROVED)

_STAGES: dict[str | None, int] = {None: 0} | {s: 2 * n for n, s in enumerate(SubmissionStatus, 1)}


def stage(status: str | None) -> int:
    """Numbers a status by how late it comes. An unknown one comes just after ACTIVE."""
    return _STAGES.get(status, _STAGES[SubmissionStatus.ACTIVE] + 1)


def spelled(status: str) -> str:
    """Gives a status one spelling, since Prolific writes it with spaces or underscores."""
    return " ".join(re.findall("[A-Z]+", status.upper())).replace("TIMED OUT", "TIMED-OUT")


@dataclass(frozen=True)
class ProlificIds:
    prolific_pid: str
    study_id: str
    submission_id: str
    status: str | None = None  # what Prolific said of them on arrival, if it answered


@dataclass(frozen=True)
class Submission:
    """A row of `submissions`, where the columns are described."""

    id: int
    participant: int | None
    person_hash: str
    submission_hash: str
    prolific_pid: str | None  # this and `submission_id` are none once ids are dropped
    study_id: str
    submission_id: str | None
    status: str | None
    entered_code: str | None
    offered_cents: int
    currency: str
    shown_bonus_cents: int
    submitted_at: datetime


def person_hash(study: Study, prolific_pid: str) -> str:
    return study.keyed_hash(f"person:{prolific_pid.lower()}")


def submission_hash(study: Study, prolific_pid: str, submission_id: str) -> str:
    return study.keyed_hash(f"submission:{prolific_pid}:{submission_id}".lower())


def find_submissions(db: Connection, *where: ColumnElement[bool]) -> list[Submission]:
    """Finds submissions, in order of arrival."""
    rows = db.execute(select(submissions).where(*where).order_by("id"))
    return [Submission(**row) for row in rows.mappings()]


def of_person(db: Connection, study: Study, prolific_pid: str) -> list[Submission]:
    return find_submissions(db, submissions.c.person_hash == person_hash(study, prolific_pid))


def of_participant(db: Connection, participant: int) -> list[Submission]:
    """Finds the submission that they took part with, and any that they came with later."""
    own = select(submissions.c.person_hash).where(submissions.c.participant == participant)
    return find_submissions(db, submissions.c.person_hash.in_(own))


def record(db: Connection, study: Study, ids: ProlificIds, participant: int | None) -> None:
    """Note a submission as it arrives, with what it is offered. Repeating this changes nothing."""
    offer = study.settings.prolific
    row = upsert(db, submissions).values(
        **vars(ids),
        participant=participant,
        person_hash=person_hash(study, ids.prolific_pid),
        submission_hash=submission_hash(study, ids.prolific_pid, ids.submission_id),
        submitted_at=now(),
        offered_cents=_as_offered(ids, "reward_cents", "offered_cents", offer.reward_cents),
        currency=_as_offered(ids, "currency", "currency", offer.currency),
    )
    db.execute(
        row.on_conflict_do_update(
            index_elements=["submission_hash"],
            set_={"participant": participant},
            where=submissions.c.participant.is_(None),
        )
    )


def _as_offered(
    ids: ProlificIds, of_listing: str, of_submission: str, setting: int | str
) -> ColumnElement[Any]:
    """Keep a Prolific study's own terms, though study.toml was changed for a later one."""
    listed = select(listings.c[of_listing]).filter_by(study_id=ids.study_id)
    earlier = select(submissions.c[of_submission]).filter_by(study_id=ids.study_id)
    last = earlier.order_by(submissions.c.id.desc()).limit(1)
    return func.coalesce(listed.scalar_subquery(), last.scalar_subquery(), setting)


def unchecked_participants(study: Study) -> int:
    """Counts the participants whom Prolific has not yet confirmed that it sent."""
    unchecked = select(func.count()).select_from(submissions.join(participants))
    with study.read() as db:
        return db.execute(
            unchecked.where(submissions.c.status.is_(None), participants.c.set_aside.is_(None))
        ).scalar_one()
