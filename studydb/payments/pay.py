"""Nobody works unpaid: whoever has saved a trial is owed until Prolific or a bonus has paid."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, Literal

from sqlalchemy import Connection, Row, select, update

from studydb.db import log
from studydb.db.database import lock
from studydb.db.tables import listings, participants, submissions, trials
from studydb.errors import StudyError
from studydb.participants.roster import ANSWERED
from studydb.participants.submissions import (
    APPROVED,
    AWAITING_REVIEW,
    PLACE_GIVEN_BACK,
    UNKNOWN,
    person_hash,
)
from studydb.study import Study

FOLDER = "payments"
SIGNS = {"USD": "$", "GBP": "£"}
MINIMUM_CENTS_AN_HOUR = {"USD": 800, "GBP": 600}  # Prolific's
SHARE_FOR_STARTING = 0.2  # of the reward: consent, instructions and practice

Route = Literal["approve", "bonus", "review", "wait", "unknown"]
ROUTES: dict[Route, str] = {
    "approve": "approve their submission",
    "bonus": "pay a bonus",
    "review": "submitted unfinished: approve on Prolific, or ask for a return and pay a bonus",
    "wait": "not submitted as of the last sync",
    "unknown": "Prolific doesn't know them, so it can't pay them",
}


def money(cents: float, currency: str) -> str:
    return f"{SIGNS[currency]}{cents / 100:,.2f}"


@dataclass(frozen=True)
class Debt:
    label: str
    prolific_pid: str | None  # the ids are none once dropped
    study_id: str | None
    submission_id: str | None
    cents: int
    currency: str
    route: Route

    @property
    def bonus_line(self) -> str:
        return f"{self.prolific_pid},{self.cents / 100:.2f}"  # Prolific wants whole units here

    def __str__(self) -> str:
        who = f"{self.label} ({self.prolific_pid or 'id dropped'})"
        return f"{who} is owed {money(self.cents, self.currency)}: {ROUTES[self.route]}"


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
    with study.read() as db:
        spans = db.execute(
            select(participants.c.started_at, participants.c.finished_at).where(
                participants.c.kind.in_(("prolific", "pilot")), participants.c.status == "completed"
            )
        ).all()
    seconds = [(end - start).total_seconds() for start, end in spans if end > start]
    if not seconds:
        return advertised(study)
    offer, minutes = study.settings.prolific, median(seconds) / 60
    return HourlyPay(offer.reward_cents * 60 / minutes, offer.currency, minutes, len(seconds))


def owed(study: Study, label: str | None = None) -> list[Debt]:
    """Everyone with saved work who is not yet paid, or just the one person. Excluded or not."""
    with study.read() as db:
        return _debts(db, study, label)


def _debts(db: Connection, study: Study, label: str | None = None) -> list[Debt]:
    offer = study.settings.prolific
    has_work = select(trials).where(trials.c.participant == participants.c.id).exists()
    workers = (
        select(
            *participants.c["id", "label", "status", "planned"], submissions.c.person_hash, ANSWERED
        )
        .join(submissions)
        .where(participants.c.kind != "preview", has_work)
        .order_by(participants.c.id)
    )
    rewards = {row.study_id: row.reward_cents for row in db.execute(select(listings))}
    entered = defaultdict(list)
    for row in db.execute(select(submissions).order_by(submissions.c.id)):
        entered[row.person_hash].append(row)

    debts = []
    for person in db.execute(workers.where(participants.c.label == label) if label else workers):
        rows = entered[person.person_hash]
        if any(row.status in APPROVED for row in rows):
            continue
        share = 1 if person.status == "completed" else min(1, person.answered / person.planned)
        route, row = _route(person, rows, finished=share == 1)
        reward = rewards.get(row.study_id, offer.reward_cents)
        fair = math.ceil(round(reward * (SHARE_FOR_STARTING + (1 - SHARE_FOR_STARTING) * share), 6))
        if (cents := fair - sum(row.bonus_cents for row in rows)) > 0:
            ids = row.prolific_pid, row.study_id, row.submission_id
            cents = fair if route == "approve" else cents  # approval can't pay a part
            debts.append(Debt(person.label, *ids, cents, offer.currency, route))
    return debts


def _route(person: Any, rows: Sequence[Row[Any]], *, finished: bool) -> tuple[Route, Row[Any]]:
    """How to pay, and through which of their submissions."""
    own = next(row for row in rows if row.participant == person.id)
    awaiting = next((row for row in (own, *rows) if row.status == AWAITING_REVIEW), None)
    if awaiting and finished:
        return "approve", awaiting
    if own.status == UNKNOWN:
        return "unknown", own
    if person.status == "withdrawn" and not finished:
        return "bonus", own  # their code asks them to return the study
    if awaiting:
        return "review", awaiting
    # While any submission may yet be approved, a bonus could pay twice.
    is_over = all(row.status in (*PLACE_GIVEN_BACK, UNKNOWN) for row in rows)
    return "bonus" if is_over else "wait", own


def lists(debts: Sequence[Debt], route: Route) -> dict[str, str]:
    """By Prolific study, what to paste into its bulk approval or bulk bonus box."""
    texts: dict[str, str] = defaultdict(str)
    for debt in debts:
        if debt.route == route and debt.prolific_pid and debt.study_id:
            line = debt.bonus_line if route == "bonus" else debt.prolific_pid
            texts[debt.study_id] += line + "\n"
    return dict(texts)


def write_lists(study: Study) -> dict[Path, int]:
    """Each file, and the people in it. Earlier lists go, lest one be paid a second time."""
    folder, debts = study.folder / FOLDER, owed(study)
    folder.mkdir(mode=0o700, exist_ok=True)
    names: dict[Route, str] = {"approve": "approve-{}.txt", "bonus": "bonuses-{}.csv"}
    written = {}
    for route, name in names.items():
        for earlier in folder.glob(name.format("*")):
            earlier.unlink()
        for study_id, text in lists(debts, route).items():
            path = folder / name.format(study_id)
            path.write_text(text)
            written[path] = text.count("\n")
    return written


def record_bonuses(study: Study, paid: str) -> int:
    """Note a bonus list as paid, and count its people who were still owed. Safe to repeat."""
    amounts = {}
    for number, line in enumerate(paid.splitlines(), 1):
        if found := re.fullmatch(
            r"([0-9a-fA-F]{24}) *, *([0-9]{1,4}(\.[0-9]{1,2})?)", line.strip()
        ):
            amounts[found[1].lower()] = round(float(found[2]) * 100)
        elif line.strip():
            raise StudyError(f"Line {number} of the bonus list is not like PROLIFIC_ID,1.50.")
    with study.write() as db:
        lock(db, "pay")
        settled = 0
        for debt in _debts(db, study):
            if (amount := amounts.get(debt.prolific_pid or "")) is None:
                continue
            theirs = submissions.c.person_hash == person_hash(study, str(debt.prolific_pid))
            own = theirs & submissions.c.participant.is_not(None)
            noted = db.execute(select(submissions.c.bonus_cents).where(own)).scalar_one()
            if amount == noted != debt.cents:  # an old list, from before they did more work
                continue
            cents = min(debt.cents, amount)
            db.execute(update(submissions).where(own).values(bonus_cents=noted + cents))
            log.record(db, "bonus", participant=debt.label, amount=money(cents, debt.currency))
            settled += 1
    return settled
