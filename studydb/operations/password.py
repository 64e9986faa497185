"""The dashboard's password and who is signed in with it.

All of it is in the database, so that every worker process and host agrees. No address is kept,
so attempts are counted for everyone together.
"""

import hashlib
import secrets
import time
from typing import Any

from sqlalchemy import Connection
from werkzeug.security import check_password_hash, generate_password_hash

from studydb.db import log, meta
from studydb.db.database import lock
from studydb.errors import StudyError
from studydb.study import Study

ATTEMPTS_A_MINUTE = 10
SESSION_S = 12 * 3600
KEY = "dashboard"


class Throttled(StudyError):
    pass


def renew(study: Study) -> str:
    """A new password, of which only the hash is kept. Everyone is signed out."""
    password = "-".join(secrets.token_hex(3) for _ in range(4))
    fresh = {"hash": generate_password_hash(password), "attempts": [], "sessions": {}}
    with study.write() as db:
        lock(db, KEY)
        meta.put(db, KEY, fresh)
        log.record(db, "new password")
    return password


def is_set(db: Connection) -> bool:
    return meta.get(db, KEY) is not None


def sign_in(study: Study, password: str) -> str:
    """A session token. The attempt counts before it is judged, so parallel ones gain nothing."""
    with study.read() as db:
        _admit(db)  # a flood is refused without holding up participants' saves
    with study.write() as db:
        lock(db, KEY)
        counted = _admit(db)
        meta.put(db, KEY, counted)
    wrong = StudyError("That is not the password.")
    if not check_password_hash(counted["hash"], password.strip()):
        raise wrong
    token = secrets.token_urlsafe(32)
    with study.write() as db:
        lock(db, KEY)
        state = meta.get(db, KEY)
        if state["hash"] != counted["hash"]:
            raise wrong
        live = {key: end for key, end in state["sessions"].items() if end > time.time()}
        live[_digest(token)] = time.time() + SESSION_S
        meta.put(db, KEY, state | {"attempts": [], "sessions": live})
        log.record(db, "sign in")
    return token


def is_signed_in(study: Study, token: str) -> bool:
    with study.read() as db:
        state = meta.get(db, KEY)
    return state is not None and state["sessions"].get(_digest(token), 0) > time.time()


def sign_out(study: Study, token: str) -> None:
    with study.write() as db:
        lock(db, KEY)
        state = meta.get(db, KEY)
        state["sessions"].pop(_digest(token), None)
        meta.put(db, KEY, state)


def _admit(db: Connection) -> dict[str, Any]:
    """The stored state, with one more attempt."""
    state: dict[str, Any] | None = meta.get(db, KEY)
    if state is None:
        raise StudyError("There is no password yet. Make one with `thinkcost password`.")
    recent = [at for at in state["attempts"] if at > time.time() - 60]
    if len(recent) >= ATTEMPTS_A_MINUTE:
        raise Throttled("Too many attempts. Try again in a minute.")
    return state | {"attempts": [*recent, time.time()]}


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
