"""Who is owed what, and the lists to paste into Prolific."""

from flask import Blueprint, Response, abort, flash, render_template, request
from flask.typing import ResponseReturnValue

from studydb.payments import listings, lists, pay
from studydb.payments.pay import Route
from studydb.phrases import counted
from thinkcost.webexp.admin.forms import (
    PAGE_ROWS,
    ask,
    download,
    is_confirmed,
    rows_skipped,
    to_page,
)
from thinkcost.webexp.current import current_study
from thinkcost.webexp.prolific.client import has_token

blueprint = Blueprint("payment", __name__)


@blueprint.get("/pay")
def page() -> str:
    study = current_study()
    return render_template(
        "admin/pay.html",
        pay=pay.summary(study),
        recorded=lists.recorded_bonuses(study),
        listings=listings.listings(study),
        has_token=has_token(study),
    )


@blueprint.get("/pay/participants")
def accounts() -> str:
    route, skip = request.args.get("route", Route.APPROVE, type=Route), rows_skipped()
    rows = pay.accounts(current_study(), route, limit=PAGE_ROWS + 1, skip=skip)
    return render_template(
        "admin/accounts.html",
        route=route,
        is_owed=route in pay.OWED,
        rows=rows[:PAGE_ROWS],
        has_more=len(rows) > PAGE_ROWS,
        skip=skip,
    )


@blueprint.get("/pay/bonuses")
def bonuses() -> str:
    found = lists.pay_lists(current_study(), Route.BONUS, limit=PAGE_ROWS)
    return render_template("admin/bonuses.html", lists=found, most=PAGE_ROWS)


@blueprint.get("/pay/approval-list")
def approval_list() -> Response:
    drawn_up = {one.study_id: one for one in lists.pay_lists(current_study(), Route.APPROVE)}
    found = drawn_up.get(request.args["study"]) or abort(404, "Nobody is on that list now.")
    return download(found.text, found.filename, "text/plain")


@blueprint.post("/pay/bonus-list")
def bonus_list() -> Response:
    """The list as it was shown, since that is what its other button records."""
    name = lists.FILENAMES[Route.BONUS].format(request.form["study"])
    return download(request.form["list"].replace("\r\n", "\n"), name, "text/csv")


@blueprint.post("/pay/paid")
def paid() -> ResponseReturnValue:
    """The form carries the list as it was shown, which may be shorter than today's."""
    recorded = lists.record_bonuses(current_study(), request.form["list"], request.form["stamp"])
    flash(str(recorded), "good" if recorded.people else "warn")
    return to_page("payment.page")


@blueprint.post("/pay/undo")
def undo() -> ResponseReturnValue:
    if not is_confirmed():
        return ask(
            "Undo the record of this payment?",
            "It was never paid",
            "Its participants go back on the bonus list. No money comes back from Prolific, so "
            "if you did pay them, they could be paid twice.",
        )
    undone = lists.undo_bonuses(current_study(), request.form["receipt"])
    flash(f"Undid the record of {counted(undone, 'bonus', 'bonuses')}.")
    return to_page("payment.page")
