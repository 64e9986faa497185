"""All that is needed to answer “it crashed, pay me”."""

from dataclasses import dataclass

from studydb.participants import roster, submissions
from studydb.participants.record import Kind
from studydb.payments import pay
from studydb.payments.rates import money
from studydb.study import Study
from thinkcost.webexp.admin import words
from thinkcost.webexp.task.links import resume_link


@dataclass(frozen=True)
class Profile:
    entry: roster.RosterEntry
    facts: dict[str, object]  # none or empty where they don't apply
    account: pay.Account | None
    resume_link: str | None

    @property
    def is_owed(self) -> bool:
        return self.account is not None and self.account.route in pay.OWED

    @property
    def pay(self) -> str:
        if (account := self.account) is None:
            return "Nothing is owed."
        owed = f"Owed {money(account.cents, account.currency)}" if self.is_owed else "Not owed"
        said = [f"{owed}: {account.route.reason}."]
        if account.bonus_cents:
            said.append(f"Paid {money(account.bonus_cents, account.currency)} as a bonus.")
        if account.deadline:
            said.append(f"Prolific approves it by itself on {account.deadline:%Y-%m-%d}.")
        return " ".join(said)


def profile(study: Study, who: str, base: str | None = None) -> Profile:
    """`base` is the server's address, for a study that has no public one."""
    entry = roster.look_up(study, who)
    one = entry.participant
    with study.read() as db:
        entered = submissions.of_participant(db, one.id)

    facts: dict[str, object] = {
        "Status": entry.status,
        "Set aside because": one.set_aside,
        "Block": one.block and f"{one.block}{' (pilot)' * (one.kind == Kind.PILOT)}",
        "Trials saved": entry.progress,
        "Started": one.started_at and words.moment(one.started_at),
        "Last contact": one.last_seen_at
        and f"{words.moment(one.last_seen_at)} ({words.ago(one.last_seen_at)})",
        "Times opened": one.visits,
        "Browser": one.browser,
        "Flags": "; ".join(words.FLAGS.get(flag, flag) for flag in one.flags) or "none",
        "Prolific id": entered and (entered[0].prolific_pid or "dropped"),
    }
    for count, submission in enumerate(entered, 1):
        notes = [(submission.status or "not yet synced").lower()]
        notes += [f"code {submission.entered_code}"] if submission.entered_code else []
        notes += [] if submission.participant else ["given no second block"]
        name = "Submission" if count == 1 else f"Submission {count}"
        facts[name] = f"{submission.submission_id or 'id dropped'} ({', '.join(notes)})"

    link = resume_link(study, one.label, study.settings.server.public_url or base)
    return Profile(entry, facts, pay.account(study, one.label), link if entered else None)
