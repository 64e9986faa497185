"""Stores what a participant does. Each step is safe to repeat, and the first answer stands."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from statistics import pstdev
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select, update

from studydb.db import texts
from studydb.db.database import insert_new
from studydb.db.tables import now, participants, trials
from studydb.participants import verdicts
from studydb.settings.design import Wording
from studydb.study import Study
from thinkcost.webexp.task.bodies import Answer, Check, Finish
from thinkcost.webexp.task.plan import Step
from thinkcost.webexp.task.refusals import Refusal

CHECK_TRIES = 2
# People's ln RT has a standard deviation of about 0.4.
UNIFORM_BELOW_SD, UNIFORM_FROM_TRIALS = 0.1, 10

Save = tuple[str, Sequence[Answer]]  # a participant's label, and their answers

_HEAR_FROM = (
    update(participants)
    .where(participants.c.label.in_(bindparam("labels")))
    .values(last_seen_at=bindparam("at"))
)
_HEAR_FROM_SAVERS = _HEAR_FROM.returning(
    *participants.c["id", "label", "status", "check_passed", "plan", "flags", "visits"]
)


def hear_from(db: Connection, label: str, at: datetime | None = None) -> Row[Any]:
    """Keeps the person's place. It locks their row too, so two tabs take turns."""
    person = db.execute(
        _HEAR_FROM.returning(participants), {"labels": [label], "at": at or now()}
    ).first()
    if person is None:
        raise Refusal("unknown")
    return person


def wording_of(db: Connection, person: Row[Any]) -> Wording:
    """What they started with, whatever has been edited since."""
    return Wording.model_validate(texts.fetch(db, person.wording_hash))


def saved_positions(db: Connection, person: Row[Any]) -> Sequence[int]:
    return db.scalars(select(trials.c.position).where(trials.c.participant == person.id)).all()


def open_visit(db: Connection, person: Row[Any], *, webdriver: bool) -> Row[Any]:
    person = _change(db, person, visits=participants.c.visits + 1, last_seen_at=now())
    return _flag(db, person, ["webdriver"] if webdriver else [])


def check(db: Connection, study: Study, person: Row[Any], request: Check) -> Row[Any]:
    if person.status != "started" or person.check_passed or request.attempt <= person.check_tries:
        return person
    passed = request.choice == wording_of(db, person).comprehension.answer
    person = _change(db, person, check_tries=person.check_tries + 1, check_passed=passed)
    if passed or person.check_tries < CHECK_TRIES:
        return person
    return _end(db, study, person, "failed_comprehension")


def save_all(study: Study, saves: Sequence[Save]) -> list[Row[Any] | Refusal]:
    """One transaction. For each save: the participant, or why that save alone was refused."""
    outcomes: list[Row[Any] | Refusal] = []
    accepted: dict[str, list[Answer]] = defaultdict(list)
    rows = []
    with study.write() as db:
        heard = db.execute(
            _HEAR_FROM_SAVERS, {"labels": [label for label, _ in saves], "at": now()}
        )
        people = {person.label: person for person in heard}
        for label, answers in saves:
            try:
                rows += _trial_rows(people.get(label), answers)
                accepted[label] += answers
                outcomes.append(people[label])
            except Refusal as refusal:
                outcomes.append(refusal)
        insert_new(db, trials, rows)
        for label, answers in accepted.items():
            person = _flag_answers(db, people[label], answers)
            # So closing the tab after the last trial costs nobody their place or their pay.
            if any(answer.position == len(person.plan) - 1 for answer in answers):
                _complete_if_whole(db, study, person)
    return outcomes


def finish(db: Connection, study: Study, person: Row[Any], request: Finish) -> Row[Any]:
    """The page sends all that it holds once more, which makes up for any save that was lost."""
    insert_new(db, trials, _trial_rows(person, request.answers))
    person = _complete_if_whole(db, study, _flag_answers(db, person, request.answers))
    if request.comment.strip() and not person.comment:
        return _change(db, person, comment=request.comment.strip())
    return person


def withdraw(db: Connection, study: Study, person: Row[Any]) -> Row[Any]:
    if person.status in ("started", "completed"):
        return _end(db, study, person, "withdrawn")
    return person


def _trial_rows(person: Row[Any] | None, answers: Sequence[Answer]) -> list[dict[str, Any]]:
    if person is None:
        raise Refusal("unknown")
    if not person.check_passed or person.status == "withdrawn":
        raise Refusal("not_started")
    if any(answer.position >= len(person.plan) for answer in answers):
        raise Refusal("not_planned")
    return [_trial_row(person, answer) for answer in answers]


def _trial_row(person: Row[Any], answer: Answer) -> dict[str, Any]:
    step = Step(*person.plan[answer.position])
    choice = "A" if (answer.side == "left") != step.swapped else "B"
    return {
        "participant": person.id,
        "position": answer.position,
        "phase": step.phase,
        "item_version": None if step.phase == "attention" else step.item,
        "choice": choice,
        "correct": choice == step.answer,
        "rt_ms": answer.rt_ms,
        "rotation": int(step.swapped),
        "key": answer.key,
        "code": answer.code,
        "onset_source": answer.onset,
        "hidden_ms": answer.hidden_ms,
        "seen_before": answer.seen_before,
    }


def _complete_if_whole(db: Connection, study: Study, person: Row[Any]) -> Row[Any]:
    if person.status != "started":
        return person
    mine = select(*trials.c["phase", "rt_ms"]).where(trials.c.participant == person.id)
    rows = db.execute(mine).all()
    if len(rows) < len(person.plan):
        return person
    ln_rts = [math.log(row.rt_ms) for row in rows if row.phase == "main"]
    if len(ln_rts) >= UNIFORM_FROM_TRIALS and pstdev(ln_rts) < UNIFORM_BELOW_SD:
        person = _flag(db, person, ["uniform_rts"])
    return _end(db, study, person, "completed")


def _end(db: Connection, study: Study, person: Row[Any], status: str) -> Row[Any]:
    person = _change(db, person, status=status, finished_at=participants.c.last_seen_at)
    verdicts.judge(db, person.id, study.settings.exclusions)
    return person


def _flag_answers(db: Connection, person: Row[Any], answers: Sequence[Answer]) -> Row[Any]:
    scripted = ["scripted_keys" for answer in answers if answer.scripted]
    return _flag(db, person, scripted + ["copied" for answer in answers if answer.copied])


def _flag(db: Connection, person: Row[Any], signs: Iterable[str]) -> Row[Any]:
    flags = {*person.flags, *signs}
    return person if flags == set(person.flags) else _change(db, person, flags=sorted(flags))


def _change(db: Connection, person: Row[Any], **values: object) -> Row[Any]:
    change = update(participants).where(participants.c.id == person.id).values(values)
    return db.execute(change.returning(participants)).one()
