"""The one rule for what a participant has earned and how it is to be paid.

It is a query on the rows, the same for a list as for a total, so nothing here can go stale.
"""

from enum import StrEnum
from functools import cache, lru_cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Select,
    Subquery,
    bindparam,
    case,
    func,
    literal,
    select,
    union,
    union_all,
)

from studydb.db.tables import bonuses, participants, submissions, trials
from studydb.participants.record import Progress
from studydb.participants.submissions import APPROVED, PLACE_GIVEN_BACK, SubmissionStatus


class Route(StrEnum):
    """How a participant is to be paid, or why not."""

    APPROVE = "approve"
    BONUS = "bonus"
    REVIEW = "review"
    WAIT = "wait"
    REJECTED = "rejected"
    SCREENED_OUT = "screened out"
    UNKNOWN = "unknown"
    PAID = "paid"
    NO_WORK = "no work"

    @property
    def reason(self) -> str:
        return _REASONS[self]


_REASONS = {
    Route.APPROVE: "approve their submission",
    Route.BONUS: "pay a bonus",
    Route.REVIEW: "approval would pay more than they earned, so have it returned, then pay a bonus",
    Route.WAIT: "not submitted as of the last sync, and a bonus now could pay twice",
    Route.REJECTED: "their submission was rejected on Prolific",
    Route.SCREENED_OUT: "they were screened out on Prolific, which pays a sum of its own",
    Route.UNKNOWN: "Prolific has not listed them, so it can't pay them",
    Route.PAID: "they have been paid",
    Route.NO_WORK: "they have saved no trial",
}
OWED = (Route.APPROVE, Route.BONUS, Route.REVIEW, Route.WAIT)
UNPAYABLE = (Route.REJECTED, Route.SCREENED_OUT, Route.UNKNOWN)


_own = submissions.c
_AWAITING = _own.status == SubmissionStatus.AWAITING_REVIEW
_IS_OVER = _own.status.in_((*PLACE_GIVEN_BACK, *APPROVED, SubmissionStatus.UNKNOWN))
_APPROVED_CENTS = case((_own.status.in_(APPROVED), _own.offered_cents), else_=0)


@lru_cache(maxsize=64)  # these queries take longer to build than to run
def accounts_query(routes: tuple[Route, ...], limit: int | None, skip: int) -> Select[Any]:
    # Ordered within, and narrowed past any index, so that a full page ends the reading.
    given_back = func.coalesce(_own.status, "").in_(PLACE_GIVEN_BACK)
    narrowed = [given_back] if routes == (Route.BONUS,) else []
    found = _accounts(_facts().where(*narrowed).order_by(_own.participant))
    page = select(found).where(found.c.route.in_(routes)).limit(limit).offset(skip)
    return _with_ids(page.subquery())


@cache
def account_query() -> Select[Any]:
    """Takes a `label`."""
    return _with_ids(_accounts(_facts().where(participants.c.label == bindparam("label"))))


@cache
def totals_query() -> Select[Any]:
    """By route. Most accounts are alike, so one of each kind is worked out for them all."""
    later = select(_own.person_hash).where(_own.participant.is_(None)).correlate(None)
    unusual = union(
        select(participants.c.id).where(
            participants.c.status.in_([one for one in Progress if one != Progress.COMPLETED])
        ),
        select(bonuses.c.participant),
        select(_own.participant)
        .where(_own.person_hash.in_(later), _own.participant.is_not(None))
        .correlate(None),
    ).cte()
    kinds = union_all(
        select(
            func.min(_own.participant).label("participant"),
            func.count().label("people"),
            func.min(_own.submitted_at).label("submitted_at"),
        )
        .where(_own.participant.is_not(None), _own.participant.not_in(select(unusual)))
        .group_by(_own.status, _own.offered_cents),
        select(_own.participant, literal(1), _own.submitted_at).where(
            _own.participant.in_(select(unusual))
        ),
    ).subquery()
    facts = _facts(kinds.c.submitted_at, kinds.c.people)
    found = _accounts(facts.join(kinds, kinds.c.participant == _own.participant)).c
    return select(
        found.route,
        func.sum(found.people).label("people"),
        func.sum(found.people * found.cents).label("cents"),
        func.min(found.submitted).label("submitted"),
        func.sum(found.people * found.unearned).label("unearned"),
        func.min(found.unearned_submitted).label("unearned_submitted"),
    ).group_by(found.route)


def _accounts(facts: Select[Any]) -> Subquery:
    f = _step(facts).c
    paid, awaiting = f.bonus + f.approved, f.status == SubmissionStatus.AWAITING_REVIEW
    # Approval pays a submission's whole reward, so it fits only where just that much is owed.
    fits = (paid == 0) & (f.earned == f.offered)
    route = case(
        (f.earned == 0, Route.NO_WORK.value),
        (paid >= f.earned, Route.PAID.value),
        (awaiting & fits, Route.APPROVE.value),
        (f.status == SubmissionStatus.REJECTED, Route.REJECTED.value),
        (f.status == SubmissionStatus.SCREENED_OUT, Route.SCREENED_OUT.value),
        (fits & (f.payable == 0) & (f.later_offered == f.offered), Route.APPROVE.value),
        (awaiting | (f.later_awaiting > 0), Route.REVIEW.value),
        (f.payable + f.later_payable > 0, Route.WAIT.value),
        (f.status == SubmissionStatus.UNKNOWN, Route.UNKNOWN.value),
        else_=Route.BONUS.value,
    )
    r = _step(select(*f, route.label("route"))).c
    approving, awaiting = (
        r.route == Route.APPROVE.value,
        r.status == SubmissionStatus.AWAITING_REVIEW,
    )
    submitted = func.coalesce(r.submitted, r.later_submitted)
    unearned = case((awaiting, 1), else_=0) + r.later_awaiting - case((approving, 1), else_=0)
    first_unearned = case((~approving, submitted), (unearned > 0, r.later_submitted))
    return select(
        *r["participant", "people", "route", "offered", "earned", "bonus"],
        case((r.route.in_(OWED), r.earned - r.bonus - r.approved), else_=0).label("cents"),
        case((approving & ~awaiting, r.later_id), else_=r.id).label("through"),
        submitted.label("submitted"),
        unearned.label("unearned"),  # submissions awaiting review that are not to be approved
        first_unearned.label("unearned_submitted"),
    ).subquery()


def _facts(
    submitted_at: ColumnElement[Any] = _own.submitted_at, people: ColumnElement[Any] | None = None
) -> Select[Any]:
    """A row for each participant, of their work, their own submission and any later ones."""
    later = (
        select(
            _own.person_hash,
            func.sum(_APPROVED_CENTS).label("approved"),
            func.count(case((_IS_OVER, None), else_=1)).label("payable"),
            func.count(case((_AWAITING, 1))).label("awaiting"),
            func.min(case((_AWAITING, _own.id))).label("id"),
            func.max(case((_AWAITING, _own.offered_cents))).label("offered"),
            func.min(case((_AWAITING, _own.submitted_at))).label("submitted"),
        )
        .where(_own.participant.is_(None))
        .group_by(_own.person_hash)
        .subquery()
    )
    bonus = select(func.sum(bonuses.c.cents)).where(bonuses.c.participant == _own.participant)
    return (
        select(
            *_own["participant", "id", "status"],
            (literal(1) if people is None else people).label("people"),
            _own.offered_cents.label("offered"),
            _earned().label("earned"),
            func.coalesce(bonus.scalar_subquery(), 0).label("bonus"),
            (_APPROVED_CENTS + func.coalesce(later.c.approved, 0)).label("approved"),
            case((_IS_OVER, 0), else_=1).label("payable"),  # Prolific may yet pay it
            case((_AWAITING, submitted_at)).label("submitted"),
            *(later.c[name].label(f"later_{name}") for name in ("id", "offered", "submitted")),
            *(func.coalesce(later.c[n], 0).label(f"later_{n}") for n in ("payable", "awaiting")),
        )
        .join_from(submissions, participants)
        .outerjoin(later, later.c.person_hash == _own.person_hash)
    )


def _earned() -> ColumnElement[int]:
    """A fifth of the offer for starting, and the rest by the items answered, rounded up."""
    planned, answered = participants.c.planned, func.count(case((trials.c.phase == "main", 1)))
    part = (_own.offered_cents * (planned + 4 * answered) + 5 * planned - 1) // (5 * planned)
    so_far = (
        select(case((func.count() > 0, part), else_=0))
        .where(trials.c.participant == _own.participant)
        .correlate(submissions, participants)
    )
    is_finished = participants.c.status == Progress.COMPLETED
    return case((is_finished, _own.offered_cents), else_=so_far.scalar_subquery())


def _step(query: Select[Any]) -> Subquery:
    """The offset keeps either database from working a column out afresh wherever it is used."""
    return query.offset(0).subquery()


def _with_ids(found: Subquery) -> Select[Any]:
    return (
        select(found, participants.c.label, *_own["prolific_pid", "study_id", "submission_id"])
        .join_from(found, submissions, _own.id == found.c.through)
        .join(participants, participants.c.id == found.c.participant)
        .order_by(found.c.participant)
    )
