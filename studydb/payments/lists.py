"""Lists to paste into Prolific, and the record of the bonuses that were paid from them."""

import os
import re
import secrets
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import delete, func, insert, select

from studydb.db import log
from studydb.db.database import lock
from studydb.db.tables import bonuses, now, participants, submissions
from studydb.decoding import read_text
from studydb.errors import StudyError
from studydb.participants.submissions import person_hash
from studydb.payments.pay import Account, Route, accounts
from studydb.payments.rates import money
from studydb.phrases import counted
from studydb.study import Study

FOLDER = "payments"
FILENAMES = {Route.APPROVE: "approve-{}.txt", Route.BONUS: "bonuses-{}.csv"}
_LINE = re.compile(r'"?([0-9a-fA-F]{24})"?\s*[,;\t]\s*"?([0-9]{1,4}(?:\.[0-9]{1,2})?)"?')


@dataclass(frozen=True)
class PayList:
    """For the bulk approval or bulk bonus box of one Prolific study."""

    route: Route
    study_id: str
    text: str
    people: int
    cents: int
    stamp: str  # when it was drawn up, which tells a stale list from a new one with the same lines

    @property
    def filename(self) -> str:
        return FILENAMES[self.route].format(self.study_id)


@dataclass(frozen=True)
class Payment:
    """A bonus list that was recorded as paid."""

    receipt: str
    at: datetime
    people: int
    cents: int


@dataclass(frozen=True)
class Recorded:
    people: int
    cents: int
    currency: str
    receipt: str | None  # none if nothing was recorded
    skipped: int  # lines that were recorded before, or that name nobody here

    def __str__(self) -> str:
        noted = f"Noted {counted(self.people, 'bonus', 'bonuses')} as paid"
        if self.receipt:
            noted += f", {money(self.cents, self.currency)} in all, under receipt {self.receipt}"
        if self.skipped:
            noted += f". Left out {counted(self.skipped, 'line')}: noted before, or nobody here"
        return f"{noted}."


def pay_lists(study: Study, route: Route, limit: int | None = None) -> list[PayList]:
    """One for each Prolific study, of at most `limit` lines in all. `route` is APPROVE or BONUS."""
    stamp = now().isoformat()  # before the reading, so that it is before any bonus that that misses
    by_study: dict[str, list[Account]] = defaultdict(list)
    for account in accounts(study, route, limit=limit):
        if account.prolific_pid:
            by_study[account.study_id].append(account)
    return [
        PayList(
            route=route,
            study_id=study_id,
            text="".join(f"{one.bonus_line or one.prolific_pid}\n" for one in due),
            people=len(due),
            cents=sum(one.cents for one in due),
            stamp=stamp,
        )
        for study_id, due in by_study.items()
    ]


def write_lists(study: Study) -> dict[Path, PayList]:
    """Into the study's payments/. Earlier lists go, lest one be paid a second time."""
    folder = study.folder / FOLDER
    folder.mkdir(mode=0o700, exist_ok=True)
    written = {}
    for route, name in FILENAMES.items():
        for earlier in folder.glob(name.format("*")):
            earlier.unlink(missing_ok=True)
        for listed in pay_lists(study, route):
            path = folder / listed.filename
            path.write_text(listed.text)
            os.utime(path, (datetime.fromisoformat(listed.stamp).timestamp(),) * 2)
            written[path] = listed
    return written


def record_bonus_file(study: Study, path: Path) -> Recorded:
    """`record_bonuses` for a file. A list in payments/ has its stamp as its date."""
    ours = path.resolve().parent == (study.folder / FOLDER).resolve()
    stamp = datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat() if ours else None
    recorded = record_bonuses(study, read_text(path), stamp)
    if ours:
        path.unlink(missing_ok=True)
    return recorded


def record_bonuses(study: Study, text: str, stamp: str | None = None) -> Recorded:
    """Note that a bonus list has been paid on Prolific. Repeating this notes nothing more.

    A line is left out if its participant has had a bonus noted since the list's `stamp`, or, for
    a list without one, if they have had a bonus of the same sum.
    """
    amounts = {person_hash(study, pid): cents for pid, cents in _amounts(text).items()}
    drawn_up = None if stamp is None else _moment(stamp)
    receipt, currency = secrets.token_hex(4).upper(), study.settings.prolific.currency
    everyone = select(submissions.c.person_hash, *participants.c["id", "label"]).join(participants)
    noted = []
    with study.write() as db:
        lock(db, "pay")
        earlier = defaultdict(list)
        for bonus in db.execute(select(bonuses)):
            earlier[bonus.participant].append(bonus)
        for person in db.execute(everyone).all():
            cents = amounts.get(person.person_hash)
            if cents and not any(
                bonus.at >= drawn_up if drawn_up else bonus.cents == cents
                for bonus in earlier[person.id]
            ):
                bonus_row = {"participant": person.id, "receipt": receipt, "cents": cents}
                db.execute(insert(bonuses), bonus_row | {"at": now()})
                log.record(db, "bonus", participant=person.label, amount=money(cents, currency))
                noted.append(cents)
    _remove_lists_naming(study, set(_amounts(text)))
    return Recorded(
        people=len(noted),
        cents=sum(noted),
        currency=currency,
        receipt=receipt if noted else None,
        skipped=len(amounts) - len(noted),
    )


def recorded_bonuses(study: Study, limit: int | None = 20) -> list[Payment]:
    """Newest first."""
    at = func.max(bonuses.c.at)
    query = select(bonuses.c.receipt, at, func.count(), func.sum(bonuses.c.cents))
    with study.read() as db:
        found = db.execute(query.group_by(bonuses.c.receipt).order_by(at.desc()).limit(limit))
        return [Payment(receipt, at, people, cents) for receipt, at, people, cents in found]


def undo_bonuses(study: Study, receipt: str) -> int:
    """For a list that was noted but never paid. Counts its participants, who are owed again."""
    receipt = receipt.strip().upper()
    with study.write() as db:
        lock(db, "pay")
        undo = delete(bonuses).filter_by(receipt=receipt)
        people = db.execute(undo).rowcount if receipt.isascii() and receipt.isalnum() else 0
        if not people:
            raise StudyError("No bonus is noted under that receipt. It may be undone already.")
        log.record(db, "undo bonus", receipt=receipt, people=people)
    return people


def _amounts(text: str) -> dict[str, int]:
    """Cents, by Prolific id. Prolific pays each line, so two for one participant add up."""
    amounts: dict[str, int] = defaultdict(int)
    for number, line in enumerate(text.splitlines(), 1):
        if found := _LINE.fullmatch(line.strip()):
            amounts[found[1].lower()] += round(float(found[2]) * 100)
        elif line.strip():
            raise StudyError(f"Line {number} of the bonus list is not like PROLIFIC_ID,1.50.")
    return amounts


def _moment(stamp: str) -> datetime:
    try:
        return datetime.fromisoformat(stamp).astimezone(UTC)
    except (ValueError, OverflowError):
        raise StudyError("That bonus list is out of date. Nothing was noted.") from None


def _remove_lists_naming(study: Study, paid: set[str]) -> None:
    """Whichever way they were paid, a list that still names them would pay them again."""
    for name in FILENAMES.values():
        for path in (study.folder / FOLDER).glob(name.format("*")):
            if paid & set(re.findall("[0-9a-f]{24}", read_text(path).lower())):
                path.unlink(missing_ok=True)
