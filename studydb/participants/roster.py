"""Finding people, saying where they stand, and setting them aside."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Text, case, cast, func, select, true

from studydb.db import log
from studydb.db.tables import participants, submissions, trials
from studydb.errors import StudyError
from studydb.participants import state
from studydb.participants.places import under_way
from studydb.participants.pseudonyms import label_of
from studydb.participants.record import HAS_DATA
from studydb.participants.submissions import person_hash
from studydb.study import Study

MAX_REASON = 500
ANSWERED = (
    select(func.count())
    .where(trials.c.participant == participants.c.id, trials.c.phase == "main")
    .scalar_subquery()
    .label("answered")
)


def groups(study: Study) -> dict[str, ColumnElement[bool]]:
    """The lists of people that an experimenter asks for."""
    further = select(submissions.c.person_hash).where(submissions.c.participant.is_(None))
    repeaters = select(submissions.c.participant).where(submissions.c.person_hash.in_(further))
    return {
        "all": true(),
        "under-way": _state(study) == "under way",
        "stalled": _state(study) == "stalled",
        "excluded": _state(study).in_(("excluded", "set aside")),
        "flagged": cast(participants.c.flags, Text) != "[]",
        "repeated": participants.c.id.in_(repeaters),
        "commented": participants.c.comment != "",
    }


def count(db: Connection, who: ColumnElement[bool]) -> int:
    return db.execute(select(func.count()).where(who, HAS_DATA)).scalar_one()


def roll(
    db: Connection, study: Study, who: ColumnElement[bool], limit: int | None = None, skip: int = 0
) -> Sequence[Row[Any]]:
    """Newest first, each with their `state` and the main trials `answered`. Never previews."""
    query = (
        select(participants, _state(study).label("state"), ANSWERED)
        .where(who, HAS_DATA)
        .order_by(participants.c.id.desc())
    )
    return db.execute(query.limit(limit).offset(skip)).all()


def _state(study: Study) -> ColumnElement[str]:
    person = participants.c
    return case(
        (person.set_aside.is_not(None), "set aside"),
        (person.status == "withdrawn", "withdrew"),
        (person.status == "failed_comprehension", "failed comprehension"),
        ((person.status == "started") & person.returned, "returned"),
        (under_way(study), "under way"),
        (person.status == "started", "stalled"),
        (person.verdict.is_not(None), "excluded"),
        (person.kind == "pilot", "pilot"),
        else_="usable",
    )


def find(db: Connection, study: Study, text: str) -> Row[Any]:
    """By label, Prolific id or submission id. A Prolific id works after ids are dropped too."""
    text = text.strip()
    if text.isprintable():
        labelled = participants.c.label.in_((text, label_of(study, text)))
        if person := db.execute(select(participants).where(labelled)).first():
            return person
        pasted = text.lower().removesuffix("@email.prolific.com")
        entered = func.lower(submissions.c.submission_id) == pasted
        known = db.scalar(select(submissions.c.person_hash).where(entered))
        theirs = submissions.c.person_hash == (known or person_hash(study, pasted))
        if person := db.execute(select(participants).join(submissions).where(theirs)).first():
            return person
    raise StudyError("Nobody here has that label, Prolific id or submission id.")


def set_aside(study: Study, who: str, reason: str) -> str:
    """Leave someone out of the analysis and reopen their place. They are paid all the same."""
    reason = " ".join(reason.split())
    if not 0 < len(reason) <= MAX_REASON or not reason.isprintable():
        raise StudyError(f"Give a reason in plain text, of at most {MAX_REASON} characters.")
    return _mark(study, who, reason, "set aside")


def reinstate(study: Study, who: str) -> str:
    """Undo `set_aside`. The other exclusion rules still apply."""
    return _mark(study, who, None, "reinstate")


def _mark(study: Study, who: str, reason: str | None, action: str) -> str:
    with state.writing(study) as writer:
        db = writer.db
        person = find(db, study, who)
        if person.kind == "preview":
            raise StudyError("That is a preview, which no analysis uses.")
        if reason is None and person.set_aside is None:
            raise StudyError(f"{person.label} is not set aside.")
        writer.change(person.id, set_aside=reason)
        # The reason stays with the person, so that erasing them removes it.
        log.record(db, action, participant=person.label)
    return str(person.label)
