"""Each participant's account: what they were offered and paid, and how to pay the rest."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Row, select

from studydb.db.tables import listings, now
from studydb.payments.rates import money
from studydb.payments.routes import (
    OWED,
    UNPAYABLE,
    Route,
    account_query,
    accounts_query,
    totals_query,
)
from studydb.phrases import counted
from studydb.study import Study

__all__ = [
    "OWED",
    "UNPAYABLE",
    "Account",
    "PaySummary",
    "Route",
    "Total",
    "account",
    "accounts",
    "owed",
    "summary",
]

APPROVED_BY_ITSELF_AFTER = timedelta(days=21)
URGENT_WITHIN = timedelta(days=7)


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
class PaySummary:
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
            f"Awaiting review for more than is owed here: {counted(self.unearned, 'submission')}. "
            f"Prolific approves the first by itself on {_day(self.deadline)}, so decide by then."
        ]


def accounts(
    study: Study, *routes: Route, limit: int | None = None, skip: int = 0
) -> list[Account]:
    """In order of arrival, on the given routes or on any. Excluded or not."""
    with study.read() as db:
        rows = db.execute(accounts_query(routes or tuple(Route), limit, skip))
        return [_account(row, study) for row in rows]


def account(study: Study, label: str) -> Account | None:
    """None for someone who didn't come from Prolific."""
    with study.read() as db:
        row = db.execute(account_query(), {"label": label}).first()
    return row and _account(row, study)


def owed(study: Study, label: str | None = None) -> list[Account]:
    """Everyone with saved work who is still to be paid, or just the one participant."""
    if label is None:
        return accounts(study, *OWED)
    found = account(study, label)
    return [found] if found and found.route in OWED else []


def summary(study: Study) -> PaySummary:
    with study.read() as db:
        rows = db.execute(totals_query()).all()
        absent = db.execute(select(*listings.c["absent_awaiting", "absent_submitted_at"])).all()
    totals = {
        Route(r.route): Total(int(r.people), int(r.cents), _deadline(r.submitted)) for r in rows
    }
    unearned = [*absent, *((int(row.unearned), row.unearned_submitted) for row in rows)]
    return PaySummary(
        {route: totals[route] for route in Route if route in totals},
        sum(count for count, _ in unearned),
        _deadline(_first(submitted for _, submitted in unearned)),
    )


def _account(row: Row[Any], study: Study) -> Account:
    return Account(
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


def _first(moments: Iterable[datetime | None]) -> datetime | None:
    return min(filter(None, moments), default=None)


def _deadline(submitted_at: datetime | None) -> datetime | None:
    return submitted_at and submitted_at + APPROVED_BY_ITSELF_AFTER


def _day(moment: datetime) -> str:
    return f"{moment.day} {moment:%B %Y}"
