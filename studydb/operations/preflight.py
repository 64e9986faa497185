"""What would spoil a launch. Each check gives what is well, or raises what to fix."""

import os
import shutil
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import httpx

from studydb.db import log
from studydb.db.tables import now
from studydb.design import blocks
from studydb.errors import StudyError
from studydb.operations import backup, password
from studydb.operations.deploy import public_host
from studydb.participants.recruiters import recruiter
from studydb.participants.screen import fits_a_laptop
from studydb.payments import rates
from studydb.settings.server import ISOLATION_HEADERS, LOCAL_URL
from studydb.study import Study

LEAST_FREE_BYTES = 1_000_000_000


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAIL = "FAIL"


class Finding(NamedTuple):
    level: Level
    text: str


def findings(folder: Path) -> Iterator[Finding]:
    try:
        study = Study.open(folder)
    except StudyError as error:
        yield Finding(Level.FAIL, str(error))
        return
    with study:
        yield Finding(Level.OK, "study.toml is valid, and the database is up to date.")
        terms = fair_pay if recruiter(study).pays else _link
        for check in (secrets, content, terms, disk, backups, address, _password, _blocks):
            yield run_check(check, study)


def run_check(check: Callable[[Study], Finding], study: Study) -> Finding:
    try:
        return check(study)
    except StudyError as error:
        return Finding(Level.FAIL, str(error))


def secrets(study: Study) -> Finding:
    study.keyed_hash("")
    for path in (study.folder / ".env", study.folder / "study.db"):
        if os.name == "posix" and path.exists() and path.stat().st_mode & 0o077:
            raise StudyError(f"Other users can read {path.name}. Run: chmod 600 {path}")
    return Finding(Level.OK, "The secret is there, and private.")


def content(study: Study) -> Finding:
    with study.read() as db:
        if found := blocks.obstacles(db, study, list(blocks.states(db))):
            raise StudyError(" ".join(found))
    if not fits_a_laptop(study):
        return Finding(
            Level.NOTE,
            "The largest item won't fit a small laptop (1366 by 768), whose users will be asked "
            "to zoom out, or be turned away. Shorten it if you can.",
        )
    return Finding(Level.OK, "The consent form is filled in, and every item can be shown.")


def fair_pay(study: Study) -> Finding:
    hourly = rates.advertised(study), rates.hourly(study)
    if low := next((rate for rate in hourly if rate.too_low), None):
        raise StudyError(f"{low} Raise the reward.")
    return Finding(Level.OK, str(hourly[-1]))


def disk(study: Study) -> Finding:
    free = shutil.disk_usage(study.folder).free
    with study.read() as db:
        needed = LEAST_FREE_BYTES + 3 * backup.database_size(db)  # a backup or a restore
    if free < needed:
        raise StudyError(f"The disk has {free / 1e9:.1f} GB free. Make it {needed / 1e9:.1f} GB.")
    return Finding(Level.OK, f"The disk has {free / 1e9:.1f} GB free.")


def backups(study: Study) -> Finding:
    with study.read() as db:
        made = [entry.at for entry in log.newest(db, "backup")]
    for path in study.folder.glob("backups/timed-*.zip"):
        made.append(datetime.fromtimestamp(path.stat().st_mtime, UTC))
    if not made or now() - max(made) > timedelta(days=1):
        raise StudyError("There is no backup from the last day. `thinkcost backup` makes one.")
    return Finding(Level.OK, f"The last backup is from {max(made):%Y-%m-%d %H:%M} UTC.")


def address(study: Study) -> Finding:
    if study.settings.server.public_url is None and not recruiter(study).pays:
        return Finding(Level.NOTE, "With no `public_url`, only this computer can reach the study.")
    url = f"https://{public_host(study)}"
    try:
        with httpx.Client(base_url=url, timeout=30) as client:
            # With no ids in it, the entry link makes no participant.
            health, page = client.get("/healthz"), client.get("/")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise StudyError(f"{url} doesn't answer over HTTPS: {error}") from error
    if health.status_code != 200:
        raise StudyError(f"{url} answers with status {health.status_code}. Is the server running?")
    if study.keyed_hash("healthz")[:12] not in health.text:
        raise StudyError(f"{url} is answered by something other than this study.")
    for name, value in ISOLATION_HEADERS.items():
        if page.headers.get(name) != value:
            raise StudyError(f"{url} loses the {name} header, so browsers will coarsen timers.")
    return Finding(Level.OK, f"{url} serves this study over HTTPS, with the isolation headers.")


def _link(study: Study) -> Finding:
    return Finding(Level.OK, f"Participants come by {recruiter(study).link(LOCAL_URL)}")


def _password(study: Study) -> Finding:
    with study.read() as db:
        if password.is_set(db):
            return Finding(Level.OK, "The dashboard has a password.")
    return Finding(Level.NOTE, "Nobody can use the dashboard until you run `thinkcost password`.")


def _blocks(study: Study) -> Finding:
    with study.read() as db:
        states = list(blocks.states(db).values())
    if opened := states.count(blocks.BlockState.OPEN):
        return Finding(Level.OK, f"{opened} of {len(states)} blocks are open.")
    if blocks.BlockState.PILOT in states:
        return Finding(
            Level.NOTE, "A pilot is running, so whoever comes is left out of the analysis."
        )
    return Finding(Level.NOTE, "No block is open, so whoever comes is turned away.")
