"""One participant: all that is needed to answer “it crashed, what now?”."""

from collections.abc import Collection
from dataclasses import dataclass

from studydb.participants import roster, submissions, visitors
from studydb.participants.record import Kind, Progress
from studydb.participants.recruiters import uses_prolific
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
    is_paid_here: bool

    @property
    def answers(self) -> dict[str, str]:
        """Their closing answers, or an imported participant's attributes."""
        one = self.entry.participant
        given = [*(one.attributes or {}).items(), *(one.free_text or {}).items()]
        return {name: f"{v:g}" if isinstance(v, float) else str(v) for name, v in given}

    @property
    def advice(self) -> str | None:
        """What to do for someone who has not finished."""
        if self.entry.participant.status != Progress.STARTED or not self.resume_link:
            return None
        if self.entry.standing not in (roster.Standing.UNDER_WAY, roster.Standing.STALLED):
            return None
        return (
            "They have not finished. If their page crashed, send them the resume link, and they "
            "carry on where they stopped. If it gave them an answers file, bring that in."
        )

    @property
    def is_owed(self) -> bool:
        return self.account is not None and self.account.is_owed

    @property
    def pay(self) -> str | None:
        if (account := self.account) is None:
            return "Nothing is owed." if self.is_paid_here else None
        owed = f"Owed {account.owed}" if self.is_owed else "Not owed"
        said = [f"{owed}: {account.route.reason}."]
        if account.bonus_cents:
            said.append(f"Paid {money(account.bonus_cents, account.currency)} as a bonus.")
        if account.deadline:
            said.append(f"Prolific approves it by itself on {account.deadline:%Y-%m-%d}.")
        return " ".join(said)


def profile(study: Study, label: str, unlike: Collection[int], base: str | None = None) -> Profile:
    """Describe one participant. `base` is the address of a server that has no public one."""
    entry = roster.look_up(study, label, unlike)
    one = entry.participant
    with study.read() as db:
        entered = submissions.of_participant(db, one.id)
        by_link, their_id = visitors.came_by_link(db, one.id), visitors.id_of(db, one.id)

    facts: dict[str, object] = {
        "Status": entry.status,
        "Set aside because": one.set_aside,
        "Block": f"{one.block} (pilot)" if one.kind == Kind.PILOT else one.block,
        "Trials saved": entry.progress,
        "Started": one.started_at and words.moment(one.started_at),
        "Last contact": one.last_seen_at
        and f"{words.moment(one.last_seen_at)} ({words.ago(one.last_seen_at)})",
        "Times opened": one.visits,
        "Browser": one.browser,
        "Flags": "; ".join(words.FLAGS.get(flag, flag) for flag in entry.flags) or "none",
        "Id": their_id,
        "Prolific id": entered and (entered[0].prolific_pid or "dropped"),
    }
    for count, submission in enumerate(entered, 1):
        notes = [(submission.status or "not yet synced").lower()]
        notes += [f"code {submission.entered_code}"] if submission.entered_code else []
        notes += [] if submission.participant else ["given no second block"]
        name = "Submission" if count == 1 else f"Submission {count}"
        facts[name] = f"{submission.submission_id or 'id dropped'} ({', '.join(notes)})"

    link = resume_link(study, one.label, study.settings.server.public_url or base)
    can_resume, is_paid_here = entered or by_link, uses_prolific(study) and not by_link
    account = pay.account(study, one.label)
    return Profile(entry, facts, account, link if can_resume else None, is_paid_here)
