"""Stores what a participant does. Each step is safe to repeat, and the first answer stands."""

import math
import re
from collections.abc import Iterable, Sequence
from statistics import pstdev

from sqlalchemy import Connection, select

from studydb.db.tables import now, participants, trials
from studydb.design.formats import Choice, ResponseFormat
from studydb.design.scoring import is_correct
from studydb.participants.answers import Answer, Check, Finish, Save
from studydb.participants.plan import Phase, Step, items_at, steps_of, wording_of
from studydb.participants.record import Flag, Participant, Progress
from studydb.participants.refusals import Reason, Refusal
from studydb.participants.state import Writer
from studydb.participants.submissions import PROLIFIC_ID

CHECK_TRIES = 2
# People's ln RT has a standard deviation of about 0.4.
UNIFORM_BELOW_SD, UNIFORM_FROM_TRIALS = 0.1, 10


def stored_rts(db: Connection, person: Participant) -> dict[int, float]:
    """Give their stored response times, by position."""
    theirs = select(*trials.c["position", "rt_ms"]).filter_by(participant=person.id)
    return dict(db.execute(theirs).all())


def open_visit(writer: Writer, person: Participant, *, webdriver: bool) -> Participant:
    person = writer.change(
        person.id, visits=participants.c.visits + 1, last_seen_at=now(), turned_away=False
    )
    return _flag(writer, person, [Flag.WEBDRIVER] if webdriver else [])


def check_comprehension(writer: Writer, person: Participant, request: Check) -> Participant:
    if person.status != Progress.STARTED or person.check_passed:
        return person
    passed = request.choice == wording_of(writer.db, person).comprehension.answer
    # A wrong try that is not new was sent twice. A right one is another tab's.
    if request.attempt <= person.check_tries and not passed:
        return person
    person = writer.change(person.id, check_tries=person.check_tries + 1, check_passed=passed)
    if passed or person.check_tries < CHECK_TRIES:
        return person
    return _end(writer, person, Progress.FAILED_COMPREHENSION)


def save(writer: Writer, person: Participant, request: Save) -> Participant:
    person = _store(writer, _at_work(person), request)
    # The last trial completes them, so closing the tab then costs them neither place nor pay.
    if len(steps_of(person)) - 1 in {answer.position for answer in request.answers}:
        return _complete_if_whole(writer, person)
    return person


def finish(writer: Writer, person: Participant, request: Finish) -> Participant:
    """Store the last request. It has all their answers again, to make up for any lost save."""
    person = _store(writer, _at_work(person), request)
    person = _complete_if_whole(writer, person)
    person = _store_closing_answers(writer, person, request)
    if request.comment.strip() and not person.comment:
        return writer.change(person.id, comment=request.comment.strip())
    return person


def withdraw(writer: Writer, person: Participant, unsent: Save | None = None) -> Participant:
    """End their task. Their answers are stored all the same, since their pay goes by them."""
    if unsent and person.check_passed:
        person = _store(writer, person, unsent)
    if person.status in (Progress.STARTED, Progress.COMPLETED):
        return _end(writer, person, Progress.WITHDRAWN)
    return person


def decline(writer: Writer, person: Participant) -> Participant:
    """Withdraw someone who consented in one tab and refused in another, unless they have ended."""
    person = writer.touch(person.label)
    return withdraw(writer, person) if person.status == Progress.STARTED else person


def turn_away(writer: Writer, person: Participant) -> Participant:
    """Free the place of someone whose device can't run the task. They may return on another."""
    return writer.change(person.id, turned_away=True)


def _store_closing_answers(writer: Writer, person: Participant, request: Finish) -> Participant:
    """An answer that doesn't fit its question is dropped, so that it never holds up their pay."""
    if not request.questions or person.attributes or person.free_text:
        return person
    attributes, free_text = {}, {}
    for question in wording_of(writer.db, person).questions:
        answer = request.questions.get(question.name, "")
        if not question.accepts(answer):
            continue
        if question.type == "text":
            free_text[question.name] = PROLIFIC_ID.sub(_masked, str(answer).strip())
        else:
            attributes[question.name] = answer
    return writer.change(person.id, attributes=attributes or None, free_text=free_text or None)


def _at_work(person: Participant) -> Participant:
    if not person.check_passed or person.status == Progress.WITHDRAWN:
        raise Refusal(Reason.NOT_STARTED)
    return person


def _store(writer: Writer, person: Participant, save: Save) -> Participant:
    """Store a save's trials, and all else that it tells of the participant."""
    steps, positions = steps_of(person), [answer.position for answer in save.answers]
    if max(positions, default=0) >= len(steps):
        raise Refusal(Reason.NOT_PLANNED)
    superseded = _is_earlier(save.visit, person)
    rows = [
        _trial_row(person, answer, steps[answer.position], item.format, superseded)
        for answer, item in zip(save.answers, items_at(writer.db, steps, positions), strict=True)
    ]
    if late := [answer for answer in save.answers if _is_earlier(answer.visit, person)]:
        person = _mark_second_viewings(writer, person, late)
    if not superseded and (save.paused_before != person.paused_before or person.turned_away):
        person = writer.change(person.id, paused_before=save.paused_before, turned_away=False)
    writer.add_trials(rows)
    return _flag(writer, person, _flags_in(save.answers))


def _is_earlier(visit: int | None, person: Participant) -> bool:
    return visit is not None and visit < person.visits


def _trial_row(
    person: Participant, answer: Answer, step: Step, expected: ResponseFormat, superseded: bool
) -> dict[str, object]:
    """Score an answer. A `superseded` page is one whose task has since been opened elsewhere."""
    choice = _choice(expected, answer, step.rotation)
    shown_earlier = person.seen_until is not None and answer.position <= person.seen_until
    seen_again = shown_earlier and not _is_earlier(answer.visit, person)
    return {
        "participant": person.id,
        "position": answer.position,
        "phase": step.phase,
        "item_version": None if step.phase == Phase.ATTENTION else step.item,
        "choice": choice,
        "correct": is_correct(choice, step.answer) if step.answer else None,
        "rt_ms": answer.rt_ms,
        "first_key_ms": answer.first_key_ms,
        "rotation": step.rotation,
        "key": answer.key,
        "code": answer.code,
        "onset_source": answer.onset,
        "hidden_ms": answer.hidden_ms,
        "seen_before": answer.seen_before or seen_again or superseded,
    }


def _choice(expected: ResponseFormat, answer: Answer, rotation: int) -> str:
    place, text = answer.picked, answer.text
    if isinstance(expected, Choice):
        if text is None and place is not None and place < len(expected.options):
            return expected.stored(expected.letters[place], rotation)
    elif text is not None and place is None:
        # Their id is often on the clipboard, and answers are exported.
        return expected.stored(PROLIFIC_ID.sub(_masked, text), rotation)
    raise Refusal(Reason.NOT_PLANNED)


def _masked(found: re.Match[str]) -> str:
    return found[0] if found[0].isdigit() else "[id]"


def _mark_second_viewings(
    writer: Writer, person: Participant, late: Sequence[Answer]
) -> Participant:
    """Mark the trials that were seen twice, as late answers from an earlier visit reveal."""
    stored = stored_rts(writer.db, person)
    news = {answer.position for answer in late if stored.get(answer.position) != answer.rt_ms}
    if not news:
        return person
    left_on_screen = max(news) + 1
    twice = {*news, left_on_screen}
    writer.revise_trials([{"whose": person.id, "at": at, "seen_before": True} for at in twice])
    return writer.change(person.id, seen_until=max(left_on_screen, person.seen_until or 0))


def _complete_if_whole(writer: Writer, person: Participant) -> Participant:
    if person.status != Progress.STARTED:
        return person
    rts, steps = stored_rts(writer.db, person), steps_of(person)
    if len(rts) < len(steps):
        return person
    main = [math.log(rt) for at, rt in rts.items() if steps[at].phase == Phase.MAIN]
    if len(main) >= UNIFORM_FROM_TRIALS and pstdev(main) < UNIFORM_BELOW_SD:
        person = _flag(writer, person, [Flag.UNIFORM_RTS])
    return _end(writer, person, Progress.COMPLETED)


def _end(writer: Writer, person: Participant, status: Progress) -> Participant:
    return writer.change(person.id, status=status, finished_at=participants.c.last_seen_at)


def _flags_in(answers: Iterable[Answer]) -> Iterable[Flag]:
    for answer in answers:
        if answer.scripted:
            yield Flag.SCRIPTED_KEYS
        if answer.copied:
            yield Flag.COPIED
        if answer.pasted:
            yield Flag.PASTED


def _flag(writer: Writer, person: Participant, signs: Iterable[Flag]) -> Participant:
    flags = {*person.flags, *signs}
    return person if flags == set(person.flags) else writer.change(person.id, flags=sorted(flags))
