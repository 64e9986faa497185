"""A backup is one zip file: the study's own files, its secrets, and its database as SQLite.

The database is SQLite whichever one the study runs on, so a backup restores to either.
"""

import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import (
    JSON,
    URL,
    Connection,
    Engine,
    MetaData,
    Text,
    cast,
    column,
    func,
    insert,
    select,
    table,
)
from sqlalchemy.exc import DatabaseError

from studydb.db import database, log, meta, schema
from studydb.db.tables import now, participants, samples, trials
from studydb.decoding import read_text
from studydb.design.freeze import FROZEN_FILE
from studydb.errors import StudyError
from studydb.participants.erasures import ERASURES_FILE
from studydb.study import EDITED_FILES, SECRET, Study, database_error, read_env

_ALWAYS_KEPT = (*EDITED_FILES, ".gitignore", FROZEN_FILE, ERASURES_FILE)
KEEP_NEWEST, KEEP_DAYS = 24, 30
INSTRUCTIONS_FILE = r"\w[\w .+-]*\.(md|txt)"
UNSAVED_FILE = r"\.\w+\.unsaved"  # replies that were paid for, and are not yet in the database
SPARE_BYTES = 200_000_000  # left free for the trials that come next


def is_kept(name: str, settings: bytes) -> bool:
    """Tell whether a file belongs in a backup. study.toml may be faulty, so it is only searched."""
    if name in _ALWAYS_KEPT or re.fullmatch(UNSAVED_FILE, name):
        return True
    is_text = re.fullmatch(INSTRUCTIONS_FILE, name) is not None
    return is_text and name.encode() in settings.replace(b"\0", b"")


def kept_files(folder: Path) -> list[str]:
    path = folder / "study.toml"
    settings = path.read_bytes() if path.is_file() else b""
    return sorted(p.name for p in folder.iterdir() if p.is_file() and is_kept(p.name, settings))


class Manifest(BaseModel):
    format: Literal[1] = 1
    made_at: str
    fingerprint: str  # tells studies apart
    people: int
    trials: int
    samples: int

    def __str__(self) -> str:
        return f"{self.people:,} participants, {self.trials:,} trials and {self.samples:,} samples"


def back_up(study: Study, to: Path | None = None) -> tuple[Path, Manifest]:
    """Write a backup into the folder `to`, by default the study's `backups/`."""
    path = new_path(to or study.folder / "backups", "backup")
    manifest = write_archive(study, study.folder, study.engine, path)
    with study.write() as db:
        log.record(db, "backup", path=str(path))
    return path, manifest


def rotate(study: Study) -> tuple[Path, Manifest]:
    """Write a timed backup. Of those, keep the newest, and the last of each recent day."""
    folder = study.folder / "backups"
    path = new_path(folder, "timed")
    manifest = write_archive(study, study.folder, study.engine, path)
    timed = sorted(folder.glob("timed-*.zip"))
    daily = {older.name[: len("timed-YYYYMMDD")]: older for older in timed}
    for older in set(timed) - {*timed[-KEEP_NEWEST:], *list(daily.values())[-KEEP_DAYS:]}:
        older.unlink()
    for draft in folder.glob("unfinished-*"):  # left by a backup that was killed
        if draft.stat().st_mtime < (now() - timedelta(days=1)).timestamp():
            shutil.rmtree(draft)
    return path, manifest


def new_path(folder: Path, kind: str, suffix: str = ".zip") -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder.resolve() / f"{kind}-{now():%Y%m%d-%H%M%S-%f}{suffix}"


@contextmanager
def sqlite_file(path: Path) -> Iterator[Engine]:
    engine = database.connect(URL.create("sqlite", database=str(path)))
    try:
        yield engine
    finally:
        engine.dispose()


def require_space(folder: Path, needed: int) -> None:
    if (free := shutil.disk_usage(folder).free) < needed + SPARE_BYTES:
        raise StudyError(
            f"That needs {(needed + SPARE_BYTES) / 1e6:,.0f} MB in {folder}, "
            f"and only {free / 1e6:,.0f} MB are free."
        )


def database_size(db: Connection) -> int:
    if db.dialect.name == "sqlite":
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    else:
        query = "SELECT pg_database_size(current_database())"
    return int(db.exec_driver_sql(query).scalar_one())


def write_archive(study: Study, folder: Path, engine: Engine, path: Path) -> Manifest:
    """Archive `folder` and `engine`, with `study`'s secret. `path` appears only when whole."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix="unfinished-") as draft:
        copy, packed = Path(draft, "study.db"), Path(draft, path.name)
        try:
            _snapshot(engine, copy)
            manifest = _describe(copy)
        except DatabaseError as error:
            raise database_error(error) from error
        if manifest.fingerprint != study.keyed_hash("fingerprint"):
            raise StudyError("The database belongs to a study with another secret.")
        files = {}
        for name in kept_files(folder):
            with suppress(FileNotFoundError):  # a run that ends removes its unsaved replies' file
                files[name] = (folder / name).read_bytes()
        files[".env"] = _env_with_secret(study, folder / ".env").encode()
        packed.touch(mode=0o600)
        with packed.open("wb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.writestr("manifest.json", manifest.model_dump_json(indent=2))
                for name, content in files.items():
                    archive.writestr(name, content)
                archive.write(copy, copy.name)
            os.fsync(file.fileno())
        packed.rename(path)
    return manifest


def copy_rows(source: Connection, target: Connection) -> None:
    """Copy all rows into empty tables of the same revision, which need not be this version's."""
    found = MetaData()
    found.reflect(source, only=lambda name, _: name != "alembic_version")
    for original in found.sorted_tables:
        # JSON travels as its text, which keeps SQL's NULL and JSON's null apart.
        raw = {c.name for c in original.c if isinstance(c.type, JSON)}
        read = [cast(c, Text).label(c.name) if c.name in raw else c for c in original.c]
        bare = (column(c.name, None if c.name in raw else c.type.as_generic()) for c in original.c)
        write = insert(table(original.name, *bare))
        rows = source.execute(select(*read).execution_options(yield_per=1000))
        for batch in rows.mappings().partitions():
            target.execute(write, [dict(row) for row in batch])
        if (
            target.dialect.name == "postgresql"
            and (key := original.autoincrement_column) is not None
        ):
            sequence = func.pg_get_serial_sequence(original.name, key.name)
            target.execute(select(func.setval(sequence, func.max(key))))


def _env_with_secret(study: Study, path: Path) -> str:
    text, secret = read_text(path) if path.exists() else "", study.env(SECRET)
    if read_env(path).get(SECRET) != secret:  # it came from the environment
        text += f"\n{SECRET}={secret}\n"
    return text


def _snapshot(engine: Engine, copy: Path) -> None:
    """Copy the database as it is at one moment, without holding up a save."""
    if engine.name == "sqlite" and not Path(str(engine.url.database)).exists():
        raise StudyError("There is no study.db to back up. `thinkcost restore` brings one back.")
    with database.reading(engine) as db:
        revision = schema.revision(db)
        if revision is None:
            raise StudyError("The database holds no study, so there is nothing to back up.")
        require_space(copy.parent, 2 * database_size(db))
        if engine.name != "sqlite":
            with sqlite_file(copy) as file, database.writing(file) as target:
                schema.upgrade(target, revision)
                copy_rows(db, target)
            return
    with engine.connect() as db:
        db.exec_driver_sql("VACUUM INTO ?", (str(copy),))


def _describe(copy: Path) -> Manifest:
    with sqlite_file(copy) as file, database.reading(file) as db:
        people, answers, replies = (
            db.execute(select(func.count()).select_from(counted)).scalar_one()
            for counted in (participants, trials, samples)
        )
        return Manifest(
            made_at=now().isoformat(timespec="seconds"),
            fingerprint=meta.get(db, "fingerprint"),
            people=people,
            trials=answers,
            samples=replies,
        )
