"""All that is needed to answer “it crashed, pay me”."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, select

from studydb.db.tables import participants, submissions
from studydb.errors import StudyError
from studydb.participants import roster
from studydb.participants.places import places
from studydb.participants.submissions import APPROVED
from studydb.payments import pay
from studydb.study import Study
from thinkcost.webexp.admin import words
from thinkcost.webexp.task.links import resume_link


@dataclass(frozen=True)
class Profile:
    person: Row[Any]
    facts: dict[str, object]  # none or empty where they don't apply
    is_owed: bool
    pay: str
    bonus_line: str | None  # unless approval will pay them
    resume_link: str | None


def profile(study: Study, who: str, base: str | None = None) -> Profile:
    """`base` is the server's address, for a study that has no public one."""
    places(study)  # brings the verdicts up to the rules
    with study.read() as db:
        number = roster.find(db, study, who).id
        person = next(iter(roster.roll(db, study, participants.c.id == number)), None)
        if person is None:
            raise StudyError("That is a preview, which is unpaid and which no analysis uses.")
        theirs = select(submissions.c.person_hash).where(submissions.c.participant == number)
        query = select(submissions).where(submissions.c.person_hash.in_(theirs))
        entered = db.execute(query.order_by(submissions.c.id)).all()

    facts: dict[str, object] = {
        "Standing": words.standing(person),
        "Set aside because": person.set_aside,
        "Block": person.block and f"{person.block}{' (pilot)' * (person.kind == 'pilot')}",
        "Trials saved": words.progress(person),
        "Started": person.started_at and words.moment(person.started_at),
        "Last contact": person.last_seen_at
        and f"{words.moment(person.last_seen_at)} ({words.ago(person.last_seen_at)})",
        "Times opened": person.visits,
        "Browser": person.browser,
        "Flags": "; ".join(words.FLAGS.get(flag, flag) for flag in person.flags) or "none",
        "Prolific id": entered and (entered[0].prolific_pid or "dropped"),
    }
    for count, row in enumerate(entered, 1):
        status = (row.status or "not yet synced").lower()
        code = f", code {row.entered_code}" if row.entered_code else ""
        turned_away = "" if row.participant else ", given no second block"
        name = "Submission" if count == 1 else f"Submission {count}"
        facts[name] = f"{row.submission_id or 'id dropped'} ({status}{code}{turned_away})"

    currency = study.settings.prolific.currency
    bonus = sum(row.bonus_cents for row in entered)
    said = [f"Paid {pay.money(bonus, currency)} as a bonus."] if bonus else []
    if any(row.status in APPROVED for row in entered):
        said.append("Approved on Prolific.")
    debts = pay.owed(study, person.label)
    said += [f"Owed {pay.money(d.cents, currency)}: {pay.ROUTES[d.route]}." for d in debts]
    link = resume_link(study, person.label, study.settings.server.public_url or base)
    routes = ("bonus",) if person.status == "completed" else ("bonus", "review", "wait")
    return Profile(
        person,
        facts,
        is_owed=bool(debts),
        pay=" ".join(said) or "Nothing is owed.",
        bonus_line=next(
            (d.bonus_line for d in debts if d.route in routes and d.prolific_pid), None
        ),
        resume_link=link if entered else None,
    )
