"""Brings a backup back: whole or not at all, less whoever was erased since."""

import filecmp
import os
import re
import shutil
import sqlite3
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from dotenv import set_key, unset_key
from pydantic import ValidationError
from sqlalchemy import Connection, Engine, Text, cast, delete, insert, inspect, select
from sqlalchemy.exc import DatabaseError

from studydb.db import database, log, meta, schema
from studydb.db import tables as t
from studydb.design.freeze import FROZEN_FILE
from studydb.errors import StudyError
from studydb.operations import backup, erase, password
from studydb.operations.backup import Manifest
from studydb.participants import erasures, state
from studydb.study import LAST_SERVED_ENV, SECRET, Study, database_error, read_env

URL_KEY = "THINKCOST_DATABASE_URL"
MAX_FILE_BYTES = 20_000_000  # for any member but the database and unsaved replies
COPIES = ("backup", "export", "write report")
SURVIVING = (*COPIES, "restore", "erase", "drop ids", "new password", "sign in")
# What a restore could lose, by keys that don't depend on the order of insertion.
RECORDS = {
    "trials": select(t.participants.c.label, t.trials.c.position).join(t.trials),
    "participants": select(
        *t.participants.c["label", "status", "comment"],
        *(cast(answers, Text) for answers in t.participants.c["attributes", "free_text"]),
    ),
    "samples": select(
        *t.sample_versions.c["model", "condition", "hash"],
        *t.samples.c["item_version", "run", "rotation", "status"],
    ).join(t.samples),
    "bonuses paid": select(t.actions.c.at).where(t.actions.c.action == "bonus"),
    "logged actions": select(*t.actions.c["at", "action"]).where(
        t.actions.c.action.not_in(SURVIVING)
    ),
}


@dataclass(frozen=True)
class Restored:
    manifest: Manifest
    database: str  # where the rows went
    erasures: int  # done again
    replaced: Path | None  # a copy of what was there


def restore(archive: Path, folder: Path, *, discard_newer: bool = False) -> Restored:
    """Restore into a new folder, or one with the same study, which keeps its choice of database."""
    folder = folder.resolve()
    with ExitStack() as stack:
        stage = stack.enter_context(_staging(folder))
        manifest = _unpack(archive, stage)
        _merge_env(folder, stage / ".env")
        study = stack.enter_context(Study(stage))
        if study.keyed_hash("fingerprint") != manifest.fingerprint:
            raise StudyError(f"{folder} holds another study. Restore into a new folder, with -C.")
        on_sqlite = study.engine.name == "sqlite"
        file = folder / "study.db"
        target = stack.enter_context(backup.sqlite_file(file)) if on_sqlite else study.engine
        try:
            with (
                backup.sqlite_file(stage / file.name) as staged,
                database.writing(staged) as source,
            ):
                repeated = _prepare(source, study, _known_erasures(archive, study, folder))
                damaged = _clear_damaged(target, folder, discard_newer) if on_sqlite else None
                replaced = _replace(source, target, study, folder, discard_newer)
        except DatabaseError as error:
            raise database_error(error) from error
        replaced = replaced or _keep_edited_files(stage, folder, damaged)
        (folder / FROZEN_FILE).unlink(missing_ok=True)  # the backup may be from before the freeze
        for name in backup.kept_files(stage):
            shutil.move(stage / name, folder / name)
        place = str(file) if on_sqlite else f"`{target.url.database}` on PostgreSQL"
    return Restored(manifest, place, repeated, replaced)


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """Give a working folder. It is in backups/, where `erase` finds what a killed run leaves."""
    is_new, backups = not folder.exists(), folder / "backups"
    backups.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(dir=backups, prefix="unfinished-") as stage:
            yield Path(stage)
    except BaseException:
        if is_new:
            shutil.rmtree(folder)
        raise


@contextmanager
def _opened(archive: Path) -> Iterator[tuple[zipfile.ZipFile, Manifest]]:
    try:
        with zipfile.ZipFile(archive) as zipped:
            for member in zipped.infolist():
                is_data = re.fullmatch(rf"study\.db|{backup.UNSAVED_FILE}", member.filename)
                if member.file_size > MAX_FILE_BYTES and not is_data:
                    raise zipfile.BadZipFile(f"{member.filename!r} is too large")
                zipped.open(member).close()  # a garbled name would pass for an absent file
            yield zipped, Manifest.model_validate_json(zipped.read("manifest.json"))
    except (KeyError, ValidationError) as error:
        raise StudyError(f"{archive.name} is not a backup that this thinkcost can read.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise StudyError(f"{archive.name} can't be read as a backup: {error}") from error


def _unpack(archive: Path, stage: Path) -> Manifest:
    with _opened(archive) as (zipped, manifest):
        backup.require_space(stage, 3 * sum(member.file_size for member in zipped.infolist()))
        # Only names that we know, so that an archive can write nowhere else.
        settings = zipped.read("study.toml")
        kept = (name for name in zipped.namelist() if backup.is_kept(name, settings))
        for name in {"study.db", ".env", *kept}:
            zipped.extract(name, stage)
    (stage / ".env").chmod(0o600)
    return manifest


def _merge_env(folder: Path, staged: Path) -> None:
    """Keep what the folder's .env has, and fill its gaps from the backup's.

    The backup's database is left out, so that a trial restore never reaches the live one.
    """
    kept, saved = read_env(folder / ".env"), read_env(staged)
    if SECRET not in kept and (folder / "study.toml").exists():
        # The study has lost its .env, and must not leave its database for a new study.db.
        kept = read_env(folder / LAST_SERVED_ENV) | kept
    if saved.pop(URL_KEY, None):
        unset_key(staged, URL_KEY)
    for name, value in ({URL_KEY: os.environ.get(URL_KEY)} | kept).items():
        if value and value != saved.get(name):
            set_key(staged, name, value)


def _known_erasures(archive: Path, staged: Study, folder: Path) -> list[erasures.ErasureEntry]:
    """Gather every erasure known here. On a new machine, only later backups tell of some."""
    entries = erasures.read(staged.folder)
    others = erasures.read(folder)
    home = archive.resolve().parent.parent  # its own study, if it still lies in backups/
    with suppress(OSError):
        if str(staged.env(SECRET)).encode() in (home / ".env").read_bytes():
            others += erasures.read(home)
    for sibling in sorted(archive.parent.glob("*.zip")):
        with suppress(StudyError), _opened(sibling) as (zipped, described):
            if described.fingerprint == staged.keyed_hash("fingerprint"):
                others += erasures.parse(zipped.read(erasures.ERASURES_FILE))
    for entry in others:
        if entry not in entries:
            entries.append(entry)
            erasures.append(staged.folder, entry)
    return entries


def _prepare(source: Connection, study: Study, entries: list[erasures.ErasureEntry]) -> int:
    """Bring the backup's database up to date, and do the erasures that came after it."""
    if not _is_sound(source) or schema.revision(source) is None:
        raise StudyError("The database in this backup is damaged.")
    schema.upgrade(source, folder=study.folder)
    done = {entry.detail["receipt"] for entry in log.entries(source, "erase", "drop ids")}
    due = [entry for entry in entries if entry.receipt not in done]
    with state.changing(source, rules=None) as writer:
        for entry in due:
            erase.apply(writer, study, entry)
    return len(due)


def _is_sound(db: Connection) -> bool:
    return db.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"


def _clear_damaged(target: Engine, folder: Path, discard_newer: bool) -> Path | None:
    """Move an unreadable study.db into backups/, and leave a file to restore into."""
    file, moved = folder / "study.db", None
    parts = list(folder.glob("study.db*"))
    if parts and not (file.exists() and _is_readable(target)):
        if not discard_newer:
            raise StudyError(
                "study.db is damaged, so nobody can tell what it holds that the backup lacks. "
                "To move it into backups/ and restore all the same, add --discard-newer."
            )
        target.dispose()
        parts = list(folder.glob("study.db*"))
        for part in parts:
            _require_unused(part)
        moved = backup.new_path(folder / "backups", "damaged", suffix="")
        moved.mkdir()
        for part in parts:
            part.rename(moved / part.name)
    if not file.exists():
        file.touch(mode=0o600)
    return moved


def _require_unused(file: Path) -> None:
    """A server would go on saving into a file that was moved. Windows refuses to move one."""
    if sys.platform != "win32":
        import fcntl

        with file.open("r+b") as opened:
            try:
                fcntl.lockf(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                raise StudyError("study.db is in use. Stop the server first.") from error


def _is_readable(target: Engine) -> bool:
    try:
        with database.reading(target) as db:
            return _is_sound(db)
    except DatabaseError as error:
        if type(error.orig) is sqlite3.DatabaseError:  # its subclasses mean locked, full and such
            return False
        raise


def _replace(
    source: Connection, target: Engine, study: Study, folder: Path, discard_newer: bool
) -> Path | None:
    """Compare, copy and replace the rows in one transaction, so that no save falls between."""
    replaced, all_tables = None, t.metadata.sorted_tables
    with database.writing(target) as db:
        if inspect(db).get_table_names():
            _check_same_study(source, db)
            if db.dialect.name == "postgresql":
                db.exec_driver_sql(f"LOCK {', '.join(t.metadata.tables)} IN EXCLUSIVE MODE")
            if (newer := _newer(source, db)) and not discard_newer:
                raise StudyError(
                    f"The study holds {newer} that this backup lacks. Restore into a new folder "
                    "with -C, or add --discard-newer, which first copies it all into backups/."
                )
            replaced = backup.new_path(folder / "backups", "replaced")
            backup.write_archive(study, folder, target, replaced)
            _carry_over(db, source)
            for table in reversed(all_tables):
                db.execute(delete(table))
        else:
            if db.dialect.name == "postgresql" and not discard_newer:
                _check_nothing_left_behind(source, folder / "study.db")
            schema.upgrade(db)
        log.record(source, "restore")
        backup.copy_rows(source, db)
    return replaced


def _keep_edited_files(stage: Path, folder: Path, to: Path | None) -> Path | None:
    """With no database to archive them with, copy the files that the backup's will replace."""
    for name in {*backup.kept_files(folder), *backup.kept_files(stage)}:
        ours, theirs = folder / name, stage / name
        if ours.is_file() and not (theirs.exists() and filecmp.cmp(ours, theirs, shallow=False)):
            to = to or backup.new_path(folder / "backups", "replaced", suffix="")
            to.mkdir(exist_ok=True)
            shutil.copy(ours, to)
    return to


def _check_same_study(source: Connection, db: Connection) -> None:
    if not schema.revision(db) or meta.get(db, "fingerprint") != meta.get(source, "fingerprint"):
        raise StudyError("The database holds something other than this study, so it is left alone.")
    if schema.migrations_due(db):
        raise StudyError(
            "An earlier thinkcost made this study. Run `thinkcost migrate`, then restore."
        )


def _check_nothing_left_behind(source: Connection, file: Path) -> None:
    """Refuse if study.db has newer data, since whoever moves to PostgreSQL deletes it next."""
    if file.exists():
        with backup.sqlite_file(file) as engine, database.reading(engine) as db:
            newer = _newer(source, db)
        if newer:
            raise StudyError(
                f"study.db holds {newer} that this backup lacks. Stop the server, take {URL_KEY} "
                "out of .env and back up again. Or add --discard-newer."
            )


def _newer(source: Connection, db: Connection) -> str:
    counts = {
        name: len(set(db.execute(query)) - set(source.execute(query)))
        for name, query in RECORDS.items()
    }
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def _carry_over(db: Connection, source: Connection) -> None:
    """Keep the current password, and the log of copies made since, which `erase` has to name."""
    password.copy(db, source)
    known = {entry.at for entry in log.entries(source, *COPIES)}
    for entry in log.entries(db, *COPIES):
        if entry.at not in known:
            source.execute(
                insert(t.actions).values(at=entry.at, action=entry.action, detail=entry.detail)
            )
