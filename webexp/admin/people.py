"""Lists of people, one person's page, and what can be done to them."""

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from studydb.errors import StudyError
from studydb.operations.erase import erase_person
from studydb.participants import roster
from studydb.participants.places import places
from studydb.participants.recovery import recover_answers
from thinkcost.webexp.admin.forms import PAGE_ROWS, rows_skipped, uploaded
from thinkcost.webexp.admin.profile import profile
from thinkcost.webexp.current import current_study

blueprint = Blueprint("people", __name__)


@blueprint.get("/people")
def page() -> str:
    study, skip, group = current_study(), rows_skipped(), request.args.get("group", "all")
    groups = roster.groups(study)
    if group not in groups:
        abort(404)
    places(study)  # brings the verdicts up to the rules
    with study.read() as db:
        counts = {name: roster.count(db, who) for name, who in groups.items()}
        rows = roster.roll(db, study, groups[group], PAGE_ROWS, skip)
    return render_template("admin/people.html", group=group, counts=counts, rows=rows, skip=skip)


@blueprint.post("/person/find")
def find() -> ResponseReturnValue:
    """A form, so that no Prolific id gets into an address or the browser's history."""
    study = current_study()
    with study.read() as db:
        return _to_page_of(roster.find(db, study, request.form["who"]).label)


@blueprint.get("/person")
def person() -> str:
    found = profile(current_study(), request.args["label"], request.url_root)
    return render_template("admin/person.html", profile=found, max_reason=roster.MAX_REASON)


@blueprint.post("/person/set-aside")
def set_aside() -> ResponseReturnValue:
    label = roster.set_aside(current_study(), request.form["who"], request.form["reason"])
    flash("Set aside. Their place is open again, and their pay is unchanged.")
    return _to_page_of(label)


@blueprint.post("/person/reinstate")
def reinstate() -> ResponseReturnValue:
    label = roster.reinstate(current_study(), request.form["who"])
    flash("No longer set aside.")
    return _to_page_of(label)


@blueprint.post("/person/recover")
def recover() -> ResponseReturnValue:
    with uploaded() as path:
        recovered = recover_answers(current_study(), path)
    flash(str(recovered))
    return _to_page_of(recovered.label)


@blueprint.post("/person/erase")
def erase() -> str:
    if not request.form.get("sure"):
        raise StudyError("Nothing was erased. Tick the box to confirm.")
    receipt = erase_person(current_study(), request.form["who"])
    return render_template("admin/erased.html", receipt=receipt)


def _to_page_of(label: str) -> ResponseReturnValue:
    return redirect(url_for(".person", label=label), 303)
