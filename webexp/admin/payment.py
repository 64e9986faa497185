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

_LISTED = (*pay.OWED, *pay.UNPAYABLE)

blueprint = Blueprint("payment", __name__)


@blueprint.get("/pay")
def page() -> str:
    study, skip = current_study(), rows_skipped()
    summary = pay.summary(study)
    routes = [route for route in _LISTED if route in summary.routes]
    route = request.args.get("route", next(iter(routes), None), type=Route)
    return render_template(
        "admin/pay.html",
        pay=summary,
        routes=routes,
        owed=pay.OWED,
        route=route,
        rows=pay.accounts(study, route, limit=PAGE_ROWS, skip=skip) if route in routes else [],
        skip=skip,
        bonuses=lists.pay_lists(study, Route.BONUS) if Route.BONUS in routes else [],
        recorded=lists.recorded_bonuses(study),
        listings=listings.listings(study),
        has_token=has_token(study),
    )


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
