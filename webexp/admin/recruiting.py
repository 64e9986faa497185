"""Recruiting on Prolific. Each request to it is background work, since it may be slow."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from flask import Blueprint, abort, flash, render_template, request
from flask.typing import ResponseReturnValue
from pydantic import BaseModel

from studydb.errors import StudyError
from studydb.operations import background, edit, hosts
from studydb.operations.background import Work
from studydb.participants.recruiters import recruiter, uses_prolific
from studydb.payments import listings, pay
from studydb.payments.prices import Expense
from studydb.payments.recruiting import places_needed, purpose
from studydb.phrases import counted, harmless
from studydb.study import Study
from thinkcost.webexp.admin.forms import require_password, start, to_page, uploaded
from thinkcost.webexp.current import current_study
from thinkcost.webexp.prolific import actions, drafts, offer, publishing, sync
from thinkcost.webexp.prolific.client import Client, Refused, has_token

WORKLESS_SHOWN = 20
MAX_PLACES = 100_000

blueprint = Blueprint("recruiting", __name__)


class ProlificControls:
    """What decides which of Prolific's controls make sense now."""

    def __init__(self, study: Study) -> None:
        self.has_token = has_token(study)
        self.listings = listings.listings(study)
        self.need = places_needed(study)
        self.draft = next((one for one in self.listings if one.is_draft), None)
        self.why_outdated = self.draft and drafts.why_outdated(study, self.draft)
        self.chosen_places = drafts.chosen_places(study, self.draft) if self.draft else None
        self.places = self.chosen_places or purpose(study).places  # for the draft, or a new one

    @property
    def has_only_piloted(self) -> bool:
        """Whether the blocks call for a new Prolific study, and not a top-up of the pilot's."""
        return bool(self.need and self.need.is_pilot and self.need.short and not self.draft)

    @property
    def is_live(self) -> bool:
        return any(listing.is_recruiting for listing in self.listings)


class RequestAnswer(BaseModel):
    """What came of a request to Prolific: a sentence, or a price to accept."""

    text: str
    is_refusal: bool = False
    button: str = ""
    token: str = ""
    is_pay: bool = False


@blueprint.before_request
def only_with_prolific() -> ResponseReturnValue | None:
    """Send a study that recruits by link back to its checklist."""
    return None if uses_prolific(current_study()) else to_page("launch.page")


def sync_job(study: Study, tell: sync.Tell, export: Path | None = None, quick: bool = False) -> str:
    """Sync, and say what came of it. That is stored where no erasure looks, so it names nobody."""
    synced = sync.sync(study, export, tell, quick=quick)
    lines = [str(replace(synced, set_aside=[]))]
    for listed in synced.workless[:WORKLESS_SHOWN]:
        lines.append(harmless(f"  {listed.prolific_pid}, code {listed.code or 'none'}"))
    if synced.set_aside:
        unlisted = counted(len(synced.set_aside), "participant")
        lines.append(f"Set aside until a sync finds them on Prolific: {unlisted}.")
    return background.without_ids("\n".join(lines))


def stop_if_closed() -> None:
    """Pause Prolific if every block is now closed, and tell the experimenter how that went."""
    study = current_study()
    if publishing.is_closed(study) and uses_prolific(study):
        start(Work.PAUSE, lambda _: publishing.stop_if_closed(study) or "")
        run = background.latest(study, Work.PAUSE)
        if run and run.state != background.WorkState.RUNNING:
            flash(run.message, "warn")
        else:
            flash("Prolific is being asked to pause. Its page shows how that goes.", "warn")


@blueprint.get("/prolific")
def page() -> str:
    study = current_study()
    has_link = study.settings.server.public_url and recruiter(study).pays
    return render_template(
        "admin/prolific.html",
        recruiting=ProlificControls(study),
        pay=pay.summary(study),
        synced_at=listings.last_synced(study),
        syncing=background.latest(study, Work.SYNC),
        pausing=background.latest(study, Work.PAUSE),
        asking=background.latest(study, Work.PROLIFIC),
        by_hand=offer.by_hand(study) if has_link else None,
    )


@blueprint.post("/prolific/token")
def set_token() -> ResponseReturnValue:
    require_password()
    study, token = current_study(), request.form["token"].strip()
    hosts.require_one_folder(study)
    _check_token(study, token)
    edit.set_prolific_token(study, token)
    flash(
        "Prolific accepts the token. It is saved in the study's .env file, and never shown again."
    )
    return to_page("launch.page" if request.form.get("from") == "launch" else "recruiting.page")


def _check_token(study: Study, token: str) -> None:
    if not token:
        raise StudyError("Paste the token first.")
    published = [one for one in listings.listings(study) if one.wave and not one.is_draft]
    try:
        with Client(study, token=token) as client:
            client.check_token()
            if published:
                client.listing(published[-1].study_id)
    except Refused:
        raise StudyError("That token's account can't see this study, so it wasn't saved.") from None
    except StudyError as error:
        raise StudyError(f"The token wasn't saved. {error}") from None


@blueprint.post("/prolific/token/remove")
def remove_token() -> ResponseReturnValue:
    require_password()
    edit.set_prolific_token(current_study(), None)
    flash("The token is removed from this study. It still works until you delete it on Prolific.")
    return to_page("recruiting.page")


@blueprint.post("/prolific/sync")
def sync_api() -> ResponseReturnValue:
    study = current_study()
    start(Work.SYNC, lambda tell: sync_job(study, tell))
    return to_page("recruiting.page")


@blueprint.post("/prolific/export")
def sync_export() -> ResponseReturnValue:
    study, export = current_study(), uploaded()

    def read(tell: sync.Tell) -> str:
        with export.saved() as path:
            return sync_job(study, tell, path)

    start(Work.SYNC, read)
    return to_page("recruiting.page")


@blueprint.post("/prolific/pause")
def pause() -> ResponseReturnValue:
    """Pause the recruiting, as work of its own so that no slow request can hold it up."""
    study = current_study()
    start(Work.PAUSE, lambda _: publishing.pause(study))
    return to_page("recruiting.page")


@blueprint.post("/prolific/draft")
def draft() -> ResponseReturnValue:
    """Make or update the draft, and go on to its price if the button was Publish."""
    study, form = current_study(), request.form.copy()
    typed = form.get("places", 0, type=int)
    if not 0 < typed <= MAX_PLACES:
        raise StudyError(f"Give the number of places, from 1 to {MAX_PLACES:,}.")
    # A number that we suggested, and that was left alone, is no choice: it may be out of date.
    is_chosen = typed != form.get("suggested", type=int)
    controls = ProlificControls(study)
    places = typed if is_chosen else controls.chosen_places
    publishes = form.get("then") == "publish"

    def ask() -> RequestAnswer:
        try:
            if form.get("pause") and controls.has_only_piloted:  # never the main study
                publishing.pause(study)
            if is_chosen or not publishes:
                said = drafts.draft(study, places=places, is_further=bool(form.get("further")))
            return _price(study, Expense.PUBLISH) if publishes else RequestAnswer(text=said)
        except StudyError as refusal:  # it may list projects' ids, which a failure would mask
            return RequestAnswer(text=str(refusal), is_refusal=True)

    return _request(ask)


@blueprint.post("/prolific/price")
def price() -> ResponseReturnValue:
    study, spending = current_study(), request.form.get("spending", type=Expense) or abort(400)
    return _request(lambda: _price(study, spending))


@blueprint.post("/prolific/spend")
def spend() -> ResponseReturnValue:
    require_password()
    study, token = current_study(), request.form["token"]
    return _request(lambda: RequestAnswer(text=actions.accept(study, token)))


@blueprint.get("/prolific/request")
def answer() -> ResponseReturnValue:
    study = current_study()
    run = background.latest(study, Work.PROLIFIC)
    is_done = run is not None and run.state == background.WorkState.DONE
    return render_template(
        "admin/request.html",
        run=run,
        answer=RequestAnswer.model_validate_json(run.message) if run and is_done else None,
        recruiting=ProlificControls(study),
    )


def _price(study: Study, spending: Expense) -> RequestAnswer:
    found = actions.price(study, spending)
    if isinstance(found, str):
        return RequestAnswer(text=found)
    is_pay = spending in (Expense.APPROVE, Expense.BONUS)
    return RequestAnswer(text=found.text, button=found.button, token=found.token, is_pay=is_pay)


def _request(job: Callable[[], RequestAnswer]) -> ResponseReturnValue:
    start(Work.PROLIFIC, lambda _: job().model_dump_json())
    return to_page("recruiting.answer")
