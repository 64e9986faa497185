"""The report and the export, as the dashboard makes them and hands them out."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO

from sqlalchemy import func, select
from sqlalchemy.exc import OperationalError

from studydb.db import log, meta
from studydb.db.tables import now, participants
from studydb.errors import StudyError
from studydb.fingerprints import fingerprint, why_out_of_date
from studydb.operations import sources
from studydb.operations.background import run_command
from studydb.study import Study, file_identity

# Each is named by its chief file, within the study's folder.
REPORT, EXPORT = "report/index.html", "exports/dashboard/dataset_description.json"


@dataclass(frozen=True)
class Download:
    path: Path  # of its chief file
    made_at: datetime
    why_out_of_date: str | None  # with a reason, it must not be handed out
    is_behind: bool  # more data have come since, so it is handed out only as an interim one

    @property
    def is_current(self) -> bool:
        return not (self.why_out_of_date or self.is_behind)


def begin(study: Study) -> dict[str, str]:
    """Take the fingerprints for `note_made`. Doing so first makes a change meanwhile count."""
    return {"basis": fingerprint(sources.basis(study)), "data": fingerprint(sources.data(study))}


def note_made(study: Study, name: str, begun: dict[str, str]) -> None:
    """Note what `REPORT` or `EXPORT`, which has just been written, was made from."""
    note = {**begun, "at": now().isoformat(), "file": file_identity(study.folder / name)}
    with study.write() as db:
        last = db.scalar(select(func.max(participants.c.id)))  # nobody later can be in it
        meta.put(db, name, {**note, "last_participant": last or 0})


def note_report(studies: Iterable[Path], report: Path) -> None:
    """Log where a report on these studies lies, so that an erasure can name it."""
    for folder in studies:
        # A study that has gone since, or can only be read, will have no erasure either.
        with (
            suppress(StudyError, OperationalError),
            Study.open(folder) as study,
            study.write() as db,
        ):
            log.record(db, "write report", path=str(report))


def download(study: Study, name: str) -> Download | None:
    """Find `REPORT` or `EXPORT`. Gives None if nothing is known of its sources."""
    path = study.folder / name
    with study.read() as db:
        note = meta.get(db, name)
    if not note or note["file"] != file_identity(path):
        return None
    why = why_out_of_date(note["basis"], sources.basis(study, note["last_participant"]))
    is_behind = not why and note["data"] != fingerprint(sources.data(study))
    return Download(path, datetime.fromisoformat(note["at"]), why, is_behind)


def make_report(study: Study, options: Sequence[str] = ()) -> str:
    """Run `thinkcost analyze`. What that prints is dropped, since it gives the finding away."""
    run_command(study, "analyze", *options)
    with study.write() as db:
        log.record(db, "report", options=list(options) or None)
    return "The report is ready."


def make_export(study: Study, *, with_text: bool) -> str:
    """Run `thinkcost export`, in place of the last one made here."""
    folder = (study.folder / EXPORT).parent
    shutil.rmtree(folder, ignore_errors=True)
    options = ["--with-text"] if with_text else []
    begun = begin(study)
    run_command(study, "export", str(folder), *options)
    note_made(study, EXPORT, begun)
    return f"The export is ready, {'with' if with_text else 'without'} item text and traces."


def zipped(folder: Path, name: str) -> IO[bytes]:
    """Pack the folder into a temporary zip file, which is deleted when it is closed.

    Links are left out, because they may lead anywhere. So are hidden files: the draft of a report
    that was killed may hold someone who has been erased since.
    """
    file = tempfile.TemporaryFile(dir=folder.parent)  # noqa: SIM115
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in sorted(folder.rglob("*")):
            member = path.relative_to(folder)
            is_hidden = any(part.startswith(".") for part in member.parts)
            if not (path.is_dir() or path.is_symlink() or is_hidden):
                archive.write(path, name / member)
    file.seek(0)
    return file
