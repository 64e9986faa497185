"""A study is a folder: its settings, its words, its secrets and its database."""

import copy
import hmac
import io
import json
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Self

from dotenv import dotenv_values
from sqlalchemy import URL, Connection, make_url
from sqlalchemy.exc import ArgumentError, DatabaseError

from studydb.db import database, meta, schema, turns
from studydb.decoding import read_text
from studydb.errors import StudyError
from studydb.settings import parse_settings
from studydb.settings.design import Wording

TEXT_FILES = ("instructions.md", "consent.md", "debrief.md")
EDITED_FILES = ("study.toml", *TEXT_FILES, ".env")
_NEVER_EMPTIED = ("study.toml", "instructions.md", "consent.md")
# The last good files are kept in the database, but for the secrets, which it must never hold.
_LAST_SERVED, LAST_SERVED_ENV = "last_served_files", "backups/.env"
SECRET = "THINKCOST_SECRET"
_following = threading.Lock()


class Study:
    """An open study. Get one from `Study.open(folder)`, and close it or use `with`.

    `Study(folder)` has only the secrets and the database, so that a backup goes ahead whatever
    typo the settings have and whatever migration is due.
    """

    def __init__(self, folder: Path | str, env_file: str = ".env") -> None:
        self.folder = Path(folder).resolve()
        if not any((self.folder / name).is_file() for name in ("study.toml", LAST_SERVED_ENV)):
            raise StudyError(
                f"{self.folder} holds no study.toml. Name the folder of a study, "
                "or make one with `thinkcost init DIR`."
            )
        self.settings_error: str | None = None  # why the files' last edit is not in force
        self._seen = {self.folder / name: "unread" for name in EDITED_FILES}
        self._files: dict[str, str] = {}
        self._served = self._files  # those last kept as served
        self._takes_turns = False
        self._env = read_env(self.folder / env_file)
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
        """Open a study for its server. After a faulty edit, it has the files last served."""
        study = cls(folder, _env_to_serve(Path(folder)))
        study._takes_turns = study.engine.name == "sqlite"
        try:
            study._check_database()
            study._load_last_served()
            try:
                study.follow_edits()
            except (StudyError, OSError):
                if not study._files:
                    raise
        except StudyError:
            study.close()
            raise
        return study

    def refresh(self) -> bool:
        """Read the folder again if it was edited. A faulty edit raises once and changes nothing."""
        if not self._is_edited():
            return False
        self._seen = {path: file_identity(path) for path in self._seen}
        try:
            env = read_env(self.folder / ".env")
            self._require_same_secret(env)
            self._load(self._read)
            self._env = env
        except (StudyError, OSError) as fault:
            self.settings_error = str(fault)
            raise
        self.settings_error = None
        return True

    def follow_edits(self) -> None:
        """Refresh a server's study. Its workers, and its next start, share the last good files."""
        if self._files is self._served and not self._is_edited():
            return
        with _following:
            try:
                self.refresh()
            except (StudyError, OSError):
                self._load_last_served()
                raise
            self._keep_as_last_served()

    def with_file(self, name: str, text: str) -> Self:
        """Give the study as it would be if this file held `text`. Raises if that is not valid."""
        edited, files = copy.copy(self), self._files | {name: text}
        edited._load(lambda wanted: files[wanted] if wanted in files else edited._read(wanted))
        return edited

    def env(self, name: str) -> str | None:
        """Give a secret or token, from the environment, or else from the study's `.env`."""
        return os.environ.get(name) or self._env.get(name)

    @property
    def has_secret(self) -> bool:
        """Whether it has its secret. An analyst's copy has none, and needs none."""
        return self.env(SECRET) is not None

    def keyed_hash(self, text: str) -> str:
        """Hash `text`, so that nobody without the study's secret can make or reverse the hash."""
        secret = self.env(SECRET)
        if secret is None:
            raise StudyError("THINKCOST_SECRET is missing from .env. Restore it from a backup.")
        return hmac.new(secret.encode(), text.encode(), "sha256").hexdigest()

    def read(self) -> AbstractContextManager[Connection]:
        return database.reading(self.engine)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        turn = turns.turn(self.folder) if self._takes_turns else nullcontext()
        with turn, database.writing(self.engine) as db:
            yield db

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

    def _is_edited(self) -> bool:
        return any(file_identity(path) != seen for path, seen in self._seen.items())

    def _require_same_secret(self, env: Mapping[str, str]) -> None:
        """Every token, link and hashed id depends on the secret."""
        secret = self._env.get(SECRET)
        if secret and env.get(SECRET) != secret and not os.environ.get(SECRET):
            raise StudyError(
                f".env no longer has this study's {SECRET}. Copy that line back, "
                f"from {LAST_SERVED_ENV} or from a backup."
            )

    def _read(self, name: str) -> str:
        path = self.folder / name
        if path not in self._seen:  # a condition's own instructions
            self._seen = self._seen | {path: file_identity(path)}
        if not path.is_file():
            raise StudyError(f"{path} is missing.")
        text = read_text(path)
        if name in _NEVER_EMPTIED and not text.strip() and self._files.get(name, "").strip():
            raise StudyError(f"{name} is empty.")
        return text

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

    def _load_last_served(self) -> None:
        with self.read() as db:
            files = meta.get(db, _LAST_SERVED)
        with suppress(StudyError):  # an earlier release may have allowed what this one doesn't
            if files:
                self._load(files.__getitem__)
                self._served = self._files

    def _keep_as_last_served(self) -> None:
        self._served = self._files
        with self.read() as db:
            is_kept = meta.get(db, _LAST_SERVED) == self._files
        if not is_kept:
            with self.write() as db:
                meta.put(db, _LAST_SERVED, self._files)
        path = self.folder / LAST_SERVED_ENV
        if self._env.get(SECRET) and self._env != read_env(path):
            path.parent.mkdir(mode=0o700, exist_ok=True)
            path.touch(mode=0o600)
            lines = (f"{k}={json.dumps(v, ensure_ascii=False)}\n" for k, v in self._env.items())
            path.write_text("".join(lines), encoding="utf-8")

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
        # A wrong secret would let returners in.
        if self.has_secret and fingerprint != self.keyed_hash("fingerprint"):
            raise StudyError(
                "The database belongs to a study with another secret. "
                "Check THINKCOST_DATABASE_URL and THINKCOST_SECRET."
            )


def file_identity(path: Path) -> str:
    """Give a text that changes whenever the file does, and is empty if there is no file."""
    try:
        stat = path.stat()
    except FileNotFoundError:
        return ""
    return f"{stat.st_mtime_ns} {stat.st_size} {stat.st_ino}"  # the clock alone is too coarse


def read_env(path: Path) -> dict[str, str]:
    text = read_text(path) if path.exists() else ""
    values = dotenv_values(stream=io.StringIO(text), interpolate=False)
    return {name: value for name, value in values.items() if value}


def _env_to_serve(folder: Path) -> str:
    """Name .env, unless it has lost the secret that the study was last served with."""
    secret = read_env(folder / LAST_SERVED_ENV).get(SECRET)
    if secret and secret != read_env(folder / ".env").get(SECRET):
        return LAST_SERVED_ENV
    return ".env"


def database_error(error: DatabaseError) -> StudyError:
    return StudyError(f"The database can't be used: {str(error.orig).splitlines()[0]}")
