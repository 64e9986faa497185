"""Brings Prolific's lists of submissions into the study.

It adds no row: only those who came here are stored, and an erased participant stays erased.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Connection, bindparam, select, update

from studydb.db import log
from studydb.db import tables as t
from studydb.db.database import lock
from studydb.participants import state
from studydb.participants.submissions import (
    APPROVED,
    IN_PROGRESS,
    NOT_FOUND,
    PLACE_GIVEN_BACK,
    Submission,
    SubmissionStatus,
    find_submissions,
    stage,
    submission_hash,
)
from studydb.payments import listings
from studydb.payments.listings import PLACE_NOT_SPENT, Listing, Terms
from studydb.phrases import counted, harmless, some
from studydb.study import Study

SET_ASIDE_BECAUSE = {
    SubmissionStatus.UNKNOWN: "Prolific doesn't know this submission",
    SubmissionStatus.STUDY_NOT_SYNCED: "Came from a Prolific study that no sync has found",
}


@dataclass(frozen=True)
class Listed:
    """A submission as Prolific lists it."""

    prolific_pid: str
    submission_id: str
    status: str
    code: str | None = None
    submitted_at: datetime | None = None


@dataclass(frozen=True)
class SubmissionList:
    """All the submissions of one listing, from the API or from an export."""

    study_id: str
    submissions: Sequence[Listed]
    terms: Terms | None = None  # from the API


@dataclass(frozen=True)
class Arrivals:
    """Who had come when a sync began. Anyone later may rightly be missing from its lists."""

    at: datetime
    study_ids: dict[str, str]  # by submission hash

    def studies_of(self, study: Study, listed: Sequence[Listed]) -> Counter[str]:
        """Count the study ids with which the listed submissions came here."""
        found = (self.study_ids.get(_hash(study, one)) for one in listed)
        return Counter(filter(None, found))


@dataclass(frozen=True)
class Synced:
    """What a sync found."""

    statuses: Counter[str]
    set_aside: list[str]  # labels
    unsynced: list[str]  # ids of studies that participants came from, and that no sync has found
    workless: list[Listed]  # awaiting review, with no saved trial
    is_old: bool  # a newer list had been read

    def __str__(self) -> str:
        counts = ", ".join(f"{n} {status.lower()}" for status, n in sorted(self.statuses.items()))
        lines = [f"Submissions on Prolific: {counts or 'none yet'}."]
        if self.is_old:
            lines.append("That list is older than one read before, so it undid nothing.")
        if self.set_aside:
            lines.append(f"Set aside until a sync finds them: {some(self.set_aside, 10)}.")
        if self.unsynced:
            named = harmless(some(self.unsynced, 10))
            lines.append(f"If Prolific study {named} is yours, read its export too.")
        if self.workless:
            count = counted(len(self.workless), "submission")
            lines.append(f"Awaiting review with no work saved here: {count}. Decide on Prolific.")
        return "\n".join(lines)


def arrivals(study: Study) -> Arrivals:
    at = t.now()
    with study.read() as db:
        rows = db.execute(select(*t.submissions.c["submission_hash", "study_id"]))
        return Arrivals(at, {row.submission_hash: row.study_id for row in rows})


def reconcile(
    study: Study, before: Arrivals, lists: Sequence[SubmissionList], not_ours: Collection[str] = ()
) -> Synced:
    """Bring the stored submissions into line with Prolific's lists.

    `not_ours` has the ids of studies that links have named, but that have sent nobody.
    """
    hashed = [(source, {_hash(study, one): one for one in source.submissions}) for source in lists]
    found = {key: (source, one) for source, listed in hashed for key, one in listed.items()}
    with state.writing(study) as writer:
        db = writer.db
        lock(db, "pay")
        for source in lists:
            listings.add(db, study, source.study_id)
        known = {listing.study_id: listing for listing in listings.find_listings(db)}
        # A list is live if it is from the API, and no other sync has ended since it was read.
        # Only such a list can show that a return or a rejection was undone.
        live = {r.study_id for r in lists if r.terms and _untouched(known[r.study_id], before.at)}
        here = set(db.scalars(select(t.submissions.c.submission_hash)))
        newest = {
            source.study_id
            for source, listed in hashed
            if _note_list(
                db, study, known[source.study_id], source, listed, here, source.study_id in live
            )
        }

        covered, changes = {*newest, *not_ours}, []
        for row in find_submissions(db):
            new = row
            if row.submission_hash in found:
                source, one = found[row.submission_hash]
                new = _as_listed(row, one, source, is_live=source.study_id in live)
            elif row.submission_hash in before.study_ids:
                new = _as_missing(row, covered, known)
            if new != row:
                changes.append((row, new))
        set_aside = _store(writer, changes)
        if changes or not any(listing.synced_at for listing in known.values()):
            log.record(db, "sync", submissions=len(found), changed=len(changes))

    with study.read() as db:
        named = select(t.submissions.c.study_id).filter_by(status=SubmissionStatus.STUDY_NOT_SYNCED)
        unsynced, worked = sorted(db.scalars(named.distinct())), _submissions_of_workers(db)
    workless = (one for key, (_, one) in found.items() if key not in worked)
    return Synced(
        statuses=Counter(one.status for _, one in found.values()),
        set_aside=set_aside,
        unsynced=unsynced,
        workless=[one for one in workless if one.status == SubmissionStatus.AWAITING_REVIEW],
        is_old=len(newest) < len(lists),
    )


def _hash(study: Study, listed: Listed) -> str:
    """Give the hash by which a submission is found, even after the ids are dropped."""
    return submission_hash(study, listed.prolific_pid, listed.submission_id)


def _untouched(listing: Listing, since: datetime) -> bool:
    return listing.synced_at is None or listing.synced_at <= since


def _note_list(
    db: Connection,
    study: Study,
    listing: Listing,
    source: SubmissionList,
    listed: dict[str, Listed],
    here: set[str],
    is_live: bool,
) -> bool:
    """Store a listing's counts, and say whether this is the newest list of it.

    An export has no date. But submissions only move on, so the newest list has got furthest.
    """
    progress = sum(stage(one.status) for one in listed.values())
    if progress < listing.progress and not is_live:
        return False
    if source.terms and listing.status is None:  # any stored terms are at least as new as these
        listings.remember(db, study, source.terms)
    absent = [one for key, one in listed.items() if key not in here]
    awaiting = [
        one.submitted_at for one in absent if one.status == SubmissionStatus.AWAITING_REVIEW
    ]
    spent = sum(one.status not in PLACE_NOT_SPENT for one in absent)
    if progress == listing.progress and not is_live:
        spent = max(spent, listing.absent_spent)  # a finisher may have been erased since
    db.execute(
        update(t.listings)
        .filter_by(study_id=source.study_id)
        .values(
            synced_at=t.now(),
            by_export=source.terms is None,
            progress=progress,
            absent_spent=spent,
            absent_awaiting=len(awaiting),
            absent_submitted_at=min((at or listing.began_at for at in awaiting), default=None),
        )
    )
    return True


def _as_listed(
    row: Submission, listed: Listed, source: SubmissionList, *, is_live: bool
) -> Submission:
    """Give the row of a submission that Prolific lists, brought up to date."""
    if source.terms and row.study_id != source.study_id:  # they had edited their link
        row = replace(row, study_id=source.study_id, offered_cents=source.terms.reward_cents)
    # A researcher can undo a return or a rejection. Nothing undoes approval, or goes back to work.
    undone = is_live and row.status not in APPROVED and listed.status not in IN_PROGRESS
    if stage(listed.status) < stage(row.status) and not undone:
        return row
    code = listed.code and "".join(filter(str.isprintable, listed.code[:100]))
    return replace(
        row,
        status=listed.status,
        # After ids are dropped, a code may have had one masked, which must stay so.
        entered_code=row.entered_code if row.prolific_pid is None else code or row.entered_code,
        submitted_at=listed.submitted_at or row.submitted_at,
    )


def _as_missing(row: Submission, covered: Collection[str], known: Collection[str]) -> Submission:
    """Give the row of a submission that none of the lists has.

    It stays as it is if an earlier sync found it, or if its study is known but wasn't read now.
    """
    if stage(row.status) >= stage(SubmissionStatus.UNKNOWN):
        return row
    if row.study_id in covered:
        return replace(row, status=SubmissionStatus.UNKNOWN)
    return row if row.study_id in known else replace(row, status=SubmissionStatus.STUDY_NOT_SYNCED)


def _store(writer: state.Writer, changes: Sequence[tuple[Submission, Submission]]) -> list[str]:
    """Write the changed submissions, and give the labels of those whom that sets aside."""
    db, person = writer.db, t.participants.c
    columns = ("study_id", "status", "entered_code", "offered_cents", "submitted_at")
    if changes:
        db.execute(
            update(t.submissions).where(t.submissions.c.id == bindparam("row")),
            [
                {"row": new.id} | {name: getattr(new, name) for name in columns}
                for _, new in changes
            ],
        )
    moves = defaultdict(list)
    for old, new in changes:
        if old.participant and old.status != new.status:
            moves[old.status, new.status].append(old.participant)

    set_aside: list[str] = []
    for (was, status), ids in moves.items():
        they = person.id.in_(ids)
        reason = SET_ASIDE_BECAUSE[SubmissionStatus(status)] if status in NOT_FOUND else None
        if was in NOT_FOUND:  # the experimenter's own reason stays, and so does reinstating
            ours = person.set_aside.in_(SET_ASIDE_BECAUSE.values())
            writer.change_all(they & ours, set_aside=reason)
        elif reason:
            counting = they & person.set_aside.is_(None)
            set_aside += db.scalars(select(person.label).where(counting))
            writer.change_all(counting, set_aside=reason)
        if SubmissionStatus.RETURNED in (was, status):
            writer.change_all(they, returned=status == SubmissionStatus.RETURNED)
        if status in PLACE_GIVEN_BACK:  # should they finish after all, they count like anyone
            writer.change_all(they, released=True)
    for label in set_aside:
        log.record(db, "set aside", participant=label, by="sync")
    return set_aside


def _submissions_of_workers(db: Connection) -> set[str]:
    has_work = (
        select(t.trials).where(t.trials.c.participant == t.submissions.c.participant).exists()
    )
    workers = select(t.submissions.c.person_hash).where(has_work).correlate(None)
    theirs = select(t.submissions.c.submission_hash).where(t.submissions.c.person_hash.in_(workers))
    return set(db.scalars(theirs))
