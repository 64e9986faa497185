"""The record of erasures. It lives outside the database, so that no backup can undo them."""

import os
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError
from sqlalchemy import Connection

from studydb.db import log
from studydb.errors import StudyError
from studydb.study import Study

ERASURES_FILE = "erased.jsonl"


class ErasureEntry(BaseModel, frozen=True):
    format: Literal[1] = 1
    action: Literal["erase", "drop ids"]
    receipt: str
    on: date
    person: str | None = None  # a keyed hash of their label
    any_case: str | None = None  # likewise in lower case, since an import takes ANNA for anna


def parse(content: bytes) -> list[ErasureEntry]:
    try:
        return [
            ErasureEntry.model_validate_json(line) for line in content.splitlines() if line.strip()
        ]
    except ValidationError as error:
        raise StudyError(
            f"{ERASURES_FILE} has a line that can't be read. Fix or remove it."
        ) from error


def read(folder: Path) -> list[ErasureEntry]:
    path = folder / ERASURES_FILE
    return parse(path.read_bytes()) if path.exists() else []


def append(folder: Path, entry: ErasureEntry) -> None:
    with (folder / ERASURES_FILE).open("a+b") as file:
        file.seek(0)
        if file.read()[-1:] not in b"\n":  # an editor, or a full disk, left the last line open
            file.write(b"\n")
        file.write(entry.model_dump_json().encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())


def erased_count(db: Connection) -> int:
    """Counts the people who were erased, leaving out previews."""
    return sum(entry.detail["people"] for entry in log.entries(db, "erase"))


def erased_imports(study: Study, labels: Iterable[str]) -> set[str]:
    """Picks out the labels that were erased, so that a new import can leave them out."""
    erased = {key for entry in read(study.folder) for key in (entry.person, entry.any_case)}
    if not erased:  # an analyst's copy of a study has no secret to hash with
        return set()
    return {
        label
        for label in labels
        if person_key(study, label) in erased or person_key(study, label.casefold()) in erased
    }


def person_key(study: Study, label: str) -> str:
    return study.keyed_hash(f"erased:{label}")
