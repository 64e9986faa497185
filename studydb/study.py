"""A study is a folder: its settings, its words, its secrets and its database."""

import copy
import hmac
import io
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Self

from dotenv import dotenv_values
from sqlalchemy import URL, Connection, make_url
from sqlalchemy.exc import ArgumentError, DatabaseError

from studydb.db import database, meta, schema
from studydb.decoding import read_text
from studydb.errors import StudyError
from studydb.settings import parse_settings
from studydb.settings.design import Wording

TEXT_FILES = ("instructions.md", "consent.md", "debrief.md")
EDITED_FILES = ("study.toml", *TEXT_FILES, ".env")
_LAST_SERVED = "last_served_files"


class Study:
    """`Study.open(folder)` gives a whole one. Close it, or use `with`.

    `Study(folder)` has only the secrets and the database, so that a backup goes ahead whatever
    typo the settings have and whatever migration is due.
    """

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).resolve()
        if not (self.folder / "study.toml").is_file():
            raise StudyError(
                f"{self.folder} holds no study.toml. Name the folder of a study, "
                "or make one with `thinkcost init DIR`."
            )
        self.settings_error: str | None = None  # why the files' last edit is not in force
        self._stamps = {self.folder / name: -1 for name in EDITED_FILES}
        self._read_env()
        self.engine = database.connect(self._database_url())

    @classmethod
    def open(cls, folder: Path | str) -> Self:
        study = cls(folder)
        try:
            study.refresh()
            study._check_database()
        except StudyError:
            study.close()
            raise
        return study

    @classmethod
    def open_to_serve(cls, folder: Path | str) -> Self:
        """A typo must not keep the server down: it starts on the files that it last served."""
        study = cls(folder)
        try:
            study._check_database()
            try:
                study.refresh()
            except StudyError as fault:
                with study.read() as db:
                    last_good = meta.get(db, _LAST_SERVED)
                if last_good is None:
                    raise
                study._load(last_good.__getitem__)
                study.settings_error = str(fault)
            study._remember_files()
        except StudyError:
            study.close()
            raise
        return study

    def refresh(self) -> bool:
        """Read the folder again if it was edited. A faulty edit raises once and changes nothing."""
        stamps = {path: _stamp(path) for path in self._stamps}
        if stamps == self._stamps:
            return False
        self._stamps = stamps
        try:
            self._read_env()
            self._load(self._read)
        except (StudyError, OSError) as fault:
            self.settings_error = str(fault)
            raise
        self.settings_error = None
        return True

    def follow_edits(self) -> None:
        """`refresh` for a server, which notes what it serves for its next start."""
        if self.refresh():
            self._remember_files()

    def with_file(self, name: str, text: str) -> Self:
        """The study as it would be if this file held `text`. Raises if that is not valid."""
        edited, files = copy.copy(self), self._files | {name: text}
        edited._load(lambda wanted: files[wanted] if wanted in files else edited._read(wanted))
        return edited

    def env(self, name: str) -> str | None:
        """A secret or token: from the environment, or else from the study's `.env`."""
        return os.environ.get(name) or self._env.get(name) or None

    def keyed_hash(self, text: str) -> str:
        """Nobody without the study's secret can make or reverse this."""
        secret = self.env("THINKCOST_SECRET")
        if secret is None:
            raise StudyError("THINKCOST_SECRET is missing from .env. Restore it from a backup.")
        return hmac.new(secret.encode(), text.encode(), "sha256").hexdigest()

    def read(self) -> AbstractContextManager[Connection]:
        return database.reading(self.engine)

    def write(self) -> AbstractContextManager[Connection]:
        return database.writing(self.engine)

    def migrate(self) -> None:
        if self._migrations_due():
            with self.write() as db:
                schema.upgrade(db, folder=self.folder)
            if self.engine.name == "sqlite":  # a table that was rewritten leaves its old pages
                with self.engine.connect() as db:
                    db.exec_driver_sql("VACUUM")

    def close(self) -> None:
        self.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def _read_env(self) -> None:
        path = self.folder / ".env"
        text = read_text(path) if path.exists() else ""
        self._env = dotenv_values(stream=io.StringIO(text), interpolate=False)

    def _read(self, name: str) -> str:
        path = self.folder / name
        if path not in self._stamps:  # a condition's own instructions
            self._stamps = self._stamps | {path: _stamp(path)}
        if not path.is_file():
            raise StudyError(f"{path} is missing.")
        return read_text(path)

    def _load(self, read: Callable[[str], str]) -> None:
        files = {"study.toml": read("study.toml")}
        settings = parse_settings(files["study.toml"])
        named = (c.instructions for m in settings.models.values() for c in m.conditions.values())
        others = sorted(set(filter(None, named)))
        files |= {name: read(name) for name in (*TEXT_FILES, *others)}
        # Line endings must not make a new version of the same words.
        texts = {name: "\n".join(text.splitlines()).strip() for name, text in files.items()}
        instructions = texts["instructions.md"]
        self.wording = Wording(**settings.task.model_dump(), instructions=instructions)
        self.settings, self.consent, self.debrief = (
            settings,
            texts["consent.md"],
            texts["debrief.md"],
        )
        self.other_instructions = {name: texts[name] for name in others}
        self._files = files

    def _remember_files(self) -> None:
        with self.read() as db:
            if meta.get(db, _LAST_SERVED) == self._files:
                return
        with self.write() as db:
            meta.put(db, _LAST_SERVED, self._files)

    def _database_url(self) -> URL:
        named = self.env("THINKCOST_DATABASE_URL")
        if named is None:
            return URL.create("sqlite", database=str(self.folder / "study.db"))
        try:
            url = make_url(named)
        except (ArgumentError, ValueError):
            url = None
        if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
            raise StudyError("THINKCOST_DATABASE_URL must look like postgresql://USER@HOST/NAME.")
        return url

    def _migrations_due(self) -> bool:
        if self.engine.name == "sqlite" and not (self.folder / "study.db").is_file():
            raise StudyError(f"{self.folder} has no study.db. `thinkcost restore` brings one back.")
        try:
            with self.read() as db:
                if schema.revision(db) is None:
                    raise StudyError("The database holds no study.")
                return schema.migrations_due(db)
        except DatabaseError as error:
            raise database_error(error) from error

    def _check_database(self) -> None:
        if self._migrations_due():
            raise StudyError(
                "An earlier thinkcost made this study. Stop its server and run `thinkcost migrate`."
            )
        with self.read() as db:
            fingerprint = meta.get(db, "fingerprint")
        # An analyst's copy has no secret and needs none. A wrong one would let returners in.
        if self.env("THINKCOST_SECRET") and fingerprint != self.keyed_hash("fingerprint"):
            raise StudyError(
                "The database belongs to a study with another secret. "
                "Check THINKCOST_DATABASE_URL and THINKCOST_SECRET."
            )


def _stamp(path: Path) -> int:
    try:
        stat = path.stat()
        return hash((stat.st_mtime_ns, stat.st_size, stat.st_ino))  # the clock is coarse
    except FileNotFoundError:
        return 0


def database_error(error: DatabaseError) -> StudyError:
    return StudyError(f"The database can't be used: {str(error.orig).splitlines()[0]}")
