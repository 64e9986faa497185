"""Whether a trial could be saved now."""

import shutil
import time

from sqlalchemy import Engine

from studydb.db import database, meta
from studydb.errors import StudyError

LEAST_FREE_BYTES = 10_000_000
WRITE_EVERY_S = 5  # however often it is asked, so that asking can't hold up saves


def check_writable(engine: Engine) -> None:
    """Raise if nothing could be saved. SQLite's log hides a full disk, so that is checked too."""
    if (
        engine.name == "sqlite"
        and shutil.disk_usage(str(engine.url.database)).free < LEAST_FREE_BYTES
    ):
        raise StudyError("The disk is full.")
    with database.reading(engine) as db:
        last = meta.get(db, "health_checked") or 0
    if abs(time.time() - last) > WRITE_EVERY_S:
        with database.writing(engine) as db:
            meta.put(db, "health_checked", time.time())
