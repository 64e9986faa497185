"""The log of what was done."""

from flask import Blueprint, render_template

from studydb.db import log
from thinkcost.webexp.admin.forms import PAGE_ROWS, rows_skipped
from thinkcost.webexp.current import current_study

blueprint = Blueprint("history", __name__)


@blueprint.get("/log")
def page() -> str:
    skip = rows_skipped()
    with current_study().read() as db:
        rows, total = log.newest(db, limit=PAGE_ROWS, skip=skip), log.count(db)
    return render_template("admin/log.html", rows=rows, skip=skip, total=total)
