"""The report and the export, as the dashboard makes them and hands them out."""

import io
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from studydb.db import log, meta
from studydb.db.tables import now
from studydb.fingerprints import fingerprint, why_out_of_date
from studydb.operations import sources
from studydb.operations.background import run_command
from studydb.study import Study, file_identity

# Each is named by its chief file, within the study's folder.
REPORT, EXPORT = "report/index.html", "exports/dashboard/dataset_description.json"
_CHUNK_BYTES = 2**16


@dataclass(frozen=True)
class Download:
    path: Path  # of its chief file
    made_at: datetime
    why_out_of_date: str | None  # with a reason, it must not be handed out


@contextmanager
def making(study: Study, name: str) -> Iterator[None]:
    """If the block writes `REPORT` or `EXPORT`, note what that was made from.

    The fingerprint is taken first, so a change during the work leaves the result out of date.
    """
    made_from = fingerprint(sources.of_results(study))
    before = file_identity(study.folder / name)
    yield
    if (after := file_identity(study.folder / name)) != before:
        with study.write() as db:
            meta.put(db, name, {"made_from": made_from, "at": now().isoformat(), "file": after})


def downloads(study: Study) -> dict[str, Download]:
    """Give `REPORT` and `EXPORT`. A file is left out if nothing is known of its sources."""
    with study.read() as db:
        notes = {name: meta.get(db, name) for name in (REPORT, EXPORT)}
    found: dict[str, Download] = {}
    today = sources.of_results(study) if any(notes.values()) else {}
    for name, note in notes.items():
        path = study.folder / name
        if note and note["file"] == file_identity(path):
            why = why_out_of_date(note["made_from"], today)
            found[name] = Download(path, datetime.fromisoformat(note["at"]), why)
    return found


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
    with making(study, EXPORT):
        run_command(study, "export", str(folder), *options)
    return f"The export is ready, {'with' if with_text else 'without'} item text and traces."


def zipped(folder: Path, name: str) -> Iterator[bytes]:
    """Stream the folder as a zip file.

    Links are left out, because they may lead anywhere. So are hidden files: the draft of a report
    that was killed may hold someone who has been erased since.
    """
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in sorted(folder.rglob("*")):
            is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
            if path.is_file() and not path.is_symlink() and not is_hidden:
                member = f"{name}/{path.relative_to(folder)}"
                is_large = path.stat().st_size > 2**30
                with path.open("rb") as file, archive.open(member, "w", force_zip64=is_large) as to:
                    while chunk := file.read(_CHUNK_BYTES):
                        to.write(chunk)
                        yield pipe.drain()
    yield pipe.drain()


class _Pipe(io.BytesIO):
    """A buffer that can't tell its position, so that `zipfile` never seeks back in it."""

    def tell(self) -> int:
        raise OSError

    def drain(self) -> bytes:
        written = self.getvalue()
        self.seek(0)
        self.truncate()
        return written
