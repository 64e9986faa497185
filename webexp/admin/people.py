"""Lists of participants, one participant's page, and what can be done to them."""

from flask import Blueprint, abort, flash, render_template, request
from flask.typing import ResponseReturnValue

from studydb.errors import StudyError
from studydb.operations import background, response_times
from studydb.operations.background import Work
from studydb.operations.erase import erase_person
from studydb.participants import roster
from studydb.participants.recovery import recover_answers
from studydb.participants.roster import Group
from studydb.phrases import counted
from thinkcost.webexp.admin.forms import (
    PAGE_ROWS,
    is_confirmed,
    rows_skipped,
    start,
    to_page,
    uploaded,
)
from thinkcost.webexp.admin.profile import profile
from thinkcost.webexp.current import current_study

blueprint = Blueprint("people", __name__)


@blueprint.get("/people")
def page() -> str:
    study, skip, group = current_study(), rows_skipped(), request.args.get("group", Group.ALL)
    if group not in list(Group):
        abort(404)
    unlike = _unlike()
    return render_template(
        "admin/people.html",
        group=group,
        counts=roster.count_groups(study, unlike),
        rows=roster.list_group(study, Group(group), PAGE_ROWS, skip, unlike),
        skip=skip,
    )


@blueprint.post("/person/find")
def find() -> ResponseReturnValue:
    """Find someone. It is a form, so that no id gets into an address or the browser's history."""
    return to_page("people.person", label=roster.find(current_study(), request.form["who"]))


@blueprint.get("/person")
def person() -> str:
    found = profile(current_study(), request.args["label"], _unlike(), request.url_root)
    return render_template("admin/person.html", profile=found, max_reason=roster.MAX_REASON)


@blueprint.post("/person/set-aside")
def set_aside() -> ResponseReturnValue:
    label = request.form["who"]
    roster.set_aside(current_study(), label, request.form["reason"])
    flash("Set aside. Their place is open again, and any pay or credit is unchanged.")
    return to_page("people.person", label=label)


@blueprint.post("/person/reinstate")
def reinstate() -> ResponseReturnValue:
    label = request.form["who"]
    roster.reinstate(current_study(), label)
    flash("No longer set aside.")
    return to_page("people.person", label=label)


@blueprint.post("/person/recover")
def recover() -> ResponseReturnValue:
    with uploaded().saved() as path:
        found = recover_answers(current_study(), path)
    left = f"{counted(found.missing, 'is', 'are')} still missing." if found.missing else ""
    withdrawn = "The file says that they withdrew." if found.withdrawn else ""
    flash(f"Added {counted(found.added, 'trial')}. {withdrawn or left or 'That is all.'}")
    return to_page("people.person", label=found.label)


@blueprint.post("/person/erase")
def erase() -> ResponseReturnValue:
    if not is_confirmed():
        raise StudyError("Nothing was erased. Tick the box to confirm.")
    study, label = current_study(), request.form["who"]
    with study.read() as db:
        roster.labelled(db, label)  # or a second click would replace the first one's receipt
    if run := start(Work.ERASURE, lambda _: str(erase_person(study, label))):
        return to_page("people.erased", run=run.run_id)
    return to_page("people.page")


@blueprint.get("/person/erased")
def erased() -> str:
    run = background.latest(current_study(), Work.ERASURE)
    if run is None or run.run_id != request.args.get("run"):
        raise StudyError("Someone else has been erased since. The log has every receipt.")
    return render_template("admin/erased.html", run=run)


def _unlike() -> list[int]:
    summary, _ = response_times.follow(current_study())
    return summary.unlike
