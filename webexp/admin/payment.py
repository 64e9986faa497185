"""Prolific and pay. Nothing here spends money: that takes the token and a terminal."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from studydb.db import log
from studydb.payments import listings, pay
from studydb.payments.reconcile import Synced
from studydb.payments.recruiting import places_needed
from studydb.phrases import counted
from thinkcost.webexp.admin.forms import uploaded
from thinkcost.webexp.current import current_study
from thinkcost.webexp.prolific import offer
from thinkcost.webexp.prolific.sync import sync

blueprint = Blueprint("payment", __name__)


@blueprint.get("/prolific")
def page(synced: Synced | None = None) -> str:
    study = current_study()
    debts = pay.owed(study)
    with study.read() as db:
        known, syncs = listings.find_listings(db), log.entries(db, "sync")
    return render_template(
        "admin/prolific.html",
        synced=synced,
        synced_at=syncs[-1].at if syncs else None,
        has_token=study.env("PROLIFIC_TOKEN") is not None,
        waves=known,
        need=places_needed(study),
        debts=debts,
        approvals=pay.lists(debts, "approve"),
        bonuses=pay.lists(debts, "bonus"),
        by_hand=offer.by_hand(study) if study.settings.server.public_url else None,
        pay=pay,
    )


@blueprint.post("/prolific/sync")
def sync_api() -> str:
    return page(sync(current_study(), None))


@blueprint.post("/prolific/export")
def sync_export() -> str:
    with uploaded() as path:
        synced = sync(current_study(), path)
    return page(synced)


@blueprint.post("/prolific/paid")
def paid() -> ResponseReturnValue:
    """The form carries the list as it was shown, which may be shorter than today's."""
    noted = pay.record_bonuses(current_study(), request.form["list"])
    flash(f"Noted {counted(noted, 'bonus', 'bonuses')} as paid.")
    return redirect(url_for(".page"), 303)
