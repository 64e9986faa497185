"""What the experimenter does on Prolific with a token. Each returns a sentence on what happened.

Each looks at Prolific before it acts, so it is safe to repeat after a time-out. Whatever spends
money first calls `confirm` with the cost. That raises to stop it.
"""

from collections.abc import Callable

from sqlalchemy import select

from studydb.db import log
from studydb.db.tables import submissions
from studydb.errors import StudyError
from studydb.participants.places import places
from studydb.participants.submissions import UNKNOWN
from studydb.payments import pay
from studydb.phrases import counted
from studydb.study import Study
from thinkcost.webexp.prolific import offer, sync, waves
from thinkcost.webexp.prolific.client import Client, Listing

Confirm = Callable[[str], object]


def draft(study: Study, client: Client, *, count: int | None, new_wave: bool) -> str:
    """Make the draft, or bring it up to study.toml."""
    if (rate := pay.advertised(study)).too_low:
        raise StudyError(f"{rate} Raise `reward` under [prolific] in study.toml.")
    if not (offer.entry_link(study).startswith("https://") or study.env("PROLIFIC_API_URL")):
        raise StudyError("`public_url` under [server] must be an https address.")
    project, currency = _project(study, client), study.settings.prolific.currency
    if (theirs := client.balance(project).currency_code) != currency:
        raise StudyError(f"The workspace pays in {theirs}, but study.toml has {currency}.")

    wave = _wave_to_draft(study, client, new_wave)
    name = f"thinkcost {study.keyed_hash('listing')[:8]} wave {wave}"
    count = count or _default_places(study)
    fields = offer.fields(study, count, client.filters(), _earlier_studies(study, wave))
    # The reply to an earlier try may have been lost, with the draft made all the same.
    if made := client.find(project, name):
        listing = client.update(made.id, fields) if made.status == waves.DRAFT else made
    else:
        listing = client.create(fields | {"internal_name": name, "project": project})
    _done(study, wave, listing, "draft")
    if listing.status != waves.DRAFT:
        return f"Wave {wave} is published already, so nothing was changed."
    return (
        f"Drafted wave {wave} as “{name}”: {_terms(study, client, listing)}\n{rate}\n"
        "Preview it on Prolific, then run `thinkcost prolific publish`."
    )


def publish(study: Study, client: Client, confirm: Confirm) -> str:
    """Publish the draft, or resume a paused study."""
    wave, listing = _newest(study, client)
    if listing.status not in (waves.DRAFT, "PAUSED"):
        return f"Wave {wave} is published already ({listing.status.lower()})."
    if all(block.state == "closed" for block in places(study)):
        raise StudyError("Every block is closed. Run `thinkcost blocks open --all` first.")
    if listing.status == "PAUSED":
        confirm(f"Resume wave {wave}, up to its {listing.total_available_places} places.")
        _done(study, wave, client.transition(listing.id, "START"), "resume")
        return f"Wave {wave} is recruiting again."
    terms = (offer.entry_link(study), study.settings.prolific.reward_cents)
    if (listing.external_study_url, listing.reward) != terms:
        raise StudyError("The draft's link or reward is not study.toml's. Draft it again.")
    confirm(f"Publish wave {wave}: {_terms(study, client, listing)}")
    _done(study, wave, client.transition(listing.id, "PUBLISH"), "publish")
    return f"Wave {wave} is published."


def pause(study: Study, client: Client) -> str:
    active = [
        (wave, found) for wave, found in waves.refresh(study, client) if found.status == "ACTIVE"
    ]
    for wave, listing in active:
        _done(study, wave, client.transition(listing.id, "PAUSE"), "pause")
    return "Paused. People already working can finish." if active else "Nothing is recruiting."


def top_up(study: Study, client: Client, confirm: Confirm) -> str:
    """Raise the places to what the open blocks need. It sends a total, so it can't add twice."""
    wave, listing = _newest(study, client)
    if listing.status == waves.DRAFT:
        raise StudyError(f"Wave {wave} is still a draft. Publish it first.")
    sync.from_api(study, client)
    need = waves.need(study)
    if need is None or not need.top_up:
        return str(need or "Prolific hasn't published the study yet.")
    cost = client.cost(listing.reward, need.places - listing.total_available_places)
    confirm(f"{need} That costs {_money(study, cost)} more, with fees.")
    raised = client.update(listing.id, {"total_available_places": need.places})
    _done(study, wave, raised, "top up")
    paused = " It is paused: `thinkcost prolific publish` resumes it." * (raised.status == "PAUSED")
    return f"Wave {wave} has {raised.total_available_places} places.{paused}"


def approve(study: Study, client: Client, confirm: Confirm) -> str:
    """Approve every finisher who awaits review, excluded or not."""
    sync.from_api(study, client)
    due = _approvable(study)
    if not due:
        return "No finisher is awaiting approval."
    total = _money(study, sum(debt.cents for debt in due))
    confirm(f"Approve {counted(len(due), 'submission')}, paying {total}. Approval is final.")
    client.approve([str(debt.submission_id) for debt in due])
    with study.write() as db:
        log.record(db, "approve", submissions=len(due), amount=total)
    sync.from_api(study, client)
    if left := len(set(due) & set(_approvable(study))):
        return f"Prolific is still working on {left} of {len(due)}. Sync again in a few minutes."
    return f"Approved {len(due)}."


def _default_places(study: Study) -> int:
    blocks = places(study)
    if any(block.state == "pilot" for block in blocks):
        raise StudyError("A pilot is open. Say how many people it takes, with --places.")
    if count := offer.places_to_fill(blocks):
        return count
    raise StudyError("No open block needs people. Open another, or give --places.")


def _approvable(study: Study) -> list[pay.Debt]:
    return [debt for debt in pay.owed(study) if debt.route == "approve" and debt.submission_id]


def _project(study: Study, client: Client) -> str:
    if chosen := study.settings.prolific.project:
        return chosen
    found = {
        project.id: f"{workspace.title} / {project.title}"
        for workspace in client.workspaces()
        for project in client.projects(workspace.id)
    }
    if len(found) == 1:
        return next(iter(found))
    choices = "; ".join(f"{key} ({title!r})" for key, title in found.items()) or "make one first"
    raise StudyError(f"Set `project` under [prolific] in study.toml: {choices}.")


def _wave_to_draft(study: Study, client: Client, new_wave: bool) -> int:
    earlier = waves.refresh(study, client)
    if not earlier:
        return 1
    wave, listing = earlier[-1]
    if listing.status == waves.DRAFT:
        return wave
    if not new_wave:
        raise StudyError(
            f"Wave {wave} is published. `thinkcost prolific top-up` gives it more places, "
            "and `draft --new-wave` starts another."
        )
    if listing.status == "ACTIVE":
        raise StudyError(f"Wave {wave} is still recruiting. Run `thinkcost prolific pause` first.")
    return wave + 1


def _earlier_studies(study: Study, wave: int) -> list[str]:
    """Our earlier waves, and studies made by hand that a sync has confirmed."""
    with study.read() as db:
        confirmed = select(submissions.c.study_id).where(submissions.c.status != UNKNOWN)
        ours = {row.study_id for row in waves.waves(db) if row.wave < wave}
        return sorted(ours | set(db.scalars(confirmed)))


def _newest(study: Study, client: Client) -> tuple[int, Listing]:
    if known := waves.refresh(study, client):
        return known[-1]
    raise StudyError("No study has been drafted from here. Run `thinkcost prolific draft`.")


def _terms(study: Study, client: Client, listing: Listing) -> str:
    count, reward = listing.total_available_places, listing.reward
    cost = _money(study, client.cost(reward, count))
    return f"{count} places at {_money(study, reward)} cost {cost} with fees."


def _money(study: Study, cents: int) -> str:
    return pay.money(cents, study.settings.prolific.currency)


def _done(study: Study, wave: int, listing: Listing, action: str) -> None:
    with study.write() as db:
        waves.remember(db, wave, listing)
        log.record(db, action, wave=wave, places=listing.total_available_places)
