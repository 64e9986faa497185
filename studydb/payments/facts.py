"""What a paper's Methods says about pay and about who could take part."""

from dataclasses import dataclass
from statistics import median

from sqlalchemy import select

from studydb.db.tables import participants, submissions
from studydb.participants.record import Kind, Progress
from studydb.study import Study


@dataclass(frozen=True)
class PayFacts:
    """The terms on which the finishers from Prolific took part, pilots aside."""

    rewards: tuple[tuple[int, str], ...]  # each distinct reward, as cents and currency
    median_minutes: float  # from consent to the last trial
    hourly_cents: float | None  # the median reward over the median time; none with two currencies
    countries: tuple[str, ...]  # of residence; empty if any would do
    first_languages: tuple[str, ...]


def pay_facts(study: Study) -> PayFacts | None:
    """Sum up what the finishers were offered. Gives None if Prolific has sent no finisher."""
    person, offer = participants.c, study.settings.prolific
    query = (
        select(submissions.c.offered_cents, person.started_at, person.finished_at)
        .join_from(submissions, participants)
        .where(person.kind == Kind.PROLIFIC, person.status == Progress.COMPLETED)
        .where(person.finished_at > person.started_at)
    )
    with study.read() as db:
        finishers = db.execute(query).all()
    if not finishers:
        return None
    minutes = median((row.finished_at - row.started_at).total_seconds() for row in finishers) / 60
    return PayFacts(
        rewards=tuple(sorted({(row.offered_cents, offer.currency) for row in finishers})),
        median_minutes=minutes,
        hourly_cents=median(row.offered_cents for row in finishers) * 60 / minutes,
        countries=offer.countries,
        first_languages=offer.first_languages,
    )
