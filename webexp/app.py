"""Builds the Flask app that serves a study's task and its dashboard."""

from functools import partial

from flask import Flask, Response, request

from studydb.db.database import DATABASE_AWAY
from studydb.db.health import check_writable
from studydb.errors import StudyError
from studydb.participants.answers import MAX_BODY_BYTES
from studydb.resources import resource
from studydb.settings.server import ISOLATION_HEADERS
from studydb.study import Study
from thinkcost.webexp import admin
from thinkcost.webexp.current import follow_edits, unavailable
from thinkcost.webexp.task import api, page

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self' data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    **ISOLATION_HEADERS,
    "Referrer-Policy": "same-origin",  # addresses hold Prolific ids
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_app(study: Study) -> Flask:
    study.keyed_hash("")  # without a secret, fail now and not at the first participant
    app = Flask(__name__, static_folder=resource("static"), template_folder=resource("templates"))
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES
    app.extensions["study"] = study

    app.before_request(partial(follow_edits, study))
    app.before_request(_require_whole_body)
    app.after_request(_with_headers)
    for error in DATABASE_AWAY:
        app.register_error_handler(error, unavailable)

    @app.get("/healthz")
    def healthz() -> dict[str, object]:
        try:
            check_writable(study.engine)
        except StudyError as error:
            raise unavailable(error) from error
        # `thinkcost check` tells by this that it has reached the right study.
        return {"ok": True, "study": study.keyed_hash("healthz")[:12]}

    app.register_blueprint(page.blueprint)
    app.register_blueprint(api.blueprint)
    admin.install(app)
    return app


def _require_whole_body() -> None:
    """Have Werkzeug refuse a body that was cut short. By default it passes one on as if whole."""
    if request.content_length is not None:
        request.environ.pop("wsgi.input_terminated", None)
    elif "Transfer-Encoding" in request.headers:
        request.get_data()  # this stops silently at the size limit
        request.stream.read(1)  # and reading past that limit raises


def _with_headers(response: Response) -> Response:
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response
