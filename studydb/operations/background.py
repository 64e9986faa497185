"""Long work, done in a thread and recorded in the database.

So every worker and host sees it, a reload finds it, and no kind of work runs twice at once.
"""

import logging
import os
import secrets
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum
from pathlib import Path

from sqlalchemy import Connection, select, update
from sqlalchemy.exc import SQLAlchemyError

from studydb.db.database import lock, upsert
from studydb.db.tables import background, now
from studydb.errors import StudyError
from studydb.participants.submissions import PROLIFIC_ID
from studydb.phrases import harmless
from studydb.study import Study

HEARTBEAT_S = 2
SILENT_FOR = timedelta(seconds=90)  # longer than a write can wait for the database
_CUT_OFF = "It was cut off, probably by a restart of the server."

Progress = Callable[[str], None]


class Work(StrEnum):
    ADDRESS = "check of the address"
    BACKUP = "backup"
    ERASURE = "erasure"
    EXPORT = "export"
    ITEM_FILE = "reading of the item file"
    PAUSE = "pause"
    PROLIFIC = "request to Prolific"
    REPORT = "report"
    RESPONSE_TIMES = "summary of response times"
    SYNC = "sync"


class WorkState(StrEnum):
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


@dataclass(frozen=True)
class Run:
    """A row of `background`, where the columns are described."""

    work: Work
    run_id: str
    state: WorkState
    started_at: datetime
    heard_at: datetime
    message: str
    usual_s: float | None

    @property
    def seconds(self) -> float:
        end = now() if self.state == WorkState.RUNNING else self.heard_at
        return (end - self.started_at).total_seconds()


def latest(study: Study, work: Work) -> Run | None:
    with study.read() as db:
        return _latest(db, work)


def start(
    study: Study,
    work: Work,
    job: Callable[[Progress], str],
    *,
    rest: timedelta = timedelta(0),
    wait_s: float = 0,
) -> Run | None:
    """Start `job`, unless this work is running, or ended less than `rest` ago: then give None.

    `job` may report its progress, and gives its result. Waiting lets quick work end first.
    """
    if not _is_due(latest(study, work), rest):  # most calls end here, and write nothing
        return None
    with study.write() as db:
        lock(db, "background")
        last = _latest(db, work)
        if not _is_due(last, rest):
            return None
        usual_s = last.usual_s if last else None
        run = Run(work, secrets.token_hex(8), WorkState.RUNNING, now(), now(), "", usual_s)
        row = upsert(db, background).values(vars(run))
        db.execute(row.on_conflict_do_update(index_elements=["work"], set_=vars(run)))
    watcher = threading.Thread(target=_watch, args=(study, run, job), name=work, daemon=True)
    watcher.start()
    watcher.join(wait_s)
    return run


def run_command(study: Study, *arguments: str) -> str:
    """Run a `thinkcost` command, in a process that yields to the server. Gives what it printed."""
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONIOENCODING": "utf-8", "NO_COLOR": "1"}
    if not os.access(Path.home(), os.W_OK):  # as under systemd, where each run would index fonts
        env.setdefault("MPLCONFIGDIR", str(study.folder / ".cache" / "matplotlib"))
    # -P keeps the working folder, where the user's own modules may lie, off `sys.path`.
    python = [sys.executable, "-P", "-m", "thinkcost", "-C", str(study.folder)]
    ended = subprocess.run(
        ["nice", "-n", "19", *python, *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        env=env,
    )
    if not ended.returncode:
        return ended.stdout.strip()
    _, said, message = f"\n{ended.stderr}".rpartition("\nError: ")
    if said:
        raise StudyError(message.strip())
    if ended.returncode < 0:
        raise StudyError("It was killed, perhaps because the server ran out of memory.")
    raise RuntimeError(ended.stderr)


def without_ids(message: str) -> str:
    """Cut each Prolific id to its last characters, since whole ones belong in one table only."""
    return PROLIFIC_ID.sub(lambda found: f"…{found[0][-4:]}", message)


def _latest(db: Connection, work: Work) -> Run | None:
    row = db.execute(select(background).where(background.c.work == work)).first()
    if row is None:
        return None
    run = replace(Run(**row._asdict()), work=work, state=WorkState(row.state))
    if run.state == WorkState.RUNNING and now() - run.heard_at > SILENT_FOR:
        return replace(run, state=WorkState.FAILED, message=_CUT_OFF)
    return run


def _is_due(last: Run | None, rest: timedelta) -> bool:
    if last is None:
        return True
    return last.state != WorkState.RUNNING and not (rest and now() - last.heard_at < rest)


def _watch(study: Study, run: Run, job: Callable[[Progress], str]) -> None:
    """Keep the record alive while the job runs, and write down how it ended."""
    steps = [""]
    outcome: Future[str] = Future()

    def do() -> None:
        try:
            outcome.set_result(job(steps.append))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=do, daemon=True).start()
    while wait([outcome], HEARTBEAT_S).not_done:
        with suppress(SQLAlchemyError):  # the next beat may get through
            _note(study, run, message=steps[-1])
    try:
        result = outcome.result()
    except (StudyError, OSError) as error:
        fault = without_ids(harmless(str(error), keep="\n"))
    except Exception:
        logging.getLogger(__name__).exception("The %s failed.", run.work)
        fault = "Something went wrong. The server's log has the details."
    else:
        return _note(study, run, state=WorkState.DONE, message=result, usual_s=run.seconds)
    return _note(study, run, state=WorkState.FAILED, message=fault)


def _note(study: Study, run: Run, **columns: object) -> None:
    with study.write() as db:
        this = update(background).where(background.c.run_id == run.run_id)
        db.execute(this.values(heard_at=now(), **columns))
