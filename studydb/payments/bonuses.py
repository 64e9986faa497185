"""Lists of bonuses, as records: each is handed out or sent, and is then paid or cancelled.

Prolific pays a bonus again each time that it is asked. So a list is stored before anyone sees
it, and while it is open its participants are on no other list.
"""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, func, insert, select, update

from studydb.db import log
from studydb.db import tables as t
from studydb.db.database import lock
from studydb.errors import StudyError
from studydb.payments.accounts import OPEN, Account, ListState, read_accounts
from studydb.payments.rates import money, total
from studydb.payments.rule import Route
from studydb.phrases import counted, some
from studydb.study import Study

LINES_A_LIST = 200  # Prolific's advised maximum
ARRIVES_WITHIN = timedelta(hours=1)  # Prolific pays "in the following minutes"


@dataclass(frozen=True)
class BonusLine:
    account: Account
    cents: int
    shown_before_cents: int

    @property
    def is_shown(self) -> bool:
        """Whether Prolific shows this bonus, on top of all that was paid before it."""
        before = max(self.account.recorded_cents, self.shown_before_cents)
        return self.account.shown_cents >= before + self.cents

    @property
    def problem(self) -> str | None:
        """Why paying this line now would be wrong."""
        account = self.account
        if account.ruling.route == Route.PAID:
            return f"{account.label} has been paid since"
        if account.ruling.route != Route.BONUS:
            return f"the submission of {account.label} has changed on Prolific"
        if account.cents != self.cents:
            return f"{account.label} is now owed {money(account.cents, account.currency)}"
        if not account.prolific_pid:
            return f"the id of {account.label} was dropped"
        return None


@dataclass(frozen=True)
class BonusList:
    """A row of `bonus_lists`, where the columns are described, with its lines."""

    receipt: str
    state: ListState
    made_at: datetime
    people: int
    study_id: str | None
    filename: str | None
    lines: list[BonusLine]

    @property
    def amounts(self) -> dict[int, int]:
        """Cents, by participant."""
        return {line.account.participant: line.cents for line in self.lines}

    @property
    def total(self) -> str:
        return total((line.cents, line.account.currency) for line in self.lines)

    @property
    def text(self) -> str:
        return bonus_text((line.account, line.cents) for line in self.lines)

    @property
    def out_of_date(self) -> str | None:
        """Why a list that is out must not be paid as it stands."""
        if self.state != ListState.OUT:
            return None
        problems = [line.problem for line in self.lines if line.problem]
        if len(self.lines) < self.people:
            problems.append("someone on it was erased")
        return some(problems, 3) or None

    @property
    def is_current(self) -> bool:
        """Whether it is out, and may be paid."""
        return self.state == ListState.OUT and not self.out_of_date

    @property
    def is_arriving(self) -> bool:
        """Whether it was sent so lately that Prolific may yet pay it."""
        return self.state == ListState.SENT and t.now() < self.made_at + ARRIVES_WITHIN

    @property
    def warning(self) -> str | None:
        if why := self.out_of_date:
            return (
                f"Bonus list {self.receipt} is out of date: {why}. Don't pay it. "
                "Record it as paid if you have paid it already, and otherwise cancel it."
            )
        if self.state == ListState.SENT and not self.is_arriving:
            return (
                f"Bonus list {self.receipt} was sent over an hour ago, and no sync has shown it as "
                "paid. Look on Prolific. If it isn't there, cancel it and pay the bonuses again."
            )
        return None

    def __str__(self) -> str:
        return f"{counted(len(self.lines), 'bonus', 'bonuses')}, {self.total} in all"


def bonus_text(lines: Iterable[tuple[Account, int]]) -> str:
    """Write cents as lines for Prolific's bulk bonus, which wants dollars or pounds."""
    return "".join(f"{account.prolific_pid},{cents / 100:.2f}\n" for account, cents in lines)


def batches(accounts: Iterable[Account]) -> list[list[Account]]:
    """Split those who are due a bonus into lists that Prolific takes, each of one study."""
    by_study = defaultdict(list)
    for account in accounts:
        if account.route == Route.BONUS and account.prolific_pid:
            by_study[account.study_id].append(account)
    return [
        due[start : start + LINES_A_LIST]
        for due in by_study.values()
        for start in range(0, len(due), LINES_A_LIST)
    ]


def bonus_lists(study: Study) -> list[BonusList]:
    """Read every list, newest first."""
    with study.read() as db:
        return read_lists(db, read_accounts(db))


def read_lists(db: Connection, accounts: Sequence[Account]) -> list[BonusList]:
    by_participant, lines = {one.participant: one for one in accounts}, defaultdict(list)
    for row in db.execute(select(t.bonuses).order_by(t.bonuses.c.participant)):
        line = BonusLine(by_participant[row.participant], row.cents, row.shown_before_cents)
        lines[row.receipt].append(line)
    return [
        replace(BonusList(**row._asdict(), lines=lines[row.receipt]), state=ListState(row.state))
        for row in db.execute(select(t.bonus_lists).order_by(t.bonus_lists.c.made_at.desc()))
        if lines[row.receipt]  # or everyone on it was erased
    ]


def find_list(lists: Iterable[BonusList], receipt: str) -> BonusList:
    for one in lists:
        if one.receipt == receipt.strip().upper():
            return one
    raise StudyError("No bonus list has that receipt.")


def hand_out(study: Study) -> list[str]:
    """Put everyone who is due a bonus on a new list. Gives the new lists' receipts."""
    receipts = []
    with study.write() as db:
        lock(db, "pay")
        for due in batches(read_accounts(db)):
            # A name is never used twice, so that an old command can't record a new list.
            study_id = due[0].study_id
            named = select(func.count(t.bonus_lists.c.filename)).filter_by(study_id=study_id)
            earlier = db.execute(named).scalar_one()
            name = f"bonuses-{study_id}-{earlier + 1}.csv" if earlier else f"bonuses-{study_id}.csv"
            receipts.append(_add(db, ListState.OUT, _as_owed(due), study_id, name).receipt)
    return receipts


def mark_sent(study: Study, due: Sequence[Account]) -> BonusList:
    """Store a batch before the token pays it, unless something else has paid any of it."""
    with study.write() as db:
        lock(db, "pay")
        still = {(a.participant, a.cents) for a in read_accounts(db) if a.route == Route.BONUS}
        if not still.issuperset((account.participant, account.cents) for account in due):
            raise StudyError("What is owed has just changed, so no more was paid. Ask again.")
        return _add(db, ListState.SENT, _as_owed(due), due[0].study_id)


def mark_refused(study: Study, sent: BonusList) -> None:
    """Cancel a batch that Prolific has clearly refused to pay."""
    with study.write() as db:
        _move(db, sent, ListState.CANCELLED)


def note_shown(study: Study, cents_by_submission: Mapping[int, int]) -> None:
    """Store the bonuses that Prolific shows, and mark as paid each open list that they cover."""
    shown = t.submissions.c.shown_bonus_cents
    with study.write() as db:
        lock(db, "pay")
        for row, cents in cents_by_submission.items():
            if cents:  # bonuses only grow, so a smaller sum is from an older reading
                this = update(t.submissions).where(t.submissions.c.id == row, shown < cents)
                db.execute(this.values(shown_bonus_cents=cents))
        for one in read_lists(db, read_accounts(db)):
            if one.state in OPEN and all(line.is_shown for line in one.lines):
                _move(db, one, ListState.PAID)


def record_paid(study: Study, receipt: str) -> str:
    """Record that a list was paid, even if it is out of date or cancelled. Says what was done."""
    with study.write() as db:
        lock(db, "pay")
        return _record(db, find_list(read_lists(db, read_accounts(db)), receipt))


def record_amounts(study: Study, paid: Mapping[str, int], filename: str, *, again: bool) -> str:
    """Record the bonuses in a file, which gave cents by person hash. Says what was done.

    The file is the list that has its name, or else one that has just its lines. Any other file
    is a payment of its own, and so is this one if it was paid `again`.
    """
    with study.write() as db:
        lock(db, "pay")
        accounts = read_accounts(db)
        by_hash = {one.submissions[0].person_hash: one for one in accounts}
        lines = [BonusLine(by_hash[who], cents, 0) for who, cents in paid.items() if who in by_hash]
        if not lines:
            raise StudyError(f"Nobody in {filename} has taken part, so nothing was recorded.")
        amounts = {line.account.participant: line.cents for line in lines}
        stored = _list_of_file(read_lists(db, accounts), filename, amounts)
        if stored is None or (again and stored.state == ListState.PAID):
            stored = _add(db, ListState.OUT, lines)
        elif stored.amounts != amounts:  # it was edited before it was paid
            before = {line.account.participant: line.shown_before_cents for line in stored.lines}
            lines = [
                replace(line, shown_before_cents=before.get(line.account.participant, 0))
                for line in lines
            ]
            stored = replace(stored, lines=lines)
            _store_lines(db, stored)
        said = _record(db, stored)
        if stored.state == ListState.PAID:
            said += " If you have paid these lines a second time, record that with --again."
    if strangers := len(paid) - len(lines):
        said += f" Left out {counted(strangers, 'line')} that named nobody here."
    return said


def cancel(study: Study, receipt: str) -> str:
    """Record that a list was never paid, so that its bonuses are due again. Says what was done."""
    with study.write() as db:
        lock(db, "pay")
        found = find_list(read_lists(db, read_accounts(db)), receipt)
        if found.state == ListState.CANCELLED:
            raise StudyError(f"Bonus list {found.receipt} is cancelled already.")
        if found.is_arriving:
            raise StudyError(
                f"Prolific may still be paying bonus list {found.receipt}. If it hasn't by "
                f"{found.made_at + ARRIVES_WITHIN:%H:%M} UTC, you can cancel it then."
            )
        _move(db, found, ListState.CANCELLED)
    return f"Cancelled bonus list {found.receipt}: {found}. Don't pay any copy of it."


def _list_of_file(lists: list[BonusList], name: str, amounts: dict[int, int]) -> BonusList | None:
    for one in lists:
        if one.filename == name and (one.state != ListState.PAID or one.amounts == amounts):
            return one
    for state in (ListState.OUT, ListState.PAID, ListState.SENT, ListState.CANCELLED):
        for one in lists:
            if one.state == state and one.amounts == amounts:
                return one
    return None


def _record(db: Connection, found: BonusList) -> str:
    if found.state == ListState.PAID:
        return f"Bonus list {found.receipt} was recorded as paid before, so nothing has changed."
    _move(db, found, ListState.PAID)
    return f"Noted {found}, as paid under receipt {found.receipt}."


def _as_owed(due: Sequence[Account]) -> list[BonusLine]:
    return [BonusLine(account, account.cents, account.shown_cents) for account in due]


def _add(
    db: Connection,
    state: ListState,
    lines: list[BonusLine],
    study_id: str | None = None,
    filename: str | None = None,
) -> BonusList:
    receipt = secrets.token_hex(4).upper()
    new = BonusList(receipt, state, t.now(), len(lines), study_id, filename, lines)
    db.execute(insert(t.bonus_lists), {c.name: getattr(new, c.name) for c in t.bonus_lists.c})
    _store_lines(db, new)
    log.record(db, "bonus list", receipt=receipt, now=state, people=len(lines), amount=new.total)
    return new


def _store_lines(db: Connection, one: BonusList) -> None:
    db.execute(delete(t.bonuses).filter_by(receipt=one.receipt))
    for line in one.lines:
        row = {"cents": line.cents, "shown_before_cents": line.shown_before_cents}
        db.execute(
            insert(t.bonuses),
            row | {"participant": line.account.participant, "receipt": one.receipt},
        )


def _move(db: Connection, one: BonusList, state: ListState) -> None:
    this = update(t.bonus_lists).filter_by(receipt=one.receipt)
    db.execute(this.values(state=state, people=len(one.lines)))
    log.record(db, "bonus list", receipt=one.receipt, now=state)
    if state == ListState.PAID:
        for line in one.lines:
            amount = money(line.cents, line.account.currency)
            log.record(db, "bonus", participant=line.account.label, amount=amount)
