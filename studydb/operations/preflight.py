"""What would spoil a launch. Each check gives what is well, or raises what to mend."""

import shutil
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal, NamedTuple

import httpx

from studydb.db import log
from studydb.db.tables import now
from studydb.design import blocks
from studydb.errors import StudyError
from studydb.operations import backup, password
from studydb.operations.deploy import public_host
from studydb.payments.rates import advertised, hourly
from studydb.settings.server import ISOLATION_HEADERS
from studydb.study import Study

LEAST_FREE_BYTES = 1_000_000_000


class Finding(NamedTuple):
    level: Literal["ok", "note", "FAIL"]
    text: str


def findings(folder: Path) -> Iterator[Finding]:
    try:
        study = Study.open(folder)
    except StudyError as error:
        yield Finding("FAIL", str(error))
        return
    with study:
        yield Finding("ok", "study.toml is valid, and the database is up to date.")
        for check in (_secrets, _content, _pay, _disk, _backups, _address, _password, _blocks):
            try:
                yield check(study)
            except StudyError as error:
                yield Finding("FAIL", str(error))


def _secrets(study: Study) -> Finding:
    study.keyed_hash("")
    for path in (study.folder / ".env", study.folder / "study.db"):
        if path.exists() and path.stat().st_mode & 0o077:
            raise StudyError(f"Other users can read {path.name}. Run: chmod 600 {path}")
    return Finding("ok", "The secret is there, and private.")


def _content(study: Study) -> Finding:
    with study.read() as db:
        if found := blocks.obstacles(db, study, list(blocks.states(db))):
            raise StudyError(" ".join(found))
    return Finding("ok", "The consent form is filled in, and every item can be shown.")


def _pay(study: Study) -> Finding:
    rates = advertised(study), hourly(study)
    if low := next((rate for rate in rates if rate.too_low), None):
        raise StudyError(f"{low} Raise `reward` under [prolific].")
    return Finding("ok", str(rates[-1]))


def _disk(study: Study) -> Finding:
    free = shutil.disk_usage(study.folder).free
    with study.read() as db:
        needed = LEAST_FREE_BYTES + 3 * backup.database_size(db)  # a backup or a restore
    if free < needed:
        raise StudyError(f"The disk has {free / 1e9:.1f} GB free. Make it {needed / 1e9:.1f} GB.")
    return Finding("ok", f"The disk has {free / 1e9:.1f} GB free.")


def _backups(study: Study) -> Finding:
    with study.read() as db:
        made = [entry.at for entry in log.entries(db, "backup")]
    for path in study.folder.glob("backups/timed-*.zip"):
        made.append(datetime.fromtimestamp(path.stat().st_mtime, UTC))
    if not made or now() - max(made) > timedelta(days=1):
        raise StudyError("There is no backup from the last day. Run `thinkcost backup`.")
    return Finding("ok", f"The last backup is from {max(made):%Y-%m-%d %H:%M} UTC.")


def _address(study: Study) -> Finding:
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
    return Finding("ok", f"{url} serves this study over HTTPS, with the isolation headers.")


def _password(study: Study) -> Finding:
    with study.read() as db:
        if password.is_set(db):
            return Finding("ok", "The dashboard has a password.")
    return Finding("note", "Nobody can use the dashboard until you run `thinkcost password`.")


def _blocks(study: Study) -> Finding:
    with study.read() as db:
        states = list(blocks.states(db).values())
    if "open" in states:
        return Finding("ok", f"{states.count('open')} of {len(states)} blocks are open.")
    if "pilot" in states:
        return Finding("note", "A pilot is running, so whoever comes is left out of the analysis.")
    return Finding("note", "No block is open, so whoever comes is turned away.")
