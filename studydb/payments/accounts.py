"""Each participant's account, worked out from the rows whenever it is asked for."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from fractions import Fraction

from sqlalchemy import Connection, case, func, select

from studydb.db import tables as t
from studydb.participants.record import Progress
from studydb.participants.submissions import Submission, SubmissionStatus, find_submissions
from studydb.payments.rates import money
from studydb.payments.rule import OWED, Route, Ruling, bonus_recorded, decide

APPROVED_BY_ITSELF_AFTER = timedelta(days=21)


class ListState(StrEnum):
    """Where a list of bonuses stands."""

    OUT = "out"  # handed out, for the experimenter to paste into Prolific
    SENT = "sent"  # with the token, and Prolific doesn't show it yet
    PAID = "paid"
    CANCELLED = "cancelled"


# Nobody knows yet whether such a list is paid, so its participants are paid in no other way.
OPEN = {ListState.OUT: Route.LISTED, ListState.SENT: Route.SENT}


@dataclass(frozen=True)
class Account:
    """What one participant has been paid and is still owed."""

    participant: int
    label: str
    submissions: list[Submission]  # their own, and then any later ones
    ruling: Ruling  # it takes no notice of open lists
    bonus_cents: int  # paid so far
    shown_cents: int  # the bonuses that Prolific shows
    recorded_cents: int  # the bonuses that are recorded here
    open_list: ListState | None  # the state of an open list that they are on

    @property
    def route(self) -> Route:
        if self.open_list and self.ruling.route in OWED:
            return OPEN[self.open_list]
        return self.ruling.route

    @property
    def cents(self) -> int:
        """What is still owed."""
        return self.ruling.owed_cents

    @property
    def is_owed(self) -> bool:
        """Whether anything is still owed, even if the sum is unknown."""
        return bool(self.cents) or self.route == Route.PARTLY_PAID

    @property
    def owed(self) -> str:
        """What is still owed, in words."""
        if self.route == Route.PARTLY_PAID:
            return "an unknown sum"
        return money(self.cents, self.currency) if self.cents else "nothing"

    @property
    def currency(self) -> str:
        return self.submissions[0].currency

    @property
    def prolific_pid(self) -> str | None:
        """None once the ids are dropped."""
        return self.ruling.through.prolific_pid

    @property
    def study_id(self) -> str:
        return self.ruling.through.study_id

    @property
    def in_review(self) -> list[Submission]:
        return [one for one in self.submissions if one.status == SubmissionStatus.AWAITING_REVIEW]

    @property
    def unearned(self) -> list[Submission]:
        """Their submissions in review whose approval would overpay them."""
        earned = self.ruling.through if self.route == Route.APPROVE else None
        return [one for one in self.in_review if one is not earned]

    @property
    def deadline(self) -> datetime | None:
        """When Prolific approves a submission of theirs by itself."""
        first = min((one.submitted_at for one in self.in_review), default=None)
        return first and first + APPROVED_BY_ITSELF_AFTER

    def __str__(self) -> str:
        text = f"{self.label} ({self.prolific_pid or 'id dropped'}) is owed {self.owed}: "
        text += self.route.reason
        if self.deadline:
            text += f". Prolific approves it by itself on {day(self.deadline)}"
        return text


def read_accounts(db: Connection) -> list[Account]:
    """Work out the account of everyone who came from Prolific, in order of arrival."""
    own, later = {}, defaultdict(list)
    for submission in find_submissions(db):
        if submission.participant:
            own[submission.participant] = submission
        else:
            later[submission.person_hash].append(submission)

    payments, open_lists = defaultdict(list), {}
    lines = select(t.bonuses, t.bonus_lists.c.state).join(t.bonus_lists)
    for line in db.execute(lines):
        if line.state == ListState.PAID:
            payments[line.participant].append((line.shown_before_cents, line.cents))
        elif line.state in OPEN:
            open_lists[line.participant] = ListState(line.state)

    found, answered = [], _answered_by_the_unfinished(db)
    people = select(*t.participants.c["id", "label", "status", "planned"]).join(t.submissions)
    for person, label, status, planned in db.execute(people.order_by(t.participants.c.id)):
        if person not in own:
            continue  # they arrived between the queries
        done = None
        if status == Progress.COMPLETED:
            done = Fraction(1)
        elif person in answered:
            done = Fraction(answered[person], planned)
        theirs = [own[person], *later[own[person].person_hash]]
        shown = sum(one.shown_bonus_cents for one in theirs)
        recorded = bonus_recorded(payments[person])
        bonus = max(shown, recorded)  # a bonus that is both shown and recorded counts once
        ruling = decide(theirs[0], theirs[1:], done, bonus)
        found.append(
            Account(person, label, theirs, ruling, bonus, shown, recorded, open_lists.get(person))
        )
    return found


def day(moment: datetime) -> str:
    return f"{moment.day} {moment:%B %Y}"


def _answered_by_the_unfinished(db: Connection) -> dict[int, int]:
    """Count the main trials of each participant who has saved some trial but not all."""
    unfinished = select(t.participants.c.id).where(t.participants.c.status != Progress.COMPLETED)
    main = func.count(case((t.trials.c.phase == "main", 1)))
    query = select(t.trials.c.participant, main).where(t.trials.c.participant.in_(unfinished))
    return {row[0]: row[1] for row in db.execute(query.group_by(t.trials.c.participant))}
