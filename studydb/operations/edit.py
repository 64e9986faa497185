"""Editing a study's files. They stay the one source of its words and settings.

An edit is checked before it is written, and refused if the file has changed since it was read.
"""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import tomlkit

from studydb.db import log
from studydb.decoding import read_text
from studydb.design import blocks
from studydb.design.freeze import is_frozen
from studydb.editing import files_lock, replace_text
from studydb.errors import StudyError
from studydb.fingerprints import fingerprint, require_current
from studydb.operations.hosts import require_one_folder
from studydb.study import Study

MAX_CHARACTERS = 100_000
NOT_SAVED = "Nothing was saved."


class File(StrEnum):
    CONSENT = "consent.md"
    INSTRUCTIONS = "instructions.md"
    DEBRIEF = "debrief.md"
    SETTINGS = "study.toml"


@dataclass(frozen=True)
class Text:
    content: str
    version: str  # the fingerprint of the file when this was read from it


def read_file(study: Study, file: File) -> Text:
    """Read a file for editing. A missing one reads as empty, so that an edit can bring it back."""
    path = study.folder / file
    content = read_text(path) if path.exists() else ""
    return Text(content, fingerprint({file: content}))


def read_unchanged(study: Study, file: File, version: str) -> Text:
    stored = read_file(study, file)
    require_current(version, {file: stored.content}, "This form", NOT_SAVED)
    return stored


def with_settings(stored: Text, values: Mapping[str, object]) -> Text:
    """Set keys such as `prolific.reward` in study.toml, or remove them by None. Comments stay."""
    document = tomlkit.parse(stored.content)
    for key, value in values.items():
        *sections, name = key.split(".")
        table = document
        for section in sections:
            table = table.setdefault(section, {})
        if value is None:
            table.pop(name, None)
        else:
            table[name] = value
    return Text(tomlkit.dumps(document), stored.version)


def try_out(study: Study, file: File, edited: Text) -> Study:
    """Give the study as the edit would leave it. Raises if the edit can't be saved."""
    require_one_folder(study)
    read_unchanged(study, file, edited.version)
    if not (content := _tidy(edited.content)).strip():
        raise StudyError(f"{file} can't be empty.")
    tried = study.with_file(file, content)
    with study.read() as db:
        if live := [
            n for n, state in blocks.states(db).items() if state != blocks.BlockState.CLOSED
        ]:
            for obstacle in blocks.obstacles(db, tried, live):
                if obstacle not in blocks.obstacles(db, study, live):
                    raise StudyError(f"That can't be saved while participants can join. {obstacle}")
    return tried


def write_file(study: Study, file: File, edited: Text, settings: Sequence[str] = ()) -> bool:
    """Save an edit, and tell whether it changed anything. `settings` is for the log."""
    content = _tidy(edited.content)
    with files_lock(study):
        try_out(study, file, edited)
        if content == read_file(study, file).content.rstrip() + "\n":
            return False
        replace_text(study.folder / file, content)
    with study.write() as db:
        changed = list(settings) or None
        log.record(db, "edit", file=file, settings=changed, after_the_freeze=is_frozen(db))
    return True


def fill_placeholders(study: Study, values: Mapping[str, str], version: str) -> bool:
    """Put words in place of the consent form's `[[PLACEHOLDERS]]`. Those given none stay."""
    content = read_unchanged(study, File.CONSENT, version).content
    for placeholder in blocks.placeholders(content):
        if words := " ".join(values.get(placeholder, "").split()):
            content = content.replace(placeholder, words)
    return write_file(study, File.CONSENT, Text(content, version))


def set_prolific_token(study: Study, token: str | None) -> None:
    """Keep the token in `.env`, or with None remove it from there."""
    if token is not None and not re.fullmatch(r"[\w.~+/=-]{1,500}", token, re.ASCII):
        raise StudyError("That is not a token. Copy it whole from Prolific's API tokens page.")
    if os.environ.get("PROLIFIC_TOKEN"):
        raise StudyError("The server's environment sets PROLIFIC_TOKEN, which overrules `.env`.")
    require_one_folder(study)
    path = study.folder / ".env"
    with files_lock(study):
        path.touch(mode=0o600)
        kept = re.sub(r"(?m)^[ \t]*(export +)?PROLIFIC_TOKEN *=.*\n?", "", read_text(path))
        line = f"PROLIFIC_TOKEN={token}\n" if token else ""
        replace_text(path, f"{kept.rstrip()}\n{line}")
    with study.write() as db:
        log.record(db, "new Prolific token" if token else "remove Prolific token")


def _tidy(content: str) -> str:
    if len(content) > MAX_CHARACTERS:
        raise StudyError(f"That is over the limit of {MAX_CHARACTERS:,} characters.")
    content = content.replace("\r\n", "\n")  # as browsers send them
    if odd := re.search(r"[\x00-\x08\x0b-\x1f\x7f]", content):
        raise StudyError(f"{odd[0]!r} is a character that can't be shown.")
    return content.rstrip() + "\n"
