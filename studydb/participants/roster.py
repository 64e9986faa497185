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
    by_label,
    find_participants,
)
from studydb.participants.submissions import person_hash
from studydb.study import Study

MAX_REASON = 500
_AS_LABEL = "label="  # no id has this sign in it
_ANSWERED = (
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
    groups = _groups(study, unlike)
    counts = select(*(func.count().filter(member) for member in groups.values()))
    with state.reading(study) as db:
        return dict(zip(groups, db.execute(counts.where(_LISTED)).one(), strict=True))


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
        return _entries(db, study, _LISTED & _groups(study, unlike)[group], unlike, limit, skip)


def look_up(study: Study, label: str, unlike: Collection[int] = ()) -> RosterEntry:
    """Describe one participant."""
    with state.reading(study) as db:
        person = _listed(db, label)
        return _entries(db, study, participants.c.id == person.id, unlike)[0]


def labelled(db: Connection, label: str) -> Participant:
    """Give the participant with exactly this label. `find` is for what a user has typed."""
    if label.isprintable() and (person := by_label(db, label)):
        return person
    raise StudyError("Nobody here has that label.")


def find(study: Study, typed: str) -> str:
    """Give the label of whoever has this label, id or submission id, even after ids are dropped."""
    text = typed.strip()
    with study.read() as db:
        if text.startswith(_AS_LABEL) or not study.has_secret:  # ids are found by keyed hashes
            return labelled(db, text.removeprefix(_AS_LABEL)).label
        found = find_participants(db, _known_as(study, text)) if text.isprintable() else []
    if not found:
        raise StudyError("Nobody here has that label or id.")
    if len(found) > 1:  # as when a link's id is also the label of an imported participant
        ways = " or ".join(f"`{_AS_LABEL}{one.label}` ({one.kind})" for one in found)
        raise StudyError(f"That fits {len(found)} participants. Write {ways} instead.")
    return found[0].label


def set_aside(study: Study, label: str, reason: str) -> None:
    """Exclude someone by hand and reopen their place. They are paid all the same."""
    reason = " ".join(reason.split())
    if not 0 < len(reason) <= MAX_REASON or not reason.isprintable():
        raise StudyError(f"Give a reason in plain text, of at most {MAX_REASON} characters.")
    with state.writing(study) as writer:
        writer.change(_listed(writer.db, label).id, set_aside=reason)
        # The reason stays with the participant, so that erasing them removes it.
        log.record(writer.db, "set aside", participant=label)


def reinstate(study: Study, label: str) -> None:
    """Undo `set_aside`. The other exclusion rules still apply."""
    with state.writing(study) as writer:
        person = _listed(writer.db, label)
        if person.set_aside is None:
            raise StudyError(f"{label} is not set aside.")
        writer.change(person.id, set_aside=None)
        log.record(writer.db, "reinstate", participant=label)


def _known_as(study: Study, text: str) -> ColumnElement[bool]:
    pasted = text.lower().removesuffix("@email.prolific.com")
    entered = select(submissions.c.person_hash).where(
        func.lower(submissions.c.submission_id) == pasted
    )
    theirs = select(submissions.c.participant).where(
        (submissions.c.person_hash == person_hash(study, pasted))
        | submissions.c.person_hash.in_(entered)
    )
    return or_(
        participants.c.label.in_((text, label_of(study, text))),
        visitors.with_id(study, text),
        participants.c.id.in_(theirs),
    )


def _listed(db: Connection, label: str) -> Participant:
    person = labelled(db, label)
    if person.kind == Kind.PREVIEW:
        raise StudyError("That is a preview, which no analysis uses.")
    return person


def _entries(
    db: Connection,
    study: Study,
    who: ColumnElement[bool],
    unlike: Collection[int],
    limit: int | None = None,
    skip: int = 0,
) -> list[RosterEntry]:
    query = select(participants, _standing(study).label("standing"), _ANSWERED).where(who)
    entries = []
    for row in db.execute(query.order_by(participants.c.id.desc()).limit(limit).offset(skip)):
        flags = [*row.flags, "unlike_others"] if row.id in unlike else row.flags
        standing = Standing(row.standing)
        entries.append(RosterEntry(Participant.of(row), standing, row.answered, flags))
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


def _groups(study: Study, unlike: Collection[int]) -> dict[Group, ColumnElement[bool]]:
    one = participants.c
    is_excluded = (one.status == Progress.COMPLETED) & one.verdict.is_not(None)
    further = select(submissions.c.person_hash).where(submissions.c.participant.is_(None))
    repeated = select(submissions.c.participant).where(submissions.c.person_hash.in_(further))
    return {
        Group.ALL: true(),
        Group.UNDER_WAY: under_way(study),
        Group.STALLED: _standing(study) == Standing.STALLED,
        Group.EXCLUDED: is_excluded | one.set_aside.is_not(None),
        Group.PILOT: one.kind == Kind.PILOT,
        Group.FLAGGED: (cast(one.flags, Text) != "[]") | one.id.in_(unlike),
        Group.REPEATED: one.id.in_(repeated),
        Group.COMMENTED: (one.comment != "") | (cast(one.free_text, Text) != "{}"),
    }
