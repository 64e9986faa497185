"""Stores what a participant does. Each step is safe to repeat, and the first answer stands."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from statistics import pstdev
from typing import Any

from sqlalchemy import Connection, select

from studydb.db import texts
from studydb.db.tables import now, participants, trials
from studydb.participants.record import Participant
from studydb.participants.state import Writer, writing
from studydb.settings.design import Wording
from studydb.study import Study
from thinkcost.webexp.task.bodies import Answer, Check, Finish
from thinkcost.webexp.task.plan import Step
from thinkcost.webexp.task.refusals import Refusal

CHECK_TRIES = 2
# People's ln RT has a standard deviation of about 0.4.
UNIFORM_BELOW_SD, UNIFORM_FROM_TRIALS = 0.1, 10

Save = tuple[str, Sequence[Answer]]  # a participant's label, and their answers


def hear_from(writer: Writer, label: str, at: datetime | None = None) -> Participant:
    for person in writer.touch([label], at):
        return person
    raise Refusal("unknown")


def wording_of(db: Connection, person: Participant) -> Wording:
    """What they started with, whatever has been edited since."""
    assert person.wording_hash
    return Wording.model_validate(texts.fetch(db, person.wording_hash))


def saved_positions(db: Connection, person: Participant) -> Sequence[int]:
    return db.scalars(select(trials.c.position).where(trials.c.participant == person.id)).all()


def open_visit(writer: Writer, person: Participant, *, webdriver: bool) -> Participant:
    person = writer.change(person.id, visits=participants.c.visits + 1, last_seen_at=now())
    return _flag(writer, person, ["webdriver"] if webdriver else [])


def check(writer: Writer, person: Participant, request: Check) -> Participant:
    if person.status != "started" or person.check_passed or request.attempt <= person.check_tries:
        return person
    passed = request.choice == wording_of(writer.db, person).comprehension.answer
    person = writer.change(person.id, check_tries=person.check_tries + 1, check_passed=passed)
    if passed or person.check_tries < CHECK_TRIES:
        return person
    return _end(writer, person, "failed_comprehension")


def save_all(study: Study, saves: Sequence[Save]) -> list[Participant | Refusal]:
    """One transaction. For each save: the participant, or why that save alone was refused."""
    outcomes: list[Participant | Refusal] = []
    accepted: dict[str, list[Answer]] = defaultdict(list)
    rows = []
    with writing(study) as writer:
        people = {person.label: person for person in writer.touch([label for label, _ in saves])}
        for label, answers in saves:
            try:
                rows += _trial_rows(people.get(label), answers)
                accepted[label] += answers
                outcomes.append(people[label])
            except Refusal as refusal:
                outcomes.append(refusal)
        writer.add_trials(rows)
        for label, answers in accepted.items():
            person = _flag_answers(writer, people[label], answers)
            # So closing the tab after the last trial costs nobody their place or their pay.
            if any(answer.position == len(person.plan) - 1 for answer in answers):
                _complete_if_whole(writer, person)
    return outcomes


def finish(writer: Writer, person: Participant, request: Finish) -> Participant:
    """The page sends all that it holds once more, which makes up for any save that was lost."""
    writer.add_trials(_trial_rows(person, request.answers))
    person = _complete_if_whole(writer, _flag_answers(writer, person, request.answers))
    if request.comment.strip() and not person.comment:
        return writer.change(person.id, comment=request.comment.strip())
    return person


def withdraw(writer: Writer, person: Participant) -> Participant:
    if person.status in ("started", "completed"):
        return _end(writer, person, "withdrawn")
    return person


def _trial_rows(person: Participant | None, answers: Sequence[Answer]) -> list[dict[str, Any]]:
    if person is None:
        raise Refusal("unknown")
    if not person.check_passed or person.status == "withdrawn":
        raise Refusal("not_started")
    if any(answer.position >= len(person.plan) for answer in answers):
        raise Refusal("not_planned")
    return [_trial_row(person, answer) for answer in answers]


def _trial_row(person: Participant, answer: Answer) -> dict[str, Any]:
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


def _complete_if_whole(writer: Writer, person: Participant) -> Participant:
    if person.status != "started":
        return person
    mine = select(*trials.c["phase", "rt_ms"]).where(trials.c.participant == person.id)
    rows = writer.db.execute(mine).all()
    if len(rows) < len(person.plan):
        return person
    ln_rts = [math.log(row.rt_ms) for row in rows if row.phase == "main"]
    if len(ln_rts) >= UNIFORM_FROM_TRIALS and pstdev(ln_rts) < UNIFORM_BELOW_SD:
        person = _flag(writer, person, ["uniform_rts"])
    return _end(writer, person, "completed")


def _end(writer: Writer, person: Participant, status: str) -> Participant:
    return writer.change(person.id, status=status, finished_at=participants.c.last_seen_at)


def _flag_answers(writer: Writer, person: Participant, answers: Sequence[Answer]) -> Participant:
    scripted = ["scripted_keys" for answer in answers if answer.scripted]
    return _flag(writer, person, scripted + ["copied" for answer in answers if answer.copied])


def _flag(writer: Writer, person: Participant, signs: Iterable[str]) -> Participant:
    flags = {*person.flags, *signs}
    return person if flags == set(person.flags) else writer.change(person.id, flags=sorted(flags))
