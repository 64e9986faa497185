"""What a paper's Methods says about pay and about who could take part."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from sqlalchemy import select

from studydb.db.tables import participants, submissions
from studydb.participants.record import Kind, Progress
from studydb.payments.listings import find_listings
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
        select(submissions, person.started_at, person.finished_at)
        .join_from(submissions, participants)
        .where(person.kind == Kind.PROLIFIC, person.status == Progress.COMPLETED)
        .where(person.finished_at > person.started_at)
    )
    with study.read() as db:
        finishers = db.execute(query).all()
        drafts = {listing.study_id: listing.drafted for listing in find_listings(db)}
    if not finishers:
        return None
    minutes = median((row.finished_at - row.started_at).total_seconds() for row in finishers) / 60
    hourly = median(row.offered_cents for row in finishers) * 60 / minutes
    # The settings may have changed since a study was published. They stand for one made by hand.
    used = [drafts.get(study_id) for study_id in sorted({row.study_id for row in finishers})]
    return PayFacts(
        rewards=tuple(sorted({(row.offered_cents, row.currency) for row in finishers})),
        median_minutes=minutes,
        hourly_cents=hourly if len({row.currency for row in finishers}) == 1 else None,
        countries=_union([one["countries"] if one else offer.countries for one in used]),
        first_languages=_union(
            [one["first_languages"] if one else offer.first_languages for one in used]
        ),
    )


def _union(filters: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """Join the choices of several studies. If one admitted anyone, so does the whole."""
    if not all(filters):
        return ()
    return tuple(dict.fromkeys(choice for choices in filters for choice in choices))
