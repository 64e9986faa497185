"""The launch checklist, live."""

from datetime import timedelta

from flask import Blueprint, flash, render_template, request
from flask.typing import ResponseReturnValue

from studydb.design.blocks import placeholders
from studydb.operations import background, edit, preflight
from studydb.operations.background import Work
from thinkcost.webexp.admin.checklist import Checklist
from thinkcost.webexp.admin.forms import start, to_page
from thinkcost.webexp.admin.link import study_link
from thinkcost.webexp.admin.recruiting import ProlificControls
from thinkcost.webexp.current import current_study

ADDRESS_CHECKED_EVERY = timedelta(minutes=10)

blueprint = Blueprint("launch", __name__)


@blueprint.get("/launch")
def page() -> str:
    study = current_study()
    background.start(
        study, Work.ADDRESS, lambda _: preflight.address(study).text, rest=ADDRESS_CHECKED_EVERY
    )
    consent = edit.read_file(study, edit.File.CONSENT)
    return render_template(
        "admin/launch.html",
        checklist=Checklist(study),
        link=study_link(study),
        recruiting=ProlificControls(study),
        consent=consent,
        placeholders=placeholders(consent.content),
        backup=background.latest(study, Work.BACKUP),
    )


@blueprint.post("/launch/consent")
def fill_consent() -> ResponseReturnValue:
    if edit.fill_placeholders(current_study(), request.form, request.form["version"]):
        flash("Saved in consent.md. Read the form through once, under Texts and settings.")
    return to_page("launch.page")


@blueprint.post("/launch/check")
def check_address() -> ResponseReturnValue:
    study = current_study()
    start(Work.ADDRESS, lambda _: preflight.address(study).text)
    return to_page("launch.page", _anchor="server")


@blueprint.post("/launch/backup")
def back_up() -> ResponseReturnValue:
    """Make a backup. It holds the study's secrets, so it stays on the server."""
    study = current_study()
    start(Work.BACKUP, lambda _: background.run_command(study, "backup"))
    return to_page("launch.page", _anchor="server")
