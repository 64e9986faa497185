"""Each participant's account: what they were offered, what they were paid, how to pay the rest.

One query works it out from the rows, for a list as for a total, so nothing here can go stale.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, Subquery, case, func, select

from studydb.db.tables import bonuses, listings, now, participants, submissions, trials
from studydb.participants.record import Progress
from studydb.participants.submissions import APPROVED, PLACE_GIVEN_BACK, Status
from studydb.payments.rates import money
from studydb.phrases import counted
from studydb.study import Study

APPROVED_BY_ITSELF_AFTER = timedelta(days=21)
URGENT_WITHIN = timedelta(days=7)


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


@dataclass(frozen=True)
class Account:
    participant: int
    label: str
    prolific_pid: str | None  # this and `submission_id` are none once ids are dropped
    study_id: str  # of the submission to pay through
    submission_id: str | None
    route: Route
    offered_cents: int
    earned_cents: int
    bonus_cents: int  # paid so far
    cents: int  # still owed
    currency: str
    deadline: datetime | None  # when Prolific approves a submission of theirs by itself

    @property
    def bonus_line(self) -> str | None:
        """For Prolific's bulk bonus, which wants whole units. None where it could pay twice."""
        if self.route == Route.BONUS and self.prolific_pid:
            return f"{self.prolific_pid},{self.cents / 100:.2f}"
        return None

    def __str__(self) -> str:
        who = f"{self.label} ({self.prolific_pid or 'id dropped'})"
        owed = f"is owed {money(self.cents, self.currency)}" if self.cents else "is owed nothing"
        when = f". Prolific approves it by itself on {_day(self.deadline)}" if self.deadline else ""
        return f"{who} {owed}: {self.route.reason}{when}"


@dataclass(frozen=True)
class Total:
    people: int
    cents: int
    deadline: datetime | None  # the first


@dataclass(frozen=True)
class Summary:
    routes: dict[Route, Total]
    unearned: int  # submissions awaiting review that approval would overpay
    deadline: datetime | None  # when Prolific approves the first of those by itself

    @property
    def owed(self) -> Total:
        totals = [total for route, total in self.routes.items() if route in OWED]
        return Total(
            sum(total.people for total in totals),
            sum(total.cents for total in totals),
            _first(total.deadline for total in totals),
        )

    @property
    def urgent(self) -> bool:
        return self.deadline is not None and self.deadline < now() + URGENT_WITHIN

    @property
    def warnings(self) -> list[str]:
        if self.deadline is None:
            return []
        return [
            f"Approval would overpay {counted(self.unearned, 'submission')} awaiting review, and "
            f"Prolific approves the first by itself on {_day(self.deadline)}. Decide there by then."
        ]


def accounts(
    study: Study, *routes: Route, limit: int | None = None, skip: int = 0
) -> list[Account]:
    """In order of arrival, on the given routes or on any. Excluded or not."""
    with study.read() as db:
        return _find(db, study, _ACCOUNTS.c.route.in_(routes or Route), limit=limit, skip=skip)


def account(study: Study, label: str) -> Account | None:
    """None for someone who didn't come from Prolific."""
    one = _accounts(participants.c.label == label)
    with study.read() as db:
        return next(iter(_find(db, study, among=one)), None)


def owed(study: Study, label: str | None = None) -> list[Account]:
    """Everyone with saved work who is still to be paid, or just the one participant."""
    if label is None:
        return accounts(study, *OWED)
    found = account(study, label)
    return [found] if found and found.route in OWED else []


def summary(study: Study) -> Summary:
    with study.read() as db:
        rows = db.execute(_TOTALS).all()
        absent = db.execute(select(*listings.c["absent_awaiting", "absent_submitted_at"])).all()
    totals = {Route(r.route): Total(r.people, int(r.cents), _deadline(r.submitted)) for r in rows}
    unearned = [*absent, *((int(row.unearned), row.unearned_submitted) for row in rows)]
    return Summary(
        {route: totals[route] for route in Route if route in totals},
        sum(count for count, _ in unearned),
        _deadline(_first(submitted for _, submitted in unearned)),
    )


def _find(
    db: Connection,
    study: Study,
    *where: ColumnElement[bool],
    among: Subquery | None = None,
    limit: int | None = None,
    skip: int = 0,
) -> list[Account]:
    among = _ACCOUNTS if among is None else among
    query = (
        select(among, participants.c.label)
        .add_columns(*submissions.c["prolific_pid", "study_id", "submission_id"])
        .join_from(among, submissions, submissions.c.id == among.c.through)
        .join(participants, participants.c.id == among.c.participant)
        .where(*where)
        .order_by(among.c.participant)
    )
    return [
        Account(
            participant=row.participant,
            label=row.label,
            prolific_pid=row.prolific_pid,
            study_id=row.study_id,
            submission_id=row.submission_id,
            route=Route(row.route),
            offered_cents=row.offered,
            earned_cents=int(row.earned),
            bonus_cents=int(row.bonus),
            cents=int(row.cents),
            currency=study.settings.prolific.currency,
            deadline=_deadline(row.submitted),
        )
        for row in db.execute(query.limit(limit).offset(skip))
    ]


def _first(moments: Iterable[datetime | None]) -> datetime | None:
    return min(filter(None, moments), default=None)


def _deadline(submitted_at: datetime | None) -> datetime | None:
    return submitted_at and submitted_at + APPROVED_BY_ITSELF_AFTER


def _day(moment: datetime) -> str:
    return f"{moment.day} {moment:%B %Y}"


def _step(*columns: ColumnElement[Any] | Subquery) -> Subquery:
    """The offset keeps either database from working a column out afresh wherever it is used."""
    return select(*columns).offset(0).subquery()


def _facts(*where: ColumnElement[bool]) -> Subquery:
    """A row for each participant, of their work, their own submission and any later ones."""
    own = submissions.c
    awaiting = own.status == Status.AWAITING_REVIEW
    approved = case((own.status.in_(APPROVED), own.offered_cents), else_=0)
    is_over = own.status.in_((*PLACE_GIVEN_BACK, *APPROVED, Status.UNKNOWN))
    later = (
        select(
            own.person_hash,
            func.sum(approved).label("approved"),
            func.count(case((is_over, None), else_=1)).label("payable"),
            func.count(case((awaiting, 1))).label("awaiting"),
            func.min(case((awaiting, own.id))).label("id"),
            func.max(case((awaiting, own.offered_cents))).label("offered"),
            func.min(case((awaiting, own.submitted_at))).label("submitted"),
        )
        .where(own.participant.is_(None))
        .group_by(own.person_hash)
        .subquery()
    )
    paid = select(bonuses.c.participant, func.sum(bonuses.c.cents).label("cents"))
    bonus = paid.group_by(bonuses.c.participant).subquery()

    # A fifth is for starting (consent, instructions and practice), rounded up with the rest.
    planned, answered = participants.c.planned, func.count(case((trials.c.phase == "main", 1)))
    part = (own.offered_cents * (planned + 4 * answered) + 5 * planned - 1) // (5 * planned)
    so_far = select(case((func.count() > 0, part), else_=0)).select_from(trials)
    earned = case(
        (participants.c.status == Progress.COMPLETED, own.offered_cents),
        else_=so_far.where(trials.c.participant == own.participant)
        .correlate(submissions, participants)
        .scalar_subquery(),
    )
    return (
        select(
            *own["participant", "id", "status"],
            own.offered_cents.label("offered"),
            earned.label("earned"),
            func.coalesce(bonus.c.cents, 0).label("bonus"),
            (approved + func.coalesce(later.c.approved, 0)).label("approved"),
            case((is_over, 0), else_=1).label("payable"),
            case((awaiting, own.submitted_at)).label("submitted"),
            *(later.c[name].label(f"later_{name}") for name in ("id", "offered", "submitted")),
            *(func.coalesce(later.c[n], 0).label(f"later_{n}") for n in ("payable", "awaiting")),
        )
        .join_from(submissions, participants)
        .outerjoin(later, later.c.person_hash == own.person_hash)
        .outerjoin(bonus, bonus.c.participant == own.participant)
        .where(*where)
        .offset(0)
        .subquery()
    )


def _accounts(*where: ColumnElement[bool]) -> Subquery:
    facts = _facts(*where)
    f = facts.c
    paid, awaiting = f.bonus + f.approved, f.status == Status.AWAITING_REVIEW
    # Approval pays a submission's whole reward, so it fits only where just that much is owed.
    fits = (paid == 0) & (f.earned == f.offered)
    route = case(
        (f.earned == 0, Route.NO_WORK.value),
        (paid >= f.earned, Route.PAID.value),
        (awaiting & fits, Route.APPROVE.value),
        (f.status == Status.REJECTED, Route.REJECTED.value),
        (f.status == Status.SCREENED_OUT, Route.SCREENED_OUT.value),
        (fits & (f.payable == 0) & (f.later_offered == f.offered), Route.APPROVE.value),
        (awaiting | (f.later_awaiting > 0), Route.REVIEW.value),
        (f.payable + f.later_payable > 0, Route.WAIT.value),
        (f.status == Status.UNKNOWN, Route.UNKNOWN.value),
        else_=Route.BONUS.value,
    )
    r = _step(facts, route.label("route")).c
    approving, awaiting = r.route == Route.APPROVE, r.status == Status.AWAITING_REVIEW
    submitted = func.coalesce(r.submitted, r.later_submitted)
    unearned = case((awaiting, 1), else_=0) + r.later_awaiting - case((approving, 1), else_=0)
    return select(
        *r["participant", "route", "offered", "earned", "bonus"],
        case((r.route.in_(OWED), r.earned - r.bonus - r.approved), else_=0).label("cents"),
        case((approving & ~awaiting, r.later_id), else_=r.id).label("through"),
        submitted.label("submitted"),
        unearned.label("unearned"),
        case((~approving, submitted), (unearned > 0, r.later_submitted)).label(
            "unearned_submitted"
        ),
    ).subquery()


_ACCOUNTS = _accounts()
_TOTALS = select(
    _ACCOUNTS.c.route,
    func.count().label("people"),
    func.sum(_ACCOUNTS.c.cents).label("cents"),
    func.min(_ACCOUNTS.c.submitted).label("submitted"),
    func.sum(_ACCOUNTS.c.unearned).label("unearned"),
    func.min(_ACCOUNTS.c.unearned_submitted).label("unearned_submitted"),
).group_by(_ACCOUNTS.c.route)
