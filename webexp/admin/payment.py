"""The Pay pages: who is owed what, and the lists to paste into Prolific."""

from flask import Blueprint, Response, abort, flash, render_template, request
from flask.typing import ResponseReturnValue

from studydb.errors import StudyError
from studydb.operations import background
from studydb.payments import bonuses as bonus_lists
from studydb.payments import lists, pay
from studydb.payments.accounts import ListState
from studydb.payments.pay import Route
from thinkcost.webexp.admin.forms import (
    PAGE_ROWS,
    ask,
    download,
    is_confirmed,
    rows_skipped,
    to_page,
)
from thinkcost.webexp.admin.recruiting import only_with_prolific
from thinkcost.webexp.current import current_study
from thinkcost.webexp.prolific import paying
from thinkcost.webexp.prolific.client import has_token

blueprint = Blueprint("payment", __name__)
blueprint.before_request(only_with_prolific)


@blueprint.get("/pay")
def page() -> str:
    study = current_study()
    return render_template("admin/pay.html", pay=pay.summary(study), has_token=has_token(study))


@blueprint.get("/pay/participants")
def accounts() -> str:
    """List those on one route, or with `?unearned` those whom approval would overpay."""
    study, skip = current_study(), rows_skipped()
    summary, route = pay.summary(study), request.args.get("route", Route.APPROVE, type=Route)
    is_unearned = "unearned" in request.args
    rows = [
        one for one in summary.accounts if (one.unearned if is_unearned else one.route == route)
    ]
    return render_template(
        "admin/accounts.html",
        route=None if is_unearned else route,
        rows=rows[skip : skip + PAGE_ROWS],
        skip=skip,
        total=len(rows),
        absent=summary.absent if is_unearned else 0,
        syncing=background.latest(study, background.Work.SYNC),
    )


@blueprint.get("/pay/bonuses")
def bonuses() -> str:
    study = current_study()
    return render_template("admin/bonuses.html", pay=pay.summary(study), has_token=has_token(study))


@blueprint.get("/pay/approval-list")
def approval_list() -> Response:
    study_id = request.args["study"]
    text = lists.approval_lists(current_study()).get(study_id)
    if not text:
        abort(404, "Nobody is on that list now.")
    return download(text, lists.approval_filename(study_id), "text/plain")


@blueprint.post("/pay/hand-out")
def hand_out() -> ResponseReturnValue:
    if not paying.hand_out_lists(current_study()):
        flash("No new list was made, since nobody else can be paid a bonus now.", "warn")
    return to_page("payment.bonuses")


@blueprint.get("/pay/bonus-list")
def bonus_list() -> Response:
    found = bonus_lists.find_list(bonus_lists.bonus_lists(current_study()), request.args["receipt"])
    if not found.is_current:
        raise StudyError(
            found.warning or f"Bonus list {found.receipt} is {found.state} already. Don't pay it."
        )
    return download(found.text, str(found.filename), "text/csv")


@blueprint.post("/pay/paid")
def paid() -> ResponseReturnValue:
    study = current_study()
    flash(bonus_lists.record_paid(study, request.form["receipt"]))
    lists.remove_outdated_files(study)
    return to_page("payment.page")


@blueprint.post("/pay/cancel")
def cancel() -> ResponseReturnValue:
    study = current_study()
    found = bonus_lists.find_list(bonus_lists.bonus_lists(study), request.form["receipt"])
    if found.state == ListState.PAID and request.form["state"] != found.state:
        raise StudyError(
            f"Bonus list {found.receipt} has been paid since, so it was not cancelled."
        )
    if not is_confirmed():
        return ask(
            f"Cancel bonus list {found.receipt}?",
            "It was never paid",
            f"It holds {found}. Its participants will be offered their bonuses again. No money "
            "comes back from Prolific, so if you did pay them, they could be paid twice.",
        )
    flash(lists.cancel(study, found.receipt))
    return to_page("payment.page")
