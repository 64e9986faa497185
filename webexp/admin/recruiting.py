"""Recruiting on Prolific. Each request to it is background work, since it may be slow."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from flask import Blueprint, abort, flash, render_template, request
from flask.typing import ResponseReturnValue
from pydantic import BaseModel

from studydb.errors import StudyError
from studydb.operations import background, edit
from studydb.operations.background import Progress, Work
from studydb.participants.places import places
from studydb.payments import listings, pay
from studydb.payments.listings import Listing
from studydb.payments.quotes import Spending
from studydb.payments.recruiting import Need, places_for_new_listing, places_needed
from studydb.phrases import counted, harmless
from studydb.study import Study
from thinkcost.webexp.admin.forms import require_password, start, to_page, uploaded
from thinkcost.webexp.current import current_study
from thinkcost.webexp.prolific import actions, offer, sync
from thinkcost.webexp.prolific.client import has_token

PILOT_PLACES = 5
WORKLESS_SHOWN = 20
MAX_PLACES = 100_000

blueprint = Blueprint("recruiting", __name__)


@dataclass(frozen=True)
class Recruiting:
    """What decides which of Prolific's controls make sense now."""

    has_token: bool
    listings: list[Listing]
    need: Need | None
    places: int  # for a new draft

    @classmethod
    def of(cls, study: Study) -> Self:
        count = places_for_new_listing(places(study))
        count = PILOT_PLACES if count is None else count
        return cls(has_token(study), listings.listings(study), places_needed(study), count)

    @property
    def wants_wave(self) -> bool:
        """Rather than a top-up of the pilot's."""
        return bool(self.need and self.need.is_pilot and self.need.short and not self.is_drafted)

    @property
    def is_live(self) -> bool:
        return any(listing.is_recruiting for listing in self.listings)

    @property
    def is_drafted(self) -> bool:
        return self.wave is not None and self.wave.is_draft

    @property
    def wave(self) -> Listing | None:
        """The newest that was drafted from here."""
        return next((listing for listing in reversed(self.listings) if listing.wave), None)


class Result(BaseModel):
    """What came of a request: a sentence, or a quote to confirm."""

    text: str
    is_refusal: bool = False
    spending: Spending | None = None
    cents: int = 0
    token: str = ""


def sync_job(study: Study, progress: Progress, export: Path | None = None) -> str:
    """What it says is stored where no erasure looks, so it names no participant."""
    synced = sync.sync(study, export, progress)
    lines = [str(replace(synced, set_aside=[]))]
    for listed in synced.workless[:WORKLESS_SHOWN]:
        lines.append(harmless(f"  {listed.prolific_pid}, code {listed.code or 'none'}"))
    if synced.set_aside:
        unlisted = counted(len(synced.set_aside), "participant")
        lines.append(f"Set aside until a sync finds them on Prolific: {unlisted}.")
    return background.without_ids("\n".join(lines))


@blueprint.get("/prolific")
def page() -> str:
    study = current_study()
    return render_template(
        "admin/prolific.html",
        recruiting=Recruiting.of(study),
        pay=pay.summary(study),
        synced_at=listings.last_synced(study),
        syncing=background.latest(study, Work.SYNC),
        pausing=background.latest(study, Work.PAUSE),
        asking=background.latest(study, Work.PROLIFIC),
        by_hand=offer.by_hand(study) if study.settings.server.public_url else None,
    )


@blueprint.post("/prolific/token")
def set_token() -> ResponseReturnValue:
    require_password()
    edit.set_prolific_token(current_study(), request.form["token"])
    flash("The token is saved in the study's .env file. It is never shown again.")
    return to_page("launch.page" if request.form.get("from") == "launch" else "recruiting.page")


@blueprint.post("/prolific/sync")
def sync_api() -> ResponseReturnValue:
    study = current_study()
    start(Work.SYNC, lambda progress: sync_job(study, progress))
    return to_page("recruiting.page")


@blueprint.post("/prolific/export")
def sync_export() -> ResponseReturnValue:
    study, export = current_study(), uploaded()

    def read(progress: Progress) -> str:
        with export.saved() as path:
            return sync_job(study, progress, path)

    start(Work.SYNC, read)
    return to_page("recruiting.page")


@blueprint.post("/prolific/pause")
def pause() -> ResponseReturnValue:
    """Work of its own, so that no slow request can hold it up."""
    study = current_study()
    start(Work.PAUSE, lambda _: actions.pause(study))
    return to_page("recruiting.page")


@blueprint.post("/prolific/draft")
def draft() -> ResponseReturnValue:
    study, count = current_study(), request.form.get("places", 0, type=int)
    if not 0 < count <= MAX_PLACES:
        raise StudyError(f"Give the number of places, from 1 to {MAX_PLACES:,}.")
    new_wave = bool(request.form.get("new_wave"))

    def ask() -> Result:
        try:
            return Result(text=actions.draft(study, places=count, new_wave=new_wave))
        except StudyError as refusal:  # it may list projects' ids, which a failure would mask
            return Result(text=str(refusal), is_refusal=True)

    return _request(ask)


@blueprint.post("/prolific/quote")
def quote() -> ResponseReturnValue:
    study, spending = current_study(), request.form.get("spending", type=Spending) or abort(400)

    def ask() -> Result:
        found = actions.quote(study, spending)
        if isinstance(found, str):
            return Result(text=found)
        return Result(text=found.text, spending=spending, cents=found.cents, token=found.token)

    return _request(ask)


@blueprint.post("/prolific/spend")
def spend() -> ResponseReturnValue:
    require_password()
    study, token = current_study(), request.form["token"]
    return _request(lambda: Result(text=actions.carry_out(study, token)))


@blueprint.get("/prolific/request")
def answer() -> ResponseReturnValue:
    study = current_study()
    run = background.latest(study, Work.PROLIFIC)
    is_done = run is not None and run.state == background.WorkState.DONE
    return render_template(
        "admin/request.html",
        run=run,
        answer=Result.model_validate_json(run.message) if run and is_done else None,
        recruiting=Recruiting.of(study),
    )


def _request(job: Callable[[], Result]) -> ResponseReturnValue:
    start(Work.PROLIFIC, lambda _: job().model_dump_json())
    return to_page("recruiting.answer")
