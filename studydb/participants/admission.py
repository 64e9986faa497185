"""Who is let in, and which place they get."""

import copy
import hmac
import random
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, func, select

from studydb.db import meta, texts
from studydb.db.tables import now, participants
from studydb.participants import state, submissions, visitors
from studydb.participants.places import Places, count_places
from studydb.participants.plan import make_plan
from studydb.participants.record import Kind, Participant, Progress, by_label, find_one
from studydb.participants.refusals import Reason, Refusal
from studydb.participants.submissions import ProlificIds, Submission
from studydb.participants.visitors import Visitor
from studydb.study import Study

MOST_REPEATS_NOTED = 10


@dataclass(frozen=True)
class Resume:
    label: str


@dataclass(frozen=True)
class Preview:
    block: int | None = None


Link = ProlificIds | Visitor | Resume | Preview


@dataclass(frozen=True)
class Place:
    kind: Kind
    block: int


def link_key(study: Study) -> str:
    """Gives the key in the study's link, which nobody can make up as they could an id."""
    return study.keyed_hash("link")[:16]


def key_fits(study: Study, link: Link, key: str) -> bool:
    if key.isascii() and hmac.compare_digest(key, link_key(study)):
        return True
    with study.read() as db:  # a link that was published without a key can't be changed
        return isinstance(link, ProlificIds) and bool(meta.get(db, "link_without_key"))


def is_new(study: Study, ids: ProlificIds) -> bool:
    """Tells whether this submission has never come before."""
    with study.read() as db:
        theirs = submissions.of_person(db, study, ids.prolific_pid)
    return not any(_is_same(study, known, ids) for known in theirs)


def identify(db: Connection, study: Study, link: Link) -> Participant | None:
    """Finds the participant whom this link leads back to, or gives None for someone new."""
    if isinstance(link, Preview):
        return None
    if isinstance(link, Resume):
        person = by_label(db, link.label)
        if person is None or person.plan is None:  # erased, or imported
            raise Refusal(Reason.UNKNOWN)
        return person
    if isinstance(link, Visitor):
        # The id comes first, in case their other tab is stored between the two queries.
        id_is_taken = link.recruiter_id and find_one(db, visitors.with_id(study, link.recruiter_id))
        person = find_one(db, visitors.with_browser(study, link))
        if id_is_taken and person is None:
            raise Refusal(Reason.REPEAT)
        return person
    for known in submissions.of_person(db, study, link.prolific_pid):
        if known.participant is not None:
            if not _is_same(study, known, link):
                raise Refusal(Reason.REPEAT)
            return find_one(db, participants.c.id == known.participant)
    return None


def note_repeat(study: Study, ids: ProlificIds) -> None:
    """Records a known person's further submission, which gets no block but may yet be paid."""
    with study.write() as db:
        if 0 < len(submissions.of_person(db, study, ids.prolific_pid)) <= MOST_REPEATS_NOTED:
            submissions.record(db, study, ids, None)


def choose_place(db: Connection, study: Study, link: Link, blocks: Sequence[Places]) -> Place:
    """Picks the emptiest open block, or a pilot block if none has room, or raises a `Refusal`."""
    if isinstance(link, Preview):
        numbers = [block.block for block in blocks]
        if not numbers:
            raise Refusal(Reason.FULL)
        return Place(Kind.PREVIEW, link.block if link.block in numbers else random.choice(numbers))
    if meta.is_simulated(db):
        raise Refusal(Reason.SIMULATED)
    limit = study.settings.design.people_per_block + study.settings.server.margin
    if roomy := [block for block in blocks if block.state == "open" and block.taken < limit]:
        # On a tie, the block with more participants under way is the likelier to lose one.
        best = min(roomy, key=lambda block: (block.taken, block.usable))
        return Place(Kind.LINK if isinstance(link, Visitor) else Kind.PROLIFIC, best.block)
    pilots = [
        (_pilots_in(db, block.block), block.block) for block in blocks if block.state == "pilot"
    ]
    taken, number = min(pilots, default=(limit, 0))
    if taken >= limit:
        raise Refusal(Reason.FULL)
    return Place(Kind.PILOT, number)


def words_version(study: Study) -> str:
    """Hashes the consent form and wording, to tell if they were edited while someone read them."""
    return texts.content_hash([study.consent, study.wording.model_dump(mode="json")])


def admit(
    writer: state.Writer,
    study: Study,
    link: Link,
    *,
    agreed_to: str | None,
    browser: str,
    timer_step_ms: float | None,
) -> Participant:
    """Finds the link's participant, or stores a new one with a place and a plan of trials."""
    db = writer.db
    study = copy.copy(study)  # so that an edit meanwhile can't change the wording halfway
    if person := identify(db, study, link):
        return person
    if agreed_to != words_version(study):
        raise Refusal(Reason.CHANGED)
    consent_hash = texts.store(db, study.consent)
    wording_hash = texts.store(db, study.wording.model_dump(mode="json"))
    state.lock_places(db, study.settings.exclusions)  # from here on, arrivals go one at a time
    if person := identify(db, study, link):  # their other tab was a moment faster
        return person
    place = choose_place(db, study, link, count_places(db, study))
    _limit_rate(db, study, place.kind)
    person = writer.add(
        **vars(place),
        **vars(make_plan(db, study, place.block, place.kind)),
        label=f"p{secrets.token_hex(5)}",
        status=Progress.STARTED,
        consent_hash=consent_hash,
        wording_hash=wording_hash,
        browser=browser,
        timer_step_ms=timer_step_ms,
        started_at=now(),
        last_seen_at=now(),
    )
    if isinstance(link, ProlificIds):
        submissions.record(db, study, link, person.id)
    elif isinstance(link, Visitor):
        visitors.record(db, study, link, person.id)
    return person


def _is_same(study: Study, known: Submission, ids: ProlificIds) -> bool:
    this = submissions.submission_hash(study, ids.prolific_pid, ids.submission_id)
    return known.submission_hash == this


def _pilots_in(db: Connection, block: int) -> int:
    person = participants.c
    pilots = select(func.count()).where(person.kind == Kind.PILOT, person.block == block)
    return db.execute(pilots.where(person.set_aside.is_(None))).scalar_one()


def _limit_rate(db: Connection, study: Study, kind: Kind) -> None:
    """Refuses a newcomer if too many came in the last minute. Previews are counted apart."""
    lately = participants.c.started_at > now() - timedelta(minutes=1)
    recent = db.execute(select(func.count()).where(participants.c.kind == kind, lately))
    if recent.scalar_one() >= study.settings.server.arrivals_per_minute:
        raise Refusal(Reason.BUSY)
