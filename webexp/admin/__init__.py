"""The experimenter's dashboard: a module per page, all behind the guard in `access`."""

from flask import Blueprint, Flask, render_template, request
from flask_wtf.csrf import generate_csrf
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from studydb.design.formats import LETTERS
from studydb.design.items import preformatted
from studydb.errors import StudyError
from studydb.participants.recruiters import recruiter, uses_prolific
from studydb.payments.rates import money
from studydb.phrases import counted
from thinkcost.webexp import auth
from thinkcost.webexp.admin import (
    access,
    blocks,
    editor,
    history,
    items,
    launch,
    link,
    overview,
    payment,
    people,
    recruiting,
    results,
    words,
)
from thinkcost.webexp.admin.forms import MAX_UPLOAD_BYTES
from thinkcost.webexp.current import current_study

_PAGES = (
    *(launch, overview, blocks, items, editor, people),
    *(link, recruiting, payment, results, history),
)


def install(app: Flask) -> None:
    auth.install(app)
    app.jinja_env.globals.update(
        csrf_token=generate_csrf,
        words=words,
        counted=counted,
        max_upload=MAX_UPLOAD_BYTES,
        letters=LETTERS,
        preformatted=preformatted,
    )
    app.jinja_env.filters.update(money=money, ticks=words.with_code)
    admin = Blueprint("admin", __name__, url_prefix="/admin")
    admin.before_request(access.guard)
    admin.context_processor(_for_every_page)
    for error in (StudyError, OSError, HTTPException):
        admin.register_error_handler(error, _problem)
    for page in (access, *_PAGES):
        admin.register_blueprint(page.blueprint)
    app.register_blueprint(admin)


def _for_every_page() -> dict[str, object]:
    study = current_study()
    by_link = not recruiter(study).pays
    return {"study": study, "by_link": by_link, "uses_prolific": uses_prolific(study)}


def _problem(error: Exception) -> tuple[str, int]:
    message, status = str(error), 400
    if isinstance(error, HTTPException):
        message, status = str(error.description), error.code or 400
    if isinstance(error, RequestEntityTooLarge):
        limit = (request.max_content_length or 0) / 2**20
        message = f"Nothing was changed: that is over the limit of {limit:.2g} MB."
    return render_template("admin/problem.html", message=message), status
