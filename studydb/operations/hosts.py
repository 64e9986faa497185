"""Which folders serve a study. On PostgreSQL each host may have a copy of its own."""

import socket
import time

from studydb.db import meta
from studydb.db.database import lock
from studydb.errors import StudyError
from studydb.study import Study

REMEMBERED_S = 3600  # so that a host which is restarting still counts
_KEY = "served_from"


def announce(study: Study) -> None:
    """Say that this folder serves the study. Call it every minute or so."""
    if study.engine.name == "sqlite":  # the database is in the folder, so there is only one
        return
    with study.write() as db:
        lock(db, _KEY)
        meta.put(db, _KEY, (meta.get(db, _KEY) or {}) | {_here(study): time.time()})


def others(study: Study) -> list[str]:
    """Name the other folders that have served the study lately, as `host:folder`."""
    if study.engine.name == "sqlite":
        return []
    with study.read() as db:
        heard: dict[str, float] = meta.get(db, _KEY) or {}
    since = time.time() - REMEMBERED_S
    return sorted(place for place, at in heard.items() if at > since and place != _here(study))


def require_one_folder(study: Study) -> None:
    if elsewhere := others(study):
        raise StudyError(
            f"Nothing was changed: the study is also served from {', '.join(elsewhere)}, which an "
            "edit here would not reach. Edit the file on one host, and copy it to the others."
        )


def _here(study: Study) -> str:
    return f"{socket.gethostname()}:{study.folder}"
