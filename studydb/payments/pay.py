"""Who is owed what, for each participant and in all."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from studydb.design.blocks import are_all_closed
from studydb.payments.accounts import APPROVED_BY_ITSELF_AFTER, Account, day, read_accounts
from studydb.payments.bonuses import BonusList, read_lists
from studydb.payments.listings import Listing, find_listings
from studydb.payments.rates import total
from studydb.payments.rule import OWED, UNPAYABLE, Route
from studydb.phrases import counted
from studydb.study import Study

__all__ = ["OWED", "UNPAYABLE", "Account", "Route", "account", "accounts", "owed", "summary"]


@dataclass(frozen=True)
class Debt:
    """What some participants are owed together."""

    accounts: Sequence[Account]

    @property
    def people(self) -> int:
        return len(self.accounts)

    @property
    def cents(self) -> int:
        return sum(one.cents for one in self.accounts)

    @property
    def total(self) -> str:
        return total((one.cents, one.currency) for one in self.accounts)

    @property
    def deadline(self) -> datetime | None:
        """When Prolific first approves one of them by itself."""
        return min(filter(None, (one.deadline for one in self.accounts)), default=None)


class PaySummary:
    """The study's debts, and whatever about money needs the experimenter's attention."""

    def __init__(self, study: Study) -> None:
        with study.read() as db:
            self.accounts = read_accounts(db)
            self.bonus_lists: list[BonusList] = read_lists(db, self.accounts)
            self.listings: list[Listing] = find_listings(db)
            is_closed = are_all_closed(db)
        by_route = defaultdict(list)
        for one in self.accounts:
            by_route[one.route].append(one)
        self.routes = {route: Debt(by_route[route]) for route in Route if by_route[route]}
        self.owed = Debt([one for route in OWED for one in by_route[route]])
        self.recruiting_in_vain = [
            one for one in self.listings if is_closed and one.is_recruiting and not one.by_export
        ]

        # Submissions in review that approval would overpay. Those of the absent have no row here.
        submitted = [s.submitted_at for one in self.accounts for s in one.unearned]
        self.absent = sum(one.absent_awaiting for one in self.listings)
        self.unearned = len(submitted) + self.absent
        submitted += [one.absent_submitted_at for one in self.listings if one.absent_submitted_at]
        self.deadline = min(submitted) + APPROVED_BY_ITSELF_AFTER if submitted else None

    def name_of(self, study_id: str) -> str:
        names = {listing.study_id: listing.name for listing in self.listings}
        return names.get(study_id, f"Prolific study …{study_id[-4:]}")

    @property
    def review_warning(self) -> str | None:
        if self.deadline is None:
            return None
        return (
            f"Awaiting review for more than is owed here: {counted(self.unearned, 'submission')}. "
            f"Prolific approves the first by itself on {day(self.deadline)}, so decide by then."
        )

    @property
    def recruiting_warning(self) -> str | None:
        if not self.recruiting_in_vain:
            return None
        return (
            f"{self.recruiting_in_vain[0].name} is still recruiting, but every block is closed, "
            "so whoever it sends is turned away. Pause it, or open a block."
        )

    @property
    def partly_paid_warning(self) -> str | None:
        if (debt := self.routes.get(Route.PARTLY_PAID)) is None:
            return None
        return (
            f"Partly approved, for a sum that only Prolific's site shows: "
            f"{counted(debt.people, 'participant')}. Unless you have, pay the rest there."
        )

    @property
    def warnings(self) -> list[str]:
        about_lists = [one.warning for one in self.bonus_lists]
        about_people = [self.review_warning, self.partly_paid_warning]
        return list(filter(None, [self.recruiting_warning, *about_lists, *about_people]))

    def __str__(self) -> str:
        if self.owed.people:
            return f"{self.owed.total} is owed to {counted(self.owed.people, 'participant')}."
        return "No known sum is owed." if self.partly_paid_warning else "Nobody is owed anything."


def summary(study: Study) -> PaySummary:
    """Sum up the study's debts as of the last sync."""
    return PaySummary(study)


def accounts(study: Study, *routes: Route) -> list[Account]:
    """List the accounts on the given routes, or on any, in order of arrival."""
    with study.read() as db:
        return [one for one in read_accounts(db) if not routes or one.route in routes]


def account(study: Study, label: str) -> Account | None:
    """Find a participant's account. Someone who didn't come from Prolific has none."""
    return next((one for one in accounts(study) if one.label == label), None)


def owed(study: Study) -> list[Account]:
    """List everyone with saved work who is still to be paid, or who may be."""
    return accounts(study, *OWED, Route.PARTLY_PAID)
