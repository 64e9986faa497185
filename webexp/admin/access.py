"""Signing in, and the one guard in front of every page of the dashboard."""

from flask import (
    Blueprint,
    Flask,
    g,
    redirect,
    render_template,
    request,
    session,
    url_for,
)
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import generate_csrf, validate_csrf
from wtforms import ValidationError

from studydb.errors import StudyError
from studydb.operations import password
from thinkcost.webexp import auth
from thinkcost.webexp.auth import signed_in
from thinkcost.webexp.current import current_study

MAX_UPLOAD_BYTES = 20 * 2**20

blueprint = Blueprint("access", __name__)


def install(app: Flask) -> None:
    auth.install(app)
    app.jinja_env.globals["csrf_token"] = generate_csrf


def guard() -> ResponseReturnValue | None:
    g.signed_in = signed_in()
    if g.signed_in:
        request.max_content_length = MAX_UPLOAD_BYTES
    elif request.endpoint != "admin.access.sign_in":
        return redirect(url_for("admin.access.sign_in"), 303)
    if request.method not in ("GET", "HEAD", "OPTIONS"):
        try:
            validate_csrf(request.form.get("csrf_token"))
        except ValidationError:
            message = "Nothing was changed: the form is out of date. Reload it and try again."
            return render_template("admin/problem.html", message=message), 403
    return None


@blueprint.route("/sign-in", methods=["GET", "POST"])
def sign_in() -> ResponseReturnValue:
    study, error, status = current_study(), None, 200
    if request.method == "POST":
        try:
            token = password.sign_in(study, request.form.get("password", ""))
        except StudyError as refusal:
            error, status = refusal, 403
        else:
            session.clear()
            session["token"] = token
            return redirect(url_for("admin.overview.page"), 303)
    with study.read() as db:
        is_set = password.is_set(db)
    return render_template("admin/sign_in.html", error=error, is_set=is_set), status


@blueprint.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    password.sign_out(current_study(), session["token"])
    session.clear()
    return redirect(url_for("admin.access.sign_in"), 303)
