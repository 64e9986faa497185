"""Sums of money in words, and what the study pays an hour."""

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
    offer = study.settings.prolific
    return HourlyPay(offer.reward_cents * 60 / offer.minutes, offer.currency, offer.minutes, 0)


def hourly(study: Study) -> HourlyPay:
    """On the median time really taken, as Prolific judges it; until then, as advertised."""
    latest = (
        select(participants.c.started_at, participants.c.finished_at)
        .select_from(submissions.join(participants))
        # Asked this way round, SQLite walks back from the newest and doesn't sort everyone.
        .where(participants.c.status.not_in(set(Progress) - {Progress.COMPLETED}))
        .order_by(submissions.c.id.desc())
        .limit(LATEST_FINISHERS)
    )
    with study.read() as db:
        seconds = [
            (end - start).total_seconds() for start, end in db.execute(latest) if end > start
        ]
    if not seconds:
        return advertised(study)
    offer, minutes = study.settings.prolific, median(seconds) / 60
    return HourlyPay(offer.reward_cents * 60 / minutes, offer.currency, minutes, len(seconds))
