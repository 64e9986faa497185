"""The Flask factory."""

from collections.abc import Callable
from functools import partial
from typing import Any
from wsgiref.types import WSGIApplication

from flask import Flask, Response
from sqlalchemy import select
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.middleware.shared_data import SharedDataMiddleware

from studydb.db.tables import blocks
from studydb.resources import resource
from studydb.settings.server import ISOLATION_HEADERS
from studydb.study import Study
from thinkcost.webexp import admin
from thinkcost.webexp.current import DATABASE_AWAY, follow_edits, unavailable
from thinkcost.webexp.task import api, page, saves
from thinkcost.webexp.task.bodies import MAX_BODY_BYTES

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


def create_app(study: Study, reliability: Callable[[Any], float | None] | None = None) -> Flask:
    """`reliability` takes the trials frame, and is shown on the dashboard."""
    study.keyed_hash("")  # a missing secret stops the server, and not its first participant
    app = Flask(__name__, static_folder=resource("static"), template_folder=resource("templates"))
    app.config["MAX_CONTENT_LENGTH"] = MAX_BODY_BYTES
    app.extensions["study"] = study

    app.before_request(partial(follow_edits, study))
    for error in DATABASE_AWAY:
        app.register_error_handler(error, unavailable)

    @app.after_request
    def add_headers(response: Response) -> Response:
        present = set(response.headers.keys())
        for name in HEADERS.keys() - present:
            response.headers.add(name, HEADERS[name])
        return response

    @app.get("/healthz")
    def healthz() -> dict[str, object]:
        with study.read() as db:
            db.execute(select(blocks).limit(1)).all()
        # `thinkcost check` tells by this that it has reached the right study.
        return {"ok": True, "study": study.keyed_hash("healthz")[:12]}

    app.register_blueprint(page.blueprint)
    app.register_blueprint(api.blueprint)
    admin.install(app, reliability)
    app.wsgi_app = _with_shortcuts(app.wsgi_app, study)  # type: ignore[method-assign, assignment]
    return app


def _with_shortcuts(app: WSGIApplication, study: Study) -> WSGIApplication:
    """Saves and the task's files are nearly all requests, and need nothing of Flask."""
    files = {"/static/task": str(resource("static/task"))}
    app = SharedDataMiddleware(app, files, cache_timeout=0)
    return DispatcherMiddleware(app, {"/api/save": saves.saves_app(study)})
