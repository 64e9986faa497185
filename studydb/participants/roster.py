"""Finding participants, saying what became of them, and setting them aside."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, Text, case, cast, func, or_, select, true

from studydb.db import log
from studydb.db.tables import participants, submissions, trials
from studydb.errors import StudyError
from studydb.participants import state, visitors
from studydb.participants.places import under_way
from studydb.participants.pseudonyms import label_of
from studydb.participants.record import (
    HAS_DATA,
    NOT_PEOPLE,
    Kind,
    Participant,
    Progress,
    find_participants,
)
from studydb.participants.submissions import person_hash
from studydb.study import Study

MAX_REASON = 500
ANSWERED = (
    select(func.count())
    .where(trials.c.participant == participants.c.id, trials.c.phase == "main")
    .scalar_subquery()
    .label("answered")
)
_LISTED = HAS_DATA & participants.c.kind.not_in(NOT_PEOPLE)


class Standing(StrEnum):
    """What has become of a participant."""

    USABLE = "usable"
    PILOT = "pilot"
    UNDER_WAY = "under way"
    STALLED = "stalled"
    EXCLUDED = "excluded"
    SET_ASIDE = "set aside"
    RETURNED = "returned"
    WITHDREW = "withdrew"
    FAILED_COMPREHENSION = "failed comprehension"


class Group(StrEnum):
    """The lists that an experimenter asks for."""

    ALL = "all"
    UNDER_WAY = "under-way"
    STALLED = "stalled"
    EXCLUDED = "excluded"
    PILOT = "pilot"
    FLAGGED = "flagged"
    REPEATED = "repeated"
    COMMENTED = "commented"


@dataclass(frozen=True)
class RosterEntry:
    participant: Participant
    standing: Standing
    answered: int  # main trials
    flags: list[str]

    @property
    def status(self) -> str:
        """Their standing, with the rule that excludes them."""
        is_excluded = self.standing == Standing.EXCLUDED
        return f"excluded: {self.participant.verdict}" if is_excluded else self.standing

    @property
    def progress(self) -> str:
        planned = self.participant.planned
        return f"{self.answered} of {planned}" if planned else str(self.answered)


@dataclass(frozen=True)
class PilotCount:
    finished: int
    under_way: int


def count_groups(study: Study, unlike: Collection[int] = ()) -> dict[Group, int]:
    """Count each group. Here and below, `unlike` has the ids of those unlike the others."""
    counts = select(*(func.count().filter(_member(study, group, unlike)) for group in Group))
    with state.reading(study) as db:
        return dict(zip(Group, db.execute(counts.where(_LISTED)).one(), strict=True))


def count_previews(db: Connection) -> int:
    return db.execute(select(func.count()).where(participants.c.kind == Kind.PREVIEW)).scalar_one()


def count_pilots(db: Connection, study: Study) -> dict[int, PilotCount]:
    """Count pilots by block. They hold no place, so `places` leaves them out."""
    finished = func.count().filter(participants.c.status == Progress.COMPLETED)
    counts = select(participants.c.block, finished, func.count().filter(under_way(study)))
    rows = db.execute(counts.where(participants.c.kind == Kind.PILOT).group_by("block"))
    return {block: PilotCount(finished=done, under_way=busy) for block, done, busy in rows}


def list_group(
    study: Study,
    group: Group,
    limit: int | None = None,
    skip: int = 0,
    unlike: Collection[int] = (),
) -> list[RosterEntry]:
    """List a group, newest first. Previews are in none."""
    with state.reading(study) as db:
        return _entries(db, study, _member(study, group, unlike), unlike, limit, skip)


def look_up(study: Study, who: str, unlike: Collection[int] = ()) -> RosterEntry:
    """Describe one participant. `who` is whatever `find` takes."""
    with state.reading(study) as db:
        for entry in _entries(db, study, participants.c.id == find(db, study, who).id, unlike):
            return entry
    raise StudyError("That is a preview, which no analysis uses.")


def find(db: Connection, study: Study, text: str) -> Participant:
    """Find someone by label, id or submission id. An id works even after ids are dropped."""
    text = text.strip()
    if text.isprintable():
        for found in find_participants(db, participants.c.label.in_((text, label_of(study, text)))):
            return found
        if (number := visitors.by_id(db, study, text)) is not None:
            return find_participants(db, participants.c.id == number)[0]
        pasted = text.lower().removesuffix("@email.prolific.com")
        entered = func.lower(submissions.c.submission_id) == pasted
        known = db.scalar(select(submissions.c.person_hash).where(entered))
        hashed = submissions.c.person_hash == (known or person_hash(study, pasted))
        theirs = select(submissions.c.participant).where(hashed)
        for found in find_participants(db, participants.c.id.in_(theirs)):
            return found
    raise StudyError("Nobody here has that label or id.")


def set_aside(study: Study, who: str, reason: str) -> str:
    """Exclude someone by hand and reopen their place. They are paid all the same."""
    reason = " ".join(reason.split())
    if not 0 < len(reason) <= MAX_REASON or not reason.isprintable():
        raise StudyError(f"Give a reason in plain text, of at most {MAX_REASON} characters.")
    return _mark(study, who, reason, "set aside")


def reinstate(study: Study, who: str) -> str:
    """Undo `set_aside`. The other exclusion rules still apply."""
    return _mark(study, who, None, "reinstate")


def _mark(study: Study, who: str, reason: str | None, action: str) -> str:
    with state.writing(study) as writer:
        participant = find(writer.db, study, who)
        if participant.kind == Kind.PREVIEW:
            raise StudyError("That is a preview, which no analysis uses.")
        if reason is None and participant.set_aside is None:
            raise StudyError(f"{participant.label} is not set aside.")
        writer.change(participant.id, set_aside=reason)
        # The reason stays with the participant, so that erasing them removes it.
        log.record(writer.db, action, participant=participant.label)
    return participant.label


def _entries(
    db: Connection,
    study: Study,
    who: ColumnElement[bool],
    unlike: Collection[int],
    limit: int | None = None,
    skip: int = 0,
) -> list[RosterEntry]:
    query = select(participants.c.id).where(who, _LISTED).order_by(participants.c.id.desc())
    ids = db.scalars(query.limit(limit).offset(skip)).all() if limit else query
    listed = participants.c.id.in_(ids)
    found = {participant.id: participant for participant in find_participants(db, listed)}
    rows = db.execute(select(participants.c.id, _standing(study), ANSWERED).where(listed))
    entries = []
    for number, standing, answered in sorted(rows, reverse=True):
        person = found[number]
        flags = [*person.flags, "unlike_others"] if number in unlike else person.flags
        entries.append(RosterEntry(person, Standing(standing), answered, flags))
    return entries


def _standing(study: Study) -> ColumnElement[str]:
    one = participants.c
    return case(
        (one.set_aside.is_not(None), Standing.SET_ASIDE.value),
        (one.status == Progress.WITHDRAWN, Standing.WITHDREW.value),
        (one.status == Progress.FAILED_COMPREHENSION, Standing.FAILED_COMPREHENSION.value),
        ((one.status == Progress.STARTED) & one.returned, Standing.RETURNED.value),
        (under_way(study), Standing.UNDER_WAY.value),
        (one.status == Progress.STARTED, Standing.STALLED.value),
        (one.verdict.is_not(None), Standing.EXCLUDED.value),
        (one.kind == Kind.PILOT, Standing.PILOT.value),
        else_=Standing.USABLE.value,
    )


def _member(study: Study, group: Group, unlike: Collection[int]) -> ColumnElement[bool]:
    one = participants.c
    match group:
        case Group.ALL:
            return true()
        case Group.UNDER_WAY:
            return under_way(study)
        case Group.STALLED:
            return (one.status == Progress.STARTED) & (_standing(study) == Standing.STALLED)
        case Group.EXCLUDED:
            finished = (one.status == Progress.COMPLETED) & one.verdict.is_not(None)
            return or_(finished, one.set_aside.is_not(None))
        case Group.PILOT:
            return one.kind == Kind.PILOT
        case Group.FLAGGED:
            return (cast(one.flags, Text) != "[]") | one.id.in_(unlike)
        case Group.REPEATED:
            further = select(submissions.c.person_hash).where(submissions.c.participant.is_(None))
            theirs = submissions.c.person_hash.in_(further)
            return one.id.in_(select(submissions.c.participant).where(theirs))
        case Group.COMMENTED:
            return (one.comment != "") | (cast(one.free_text, Text) != "{}")
