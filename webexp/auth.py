"""Whether a request comes from the experimenter. The dashboard and the task both ask."""

import re

from flask import Flask, request, session
from flask.sessions import SecureCookieSessionInterface

from studydb.operations import password
from thinkcost.webexp.current import current_study


class _Sessions(SecureCookieSessionInterface):
    def get_cookie_secure(self, app: Flask) -> bool:
        """Keep the cookie to HTTPS at the public address. An SSH tunnel still gets it."""
        public = current_study().settings.server.public_url or ""
        by_public_name = re.match(rf"https://{re.escape(request.host)}(/|$)", public, re.I)
        return request.is_secure or bool(by_public_name)


def install(app: Flask) -> None:
    study = app.extensions["study"]
    app.secret_key = study.keyed_hash("cookies")
    app.session_interface = _Sessions()
    app.config.update(
        # Browsers share cookies between ports, and so between two studies on one laptop.
        SESSION_COOKIE_NAME=f"thinkcost-{study.keyed_hash('cookie name')[:8]}",
        SESSION_COOKIE_SAMESITE="Lax",  # Prolific's preview must find the experimenter signed in
        WTF_CSRF_TIME_LIMIT=None,  # it ends with the session
    )


def signed_in() -> bool:
    return "token" in session and password.is_signed_in(current_study(), session["token"])
