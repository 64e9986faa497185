"""Opening and closing blocks, and previewing the task and its items."""

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from studydb.db.tables import sample_versions, samples
from studydb.design import blocks, wording
from studydb.design.items import PRACTICE, block_items, find_item
from thinkcost.webexp.current import current_study
from thinkcost.webexp.task.links import preview_link

SAMPLES_SHOWN = 20

blueprint = Blueprint("design", __name__)


@blueprint.post("/blocks")
def change_blocks() -> ResponseReturnValue:
    study, action = current_study(), request.form["action"]
    numbers = request.form.getlist("block", type=int)
    if not numbers or action not in ("open", "pilot", "close"):
        abort(400)
    if action == "close":
        blocks.close_blocks(study, numbers)
        flash("Closed. People under way can still finish. This doesn't pause Prolific.")
    else:
        blocks.open_blocks(study, numbers, pilot=action == "pilot")
        flash("Opened." if action == "open" else "Opened for a pilot, which no analysis uses.")
    return redirect(url_for("admin.overview.page"), 303)


@blueprint.get("/preview")
def preview() -> ResponseReturnValue:
    block = request.args.get("block", type=int)
    return redirect(preview_link(current_study(), request.script_root or "/", block))


@blueprint.get("/items")
def items() -> str:
    block = request.args.get("block", 1, type=int)
    with current_study().read() as db:
        numbers = [PRACTICE, *blocks.states(db)]
        shown = block_items(db, block) if block in numbers else []
    return render_template("admin/items.html", block=block, numbers=numbers, items=shown)


@blueprint.get("/item")
def item() -> str:
    study, item_id = current_study(), request.args["id"]
    if "\0" in item_id:  # which PostgreSQL can't compare
        abort(404)
    with study.read() as db:
        found = find_item(db, item_id)
        replies = db.execute(
            select(*sample_versions.c["model", "condition"])
            .add_columns(*samples.c["run", "status", "choice", "trace", "answer_text"])
            .join(samples)
            .where(samples.c.item_version == found.version_id)
            .order_by(samples.c.run, sample_versions.c.id)
            .limit(SAMPLES_SHOWN)
        ).all()
    return render_template(
        "admin/item.html",
        item=found,
        stimulus=wording.stimulus(study.wording, found),
        prompt=wording.prompt(study.wording, found),
        replies=replies,
        most=SAMPLES_SHOWN,
    )
