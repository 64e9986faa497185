"""Who a participant is on Prolific."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, select

from studydb.db.database import upsert
from studydb.db.tables import submissions
from studydb.study import Study

# A submission's status. Prolific may send others too.
IN_PROGRESS = ("RESERVED", "ACTIVE")
AWAITING_REVIEW = "AWAITING REVIEW"
APPROVED = ("APPROVED", "PARTIALLY APPROVED")
RETURNED = "RETURNED"
PLACE_GIVEN_BACK = (RETURNED, "TIMED-OUT", "REJECTED", "SCREENED OUT")
UNKNOWN = "NOT ON PROLIFIC"  # ours: a sync looked for it and didn't find it


@dataclass(frozen=True)
class ProlificIds:
    prolific_pid: str
    study_id: str
    submission_id: str


def person_hash(study: Study, prolific_pid: str) -> str:
    return study.keyed_hash(f"person:{prolific_pid.lower()}")


def submission_hash(study: Study, ids: ProlificIds) -> str:
    return study.keyed_hash(f"submission:{ids.prolific_pid}:{ids.submission_id}".lower())


def of_person(db: Connection, study: Study, prolific_pid: str) -> Sequence[Row[Any]]:
    mine = submissions.c.person_hash == person_hash(study, prolific_pid)
    return db.execute(select(submissions).where(mine).order_by(submissions.c.id)).all()


def record(db: Connection, study: Study, ids: ProlificIds, participant: int | None) -> None:
    """Note a submission as it arrives. Repeating this changes nothing."""
    row = upsert(db, submissions).values(
        participant=participant,
        person_hash=person_hash(study, ids.prolific_pid),
        submission_hash=submission_hash(study, ids),
        **vars(ids),
    )
    db.execute(
        row.on_conflict_do_update(
            index_elements=["submission_hash"],
            set_={"participant": participant},
            where=submissions.c.participant.is_(None),
        )
    )
