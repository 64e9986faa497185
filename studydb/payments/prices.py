"""Prices that await the experimenter's yes. Each can be accepted once, on whichever host."""

import secrets
from datetime import datetime, timedelta
from enum import StrEnum

from pydantic import BaseModel

from studydb.db import meta
from studydb.db.database import lock
from studydb.db.tables import now
from studydb.fingerprints import OutOfDate
from studydb.study import Study

GOOD_FOR = timedelta(hours=1)


class Expense(StrEnum):
    PUBLISH = "publish"  # or resume
    TOP_UP = "top-up"  # or restart
    APPROVE = "approve"
    BONUS = "bonus"


class StalePrice(OutOfDate):
    def __init__(self, why: str = "It has been accepted already, or is out of date.") -> None:
        super().__init__(f"Nothing was spent at that price. {why}")


class Price(BaseModel, frozen=True):
    """The most that would be spent, and on what."""

    spending: Expense
    text: str
    button: str  # such as "Resume for $10.67"
    cents: int
    made_from: str = ""  # the fingerprint of the Prolific study and the settings
    study_id: str = ""
    places: int = 0  # the total after a top-up
    amounts: dict[int, int] = {}  # cents, by the participant whom it pays
    token: str = ""  # accepts it, once it is issued


class _Pending(BaseModel):
    price: Price
    expires_at: datetime


def issue(study: Study, price: Price) -> Price:
    """Store a price in place of the last of its kind, and give it its token."""
    key = f"price {price.spending}"
    with study.write() as db:
        lock(db, "prices")
        last = _pending(meta.get(db, key))
        # Two tabs that show the same price share a token, so that either can accept it.
        if last and last.price.model_copy(update={"token": ""}) == price:
            price = last.price
        else:
            price = price.model_copy(update={"token": secrets.token_hex(16)})
        pending = _Pending(price=price, expires_at=now() + GOOD_FOR)
        meta.put(db, key, pending.model_dump(mode="json"))
    return price


def take(study: Study, token: str) -> Price:
    """Use a price up. That is committed before any money moves, so only one caller gets it."""
    with study.write() as db:
        lock(db, "prices")
        for spending in Expense:
            pending = _pending(meta.get(db, f"price {spending}"))
            if pending and pending.price.token == token:
                meta.put(db, f"price {spending}", {})
                return pending.price
    raise StalePrice


def _pending(stored: object) -> _Pending | None:
    pending = _Pending.model_validate(stored) if stored else None
    return pending if pending and pending.expires_at > now() else None
