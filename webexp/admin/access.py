"""Signing in, and the one guard in front of every page of the dashboard."""

from flask import Blueprint, abort, g, render_template, request, session
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import validate_csrf
from werkzeug.utils import redirect
from wtforms import ValidationError

from studydb.design.freeze import is_frozen
from studydb.errors import StudyError
from studydb.operations import password
from thinkcost.webexp.admin.forms import MAX_UPLOAD_BYTES, to_page
from thinkcost.webexp.auth import signed_in
from thinkcost.webexp.current import current_study

MAX_ADDRESS = 1000  # of a page to come back to, which the cookie has to hold

blueprint = Blueprint("access", __name__)


def guard() -> ResponseReturnValue | None:
    g.signed_in = signed_in()
    if g.signed_in:
        request.max_content_length = request.max_form_memory_size = MAX_UPLOAD_BYTES
    elif request.endpoint != "admin.access.sign_in":
        _remember_page()
        return to_page("access.sign_in")
    if request.method not in ("GET", "HEAD", "OPTIONS"):
        try:
            validate_csrf(request.form.get("csrf_token"))
        except ValidationError:
            abort(403, "Nothing was changed: the form is out of date. Reload it and try again.")
    return None


@blueprint.route("/sign-in", methods=["GET", "POST"])
def sign_in() -> ResponseReturnValue:
    study, error = current_study(), None
    with study.read() as db:
        is_set, is_launched = password.is_set(db), is_frozen(db)
    if request.method == "POST":
        try:
            token = password.sign_in(study, request.form.get("password", ""))
        except StudyError as refusal:
            error = refusal
        else:
            asked_for = session.get("asked_for")
            session.clear()
            session["token"] = token
            if asked_for:
                return redirect(asked_for, 303)
            return to_page("overview.page" if is_launched else "launch.page")
    return render_template("admin/sign_in.html", error=error, is_set=is_set), 403 if error else 200


@blueprint.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    password.sign_out(current_study(), session["token"])
    session.clear()
    return to_page("access.sign_in")


def _remember_page() -> None:
    """Note where to go after signing in: in the signed cookie, so that no link can choose it."""
    is_home = request.endpoint == "admin.overview.page"
    is_page = request.method == "GET" or request.endpoint == "admin.editor.save"
    if is_page and not is_home and len(request.full_path) <= MAX_ADDRESS:
        session["asked_for"] = request.script_root + request.full_path.removesuffix("?")
