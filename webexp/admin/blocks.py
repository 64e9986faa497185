"""Opening, closing and adding blocks."""

from contextlib import ExitStack

from flask import Blueprint, abort, flash, redirect, render_template, request
from flask.typing import ResponseReturnValue
from pydantic import TypeAdapter

from studydb.design import blocks
from studydb.design.freeze import deviations, frozen_design, is_frozen
from studydb.design.items import Item, main_items
from studydb.design.keys import key_shortfalls
from studydb.errors import StudyError
from studydb.fingerprints import fingerprint
from studydb.operations import background
from studydb.operations.background import Run, Work
from studydb.participants import roster
from studydb.participants.places import places
from thinkcost.webexp.admin import words
from thinkcost.webexp.admin.forms import ask, is_confirmed, start, to_page, uploaded
from thinkcost.webexp.admin.recruiting import stop_if_closed
from thinkcost.webexp.current import current_study
from thinkcost.webexp.task.links import preview_link

ITEMS_SHOWN = 500
_OFFERED = TypeAdapter(list[Item])

blueprint = Blueprint("blocks", __name__)


@blueprint.get("/blocks")
def page() -> str:
    study = current_study()
    with study.read() as db:
        pilots, balance = roster.count_pilots(db, study), blocks.balance(main_items(db))
    return render_template(
        "admin/blocks.html",
        blocks=places(study),
        pilots=pilots,
        balance=balance,
        frozen=frozen_design(study),
        deviations=deviations(study),
    )


@blueprint.post("/blocks")
def change() -> ResponseReturnValue:
    study, action = current_study(), request.form["action"]
    numbers = request.form.getlist("block", type=int)
    if not numbers or action not in ("open", "pilot", "close"):
        abort(400)
    named = words.blocks(numbers)
    if action == "close":
        blocks.close_blocks(study, numbers)
        flash(f"Closed {named}. Whoever is under way can finish.")
        stop_if_closed()
    elif action == "pilot":
        blocks.open_blocks(study, numbers, pilot=True)
        flash(f"Opened {named} for a pilot, which no analysis uses.")
    elif question := _before_freezing(numbers):
        return question
    else:
        blocks.open_blocks(study, numbers)
        flash(f"Opened {named}.")
    return to_page("launch.page" if request.form.get("from") == "launch" else "blocks.page")


def _before_freezing(numbers: list[int]) -> str | None:
    study = current_study()
    with study.read() as db:
        if is_confirmed() or is_frozen(db):
            return None
        if found := blocks.obstacles(db, study, [n for n in numbers if n in blocks.states(db)]):
            raise StudyError(found[0])
    return ask(
        f"Freeze the design, and open {words.blocks(numbers)}?",
        "Freeze and open",
        "This records the items, the texts, the exclusion rules, any pay and the target of "
        f"{study.settings.design.people_per_block} usable participants a block. "
        "It can't be undone.",
        "You can still change any of them. Each change is then listed in the report as a "
        "deviation. A pilot freezes nothing, and opening ends it.",
    )


@blueprint.get("/preview")
def preview() -> ResponseReturnValue:
    block = request.args.get("block", type=int)
    return redirect(preview_link(current_study(), request.script_root or "/", block))


@blueprint.post("/blocks/upload")
def upload() -> ResponseReturnValue:
    """Read an item file. Its items wait in the record of the work, for any worker to find."""
    files = [uploaded(), *([uploaded("labels")] if request.files.get("labels") else [])]
    pairs = [line.partition("=") for line in request.form.get("columns", "").splitlines()]
    if odd := [ours for ours, sign, _ in pairs if ours.strip() and not sign]:
        raise StudyError(f"Name a column as OURS=YOURS, as in item_id=stimulus, not {odd[0]!r}.")
    columns = {ours.strip(): yours.strip() for ours, sign, yours in pairs if sign}

    def read(_progress: background.Progress) -> str:
        from studydb.io.items import read_items  # loads pandas, which a worker seldom needs

        with ExitStack() as stack:
            path, *labels = (stack.enter_context(file.saved()) for file in files)
            items = read_items(path, next(iter(labels), None), columns)
        return _OFFERED.dump_json(items).decode()

    run = start(Work.ITEM_FILE, read)
    return to_page("blocks.proposal", file=run.run_id) if run else to_page("blocks.page")


@blueprint.get("/blocks/new")
def proposal() -> str:
    study, reading = current_study(), _reading(request.args.get("file"))
    if reading and reading.state != background.WorkState.DONE:
        return render_template("admin/new_block.html", reading=reading)
    found = blocks.propose_blocks(study, _offered(reading))
    with study.read() as db:
        present, frozen = blocks.balance(main_items(db)), is_frozen(db)
    return render_template(
        "admin/new_block.html",
        reading=reading,
        proposal=found,
        made_from=fingerprint(found.sources),
        shown=found.items[:ITEMS_SHOWN],
        balance=[*present, *blocks.balance(found.items)],
        frozen=frozen,
        shortfalls=key_shortfalls(study.wording, found.items),
    )


@blueprint.post("/blocks/add")
def add() -> ResponseReturnValue:
    offered = _offered(_reading(request.form.get("file")))
    added = blocks.add_blocks(current_study(), offered, expected=request.form["fingerprint"])
    named = words.blocks([block.block for block in blocks.balance(added)])
    flash(f"Added {named}, closed for now. Models answer new items at the next `thinkcost run`.")
    return to_page("blocks.page")


def _reading(run_id: str | None) -> Run | None:
    if not run_id:
        return None
    run = background.latest(current_study(), Work.ITEM_FILE)
    if run is None or run.run_id != run_id:
        raise StudyError("Another file has been uploaded since. Upload this one again.")
    return run


def _offered(reading: Run | None) -> list[Item] | None:
    if reading and reading.state != background.WorkState.DONE:
        raise StudyError("The file has not been read.")
    return _OFFERED.validate_json(reading.message) if reading else None
