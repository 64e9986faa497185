"""The dashboard's password and who is signed in with it.

All of it is in the database, so that every worker process and host agrees. The password is 96
random bits and can't be chosen, so guessing is hopeless at any speed. That makes a slow hash and a
limit on attempts needless, and both would hand outsiders a lever: one to burn the server's time,
the other to lock the experimenter out. A wrong guess costs one read, and writes nothing.
"""

import hashlib
import re
import secrets
import threading
import time
from contextlib import nullcontext

from pydantic import BaseModel
from sqlalchemy import Connection
from werkzeug.security import check_password_hash, generate_password_hash

from studydb.db import log, meta
from studydb.db.database import lock
from studydb.errors import StudyError
from studydb.study import Study

SESSION_S = 12 * 3600
_KEY = "dashboard"
_SHAPE = re.compile("[0-9a-f]{6}(-[0-9a-f]{6}){3}")
_METHOD = "pbkdf2:sha256:1"
# A hash of another method is slow, and stays until its password is next used to sign in.
_one_slow_check = threading.Lock()


class WrongPassword(StudyError):
    def __init__(self) -> None:
        super().__init__("That is not the password.")


class _Stored(BaseModel):
    hash: str
    sessions: dict[str, float] = {}  # when each ends, by its token's digest


def renew(study: Study) -> str:
    """Make a new password, keep only its hash, and sign everyone out."""
    password = "-".join(secrets.token_hex(3) for _ in range(4))
    with study.write() as db:
        lock(db, _KEY)
        meta.put(db, _KEY, _Stored(hash=generate_password_hash(password, _METHOD)).model_dump())
        log.record(db, "new password")
    return password


def is_set(db: Connection) -> bool:
    return meta.get(db, _KEY) is not None


def copy(source: Connection, target: Connection) -> None:
    """Copy the password and its sessions, if there is one."""
    if is_set(source):
        meta.put(target, _KEY, meta.get(source, _KEY))


def verify(study: Study, password: str) -> None:
    """Raise unless it is the password."""
    with study.read() as db:
        stored = _stored(db)
    _check(stored, password)


def sign_in(study: Study, password: str) -> str:
    """Check the password, and give a new session's token."""
    with study.read() as db:
        checked = _stored(db)
    _check(checked, password)
    token = secrets.token_urlsafe(32)
    with study.write() as db:
        lock(db, _KEY)
        stored = _stored(db)
        if stored.hash != checked.hash:  # replaced meanwhile
            _check(stored, password)
        live = {digest: end for digest, end in stored.sessions.items() if end > time.time()}
        live[_digest(token)] = time.time() + SESSION_S
        quick = generate_password_hash(password.strip(), _METHOD)
        meta.put(db, _KEY, _Stored(hash=quick, sessions=live).model_dump())
        log.record(db, "sign in")
    return token


def is_signed_in(study: Study, token: str) -> bool:
    with study.read() as db:
        return is_set(db) and _stored(db).sessions.get(_digest(token), 0) > time.time()


def sign_out(study: Study, token: str) -> None:
    with study.write() as db:
        lock(db, _KEY)
        stored = _stored(db)
        stored.sessions.pop(_digest(token), None)
        meta.put(db, _KEY, stored.model_dump())


def _stored(db: Connection) -> _Stored:
    if (found := meta.get(db, _KEY)) is None:
        raise StudyError("There is no password yet. Make one with `thinkcost password`.")
    return _Stored.model_validate(found)


def _check(stored: _Stored, password: str) -> None:
    guess = password.strip()
    is_quick = stored.hash.startswith(f"{_METHOD}$")
    if not _SHAPE.fullmatch(guess):
        raise WrongPassword
    with nullcontext() if is_quick else _one_slow_check:
        if not check_password_hash(stored.hash, guess):
            raise WrongPassword


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
