"""The experimenter's dashboard: a module per page, all behind the guard in `access`."""

from collections.abc import Callable
from typing import Any

from flask import Blueprint, Flask, render_template

from studydb.errors import StudyError
from thinkcost.webexp.admin import access, words
from thinkcost.webexp.auth import signed_in

__all__ = ["install", "signed_in"]


def install(app: Flask, reliability: Callable[[Any], float | None] | None) -> None:
    """Add the dashboard to the app. `reliability` takes the trials frame."""
    # Imported here because the task imports `signed_in`, and these pages import the task.
    from thinkcost.webexp.admin import design, history, overview, payment, people

    access.install(app)
    app.extensions["responses"] = overview.cached_responses(app.extensions["study"], reliability)
    admin = Blueprint("admin", __name__, url_prefix="/admin")
    admin.before_request(access.guard)
    admin.context_processor(lambda: {"study": app.extensions["study"], "words": words})
    admin.register_error_handler(StudyError, _problem)
    for page in (access, overview, people, design, payment, history):
        admin.register_blueprint(page.blueprint)
    app.register_blueprint(admin)


def _problem(error: StudyError) -> tuple[str, int]:
    return render_template("admin/problem.html", message=error), 400
