"""Sums of money in words, and what the study pays an hour."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median

from sqlalchemy import select

from studydb.db.tables import participants, submissions
from studydb.participants.record import Progress
from studydb.study import Study

SIGNS = {"USD": "$", "GBP": "£"}
MINIMUM_CENTS_AN_HOUR = {"USD": 800, "GBP": 600}  # Prolific's
LATEST_FINISHERS = 200  # enough for a median, and they did the study as it is now


def money(cents: float, currency: str) -> str:
    return f"{SIGNS[currency]}{cents / 100:,.2f}"


def total(sums: Iterable[tuple[int, str]]) -> str:
    """Add up pairs of cents and currency, as "$13.00", or as "$13.00 and £2.00"."""
    by_currency: Counter[str] = Counter()
    for cents, currency in sums:
        by_currency[currency] += cents
    return " and ".join(money(cents, code) for code, cents in by_currency.items()) or "nothing"


@dataclass(frozen=True)
class HourlyPay:
    cents: float
    currency: str
    minutes: float
    finishers: int  # whose median time `minutes` is; with none it is the estimate

    @property
    def minimum(self) -> int:
        return MINIMUM_CENTS_AN_HOUR[self.currency]

    @property
    def too_low(self) -> bool:
        return round(self.cents) < self.minimum

    def __str__(self) -> str:
        basis = "median" if self.finishers else "estimated"
        return (
            f"Pay is {money(self.cents, self.currency)} an hour at the {basis} {self.minutes:.1f} "
            f"minutes. Prolific's minimum is {money(self.minimum, self.currency)}."
        )


def advertised(study: Study) -> HourlyPay:
    """Work out the hourly pay from the reward and the minutes in the settings."""
    offer = study.settings.prolific
    return HourlyPay(offer.reward_cents * 60 / offer.minutes, offer.currency, offer.minutes, 0)


def hourly(study: Study) -> HourlyPay:
    """Work out the hourly pay at the median time really taken, as Prolific judges it."""
    person = participants.c
    latest = (
        select(person.started_at, person.finished_at, *submissions.c["offered_cents", "currency"])
        .join_from(submissions, participants)
        .where(person.status == Progress.COMPLETED, person.finished_at > person.started_at)
        .order_by(submissions.c.id.desc())
        .limit(LATEST_FINISHERS)
    )
    with study.read() as db:
        rows = db.execute(latest).all()
    if not rows:
        return advertised(study)
    minutes = median((row.finished_at - row.started_at).total_seconds() for row in rows) / 60
    # The setting follows a reward that is raised on Prolific. A new currency is for a later study.
    offer, currency = study.settings.prolific, rows[0].currency
    reward = offer.reward_cents if offer.currency == currency else rows[0].offered_cents
    return HourlyPay(reward * 60 / minutes, currency, minutes, len(rows))
