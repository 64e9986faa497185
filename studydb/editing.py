"""Changing a study's files by program: whole or not at all, and with their comments kept."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import tomlkit
from filelock import FileLock

from studydb.decoding import read_text
from studydb.settings import parse_settings
from studydb.study import Study


def files_lock(study: Study) -> FileLock:
    """Held from reading a file until it is written, so that no edit undoes another."""
    return FileLock(study.folder / ".files.lock")


def replace_text(path: Path, text: str) -> None:
    """A server that reads the file meanwhile sees the old text or the new."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("w", encoding="utf-8") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def editing_settings(study: Study) -> Iterator[tomlkit.TOMLDocument]:
    """study.toml, to change in place. It is written only if it is then valid."""
    path = study.folder / "study.toml"
    with files_lock(study):
        text = read_text(path)
        parse_settings(text)
        document = tomlkit.parse(text)
        yield document
        text = tomlkit.dumps(document)
        parse_settings(text)
        replace_text(path, text)
    study.refresh()
