"""Reading items, and correcting one."""

from flask import Blueprint, abort, flash, render_template, request
from flask.typing import ResponseReturnValue

from studydb.design import blocks, corrections, wording
from studydb.design.freeze import is_frozen
from studydb.design.items import PRACTICE, Item, block_items, find_item
from studydb.errors import StudyError
from studydb.models.traces import first_replies
from thinkcost.webexp.admin.forms import (
    PAGE_ROWS,
    forget_typed,
    is_confirmed,
    rows_skipped,
    to_page,
)
from thinkcost.webexp.current import current_study

REPLIES_SHOWN = 20

blueprint = Blueprint("items", __name__)


@blueprint.get("/items")
def page() -> str:
    block, skip = request.args.get("block", 1, type=int), rows_skipped()
    with current_study().read() as db:
        numbers = [PRACTICE, *blocks.states(db)]
        found = block_items(db, block) if block in numbers else []
    return render_template(
        "admin/items.html",
        block=block,
        numbers=numbers,
        items=found[skip : skip + PAGE_ROWS],
        skip=skip,
        total=len(found),
    )


@blueprint.get("/item")
def item() -> str:
    study, found = current_study(), _find(request.args["id"])
    with study.read() as db:
        replies = first_replies(db, found, REPLIES_SHOWN)
    return render_template(
        "admin/item.html",
        item=found,
        stimulus=found.has_text and wording.stimulus(study.wording, found),
        prompt=found.has_text and wording.prompt(study.wording, found),
        replies=replies,
        most=REPLIES_SHOWN,
    )


@blueprint.post("/item/correct")
def correct() -> ResponseReturnValue:
    study, found = current_study(), _find(request.form["id"])
    corrected = corrections.with_lines(found, request.form.getlist("line"))
    if (answer := request.form["answer"]) != found.answer:
        corrected = corrections.with_answer(corrected, answer)
    if request.form["version"] != str(found.version):
        raise StudyError("The item has changed meanwhile. Discard your edit, and make it again.")
    if corrected == found:
        raise StudyError("That changes nothing.")
    if not is_confirmed():
        with study.read() as db:
            frozen = is_frozen(db)
        return render_template("admin/correction.html", old=found, new=corrected, frozen=frozen)
    stored = corrections.correct(study, corrected)
    forget_typed(f"item {stored.item_id}")
    flash(f"The item is now at version {stored.version}.")
    return to_page("items.item", id=stored.item_id)


def _find(item_id: str) -> Item:
    if "\0" in item_id:  # which PostgreSQL can't compare
        abort(404)
    with current_study().read() as db:
        return find_item(db, item_id)
