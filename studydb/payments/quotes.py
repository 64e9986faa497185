"""A quote stands for exactly one spending, and can be taken up once, on whichever host."""

import secrets
from datetime import datetime, timedelta
from enum import StrEnum

from pydantic import BaseModel
from sqlalchemy import Connection

from studydb.db import meta
from studydb.db.database import lock
from studydb.db.tables import now
from studydb.errors import StudyError
from studydb.payments.listings import Terms
from studydb.study import Study

GOOD_FOR = timedelta(hours=1)


class Spending(StrEnum):
    PUBLISH = "publish"  # or resume
    TOP_UP = "top-up"  # or restart
    APPROVE = "approve"


class StaleQuote(StudyError):
    def __init__(self, why: str = "It has been carried out already, or is out of date.") -> None:
        super().__init__(f"Nothing was spent on that quote. {why}")


class Offer(BaseModel, frozen=True):
    """What would be spent, and on what."""

    spending: Spending
    text: str
    cents: int
    listing: Terms | None = None  # as it stood
    places: int | None = None  # the total after a top-up
    participants: tuple[int, ...] = ()  # to approve


class Quote(Offer, frozen=True):
    token: str
    expires_at: datetime

    def __str__(self) -> str:
        return self.text


def issue(study: Study, offer: Offer) -> Quote:
    """It replaces the last of its kind. If that was for the same thing, both share a token."""
    with study.write() as db:
        lock(db, "quotes")
        last = _open_quote(db, offer.spending)
        same = last and last.model_dump(include=set(Offer.model_fields)) == offer.model_dump()
        token = last.token if last and same else secrets.token_hex(16)
        quote = Quote(**dict(offer), token=token, expires_at=now() + GOOD_FOR)
        meta.put(db, f"quote {offer.spending}", quote.model_dump(mode="json"))
    return quote


def find_quote(study: Study, token: str) -> Quote:
    """Raises StaleQuote unless it can still be carried out."""
    with study.read() as db:
        return _by_token(db, token)


def take(study: Study, token: str) -> Quote:
    """Use the quote up. That is committed before any money moves, so only one caller gets it."""
    with study.write() as db:
        lock(db, "quotes")
        quote = _by_token(db, token)
        meta.put(db, f"quote {quote.spending}", {})
    return quote


def _by_token(db: Connection, token: str) -> Quote:
    for spending in Spending:
        if (quote := _open_quote(db, spending)) and quote.token == token:
            return quote
    raise StaleQuote


def _open_quote(db: Connection, spending: Spending) -> Quote | None:
    stored = meta.get(db, f"quote {spending}")
    quote = Quote.model_validate(stored) if stored else None
    return quote if quote and quote.expires_at > now() else None
