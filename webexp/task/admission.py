"""Who is at the door, and which place they get."""

import random
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, func, select

from studydb.db import meta, texts
from studydb.db.tables import now, participants
from studydb.participants import state, submissions
from studydb.participants.places import Places, count_places
from studydb.participants.plan import make_plan
from studydb.participants.record import Kind, Participant, Progress, by_label, find_participants
from studydb.participants.refusals import Reason, Refusal
from studydb.participants.submissions import ProlificIds
from studydb.study import Study
from thinkcost.webexp.task.bodies import Join
from thinkcost.webexp.task.links import Link, Preview, Resume

MOST_REPEATS_NOTED = 10


@dataclass(frozen=True)
class Place:
    kind: Kind
    block: int


def identify(db: Connection, study: Study, link: Link) -> Participant | None:
    """The participant whom this link leads back to, or None for someone new."""
    if isinstance(link, Preview):
        return None
    if isinstance(link, Resume):
        person = by_label(db, link.label)
        if person is None or person.plan is None:  # erased, or imported
            raise Refusal(Reason.UNKNOWN)
        return person
    for submission in submissions.of_person(db, study, link.prolific_pid):
        if submission.participant is None:
            continue
        if submission.submission_hash != submissions.submission_hash(study, link):
            raise Refusal(Reason.REPEAT)
        this = participants.c.id == submission.participant
        return find_participants(db, this)[0]
    return None


def note_repeat(study: Study, ids: ProlificIds) -> None:
    """So that the experimenter sees a known person's further submission."""
    with study.write() as db:
        if len(submissions.of_person(db, study, ids.prolific_pid)) <= MOST_REPEATS_NOTED:
            submissions.record(db, study, ids, None)


def choose_place(db: Connection, study: Study, link: Link, blocks: Sequence[Places]) -> Place:
    if isinstance(link, Preview):
        numbers = [block.block for block in blocks]
        if not numbers:
            raise Refusal(Reason.FULL)
        number = link.block if link.block in numbers else random.choice(numbers)
        return Place(Kind.PREVIEW, number)
    if meta.is_simulated(db):
        raise Refusal(Reason.SIMULATED)
    limit = study.settings.design.people_per_block + study.settings.server.margin
    if roomy := [block for block in blocks if block.state == "open" and block.taken < limit]:
        # On a tie, the block with more people under way is the likelier to lose one.
        best = min(roomy, key=lambda block: (block.taken, block.usable))
        return Place(Kind.PROLIFIC, best.block)
    pilots = [
        (_pilots_in(db, block.block), block.block) for block in blocks if block.state == "pilot"
    ]
    taken, number = min(pilots, default=(limit, 0))
    if taken >= limit:
        raise Refusal(Reason.FULL)
    return Place(Kind.PILOT, number)


def words_version(study: Study) -> str:
    """Names what a newcomer is shown, so that what is stored is what they read."""
    return texts.content_hash([study.consent, study.wording.model_dump(mode="json")])


def admit(writer: state.Writer, study: Study, link: Link, request: Join) -> Participant:
    """Give a newcomer a place and a plan, in the caller's transaction."""
    db = writer.db
    state.lock_tallies(db, study.settings.exclusions)
    if person := identify(db, study, link):  # their other tab was a moment faster
        return person
    if request.agreed_to != words_version(study):
        raise Refusal(Reason.CHANGED)
    place = choose_place(db, study, link, count_places(db, study))
    _limit_rate(db, study, place.kind)
    person = writer.add(
        **vars(place),
        **vars(make_plan(db, study, place.block, place.kind)),
        label=f"p{secrets.token_hex(5)}",
        status=Progress.STARTED,
        consent_hash=texts.store(db, study.consent),
        browser=request.device.browser,
        timer_step_ms=request.device.timer_step_ms,
        started_at=now(),
        last_seen_at=now(),
    )
    if isinstance(link, ProlificIds):
        submissions.record(db, study, link, person.id)
    return person


def _pilots_in(db: Connection, block: int) -> int:
    pilots = select(func.count()).where(
        participants.c.kind == "pilot", participants.c.block == block
    )
    return db.execute(pilots).scalar_one()


def _limit_rate(db: Connection, study: Study, kind: str) -> None:
    """Counted in the database, so over all workers and hosts. Previews can't crowd people out."""
    recent = select(func.count()).where(
        participants.c.kind == kind, participants.c.started_at > now() - timedelta(minutes=1)
    )
    if db.execute(recent).scalar_one() >= study.settings.server.arrivals_per_minute:
        raise Refusal(Reason.BUSY)
