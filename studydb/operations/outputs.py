"""The report and the export, as the dashboard makes them and hands them out."""

import io
import shutil
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from studydb.db import log
from studydb.operations.background import Work, latest, run_command
from studydb.study import Study

REPORT_PAGE = "index.html"
_REPORT, _EXPORT = "report", "exports/dashboard"
_CHUNK_BYTES = 2**16


@dataclass(frozen=True)
class Output:
    folder: Path
    made_at: datetime
    holds_erased: bool  # it is older than an erasure, so it must not be handed out


def make_report(study: Study, options: Sequence[str] = ()) -> str:
    """`thinkcost analyze`. What that prints is dropped, since it gives the finding away."""
    run_command(study, "analyze", *options)
    with study.write() as db:
        log.record(db, "report", options=list(options) or None)
    return "The report is ready."


def make_export(study: Study, *, with_text: bool) -> str:
    """`thinkcost export`, in place of the last one made here."""
    folder = study.folder / _EXPORT
    shutil.rmtree(folder, ignore_errors=True)
    run_command(study, "export", str(folder), *["--with-text"] * with_text)
    return f"The export is ready, {'with' if with_text else 'without'} item text and traces."


def report(study: Study) -> Output | None:
    return _find(study, Work.REPORT, _REPORT, REPORT_PAGE)


def export(study: Study) -> Output | None:
    return _find(study, Work.EXPORT, _EXPORT, "dataset_description.json")


def zipped(folder: Path, name: str) -> Iterator[bytes]:
    """The folder as a zip file, a piece at a time. Links are left out: they may lead anywhere."""
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in sorted(folder.rglob("*")):
            if path.is_file() and not path.is_symlink():
                member = f"{name}/{path.relative_to(folder)}"
                is_large = path.stat().st_size > 2**30
                with path.open("rb") as file, archive.open(member, "w", force_zip64=is_large) as to:
                    while chunk := file.read(_CHUNK_BYTES):
                        to.write(chunk)
                        yield pipe.drain()
    yield pipe.drain()


class _Pipe(io.BytesIO):
    """It can't tell its position, so that `zipfile` never seeks back in it."""

    def tell(self) -> int:
        raise OSError

    def drain(self) -> bytes:
        written = self.getvalue()
        self.seek(0)
        self.truncate()
        return written


def _find(study: Study, work: Work, name: str, mark: str) -> Output | None:
    folder = study.folder / name
    try:
        made_at = datetime.fromtimestamp((folder / mark).stat().st_mtime, UTC)
    except FileNotFoundError:
        return None
    run = latest(study, work)  # it read the data when it began
    read_at = run.started_at if run and run.started_at < made_at <= run.heard_at else made_at
    with study.read() as db:
        return Output(folder, made_at, any(e.at > read_at for e in log.newest(db, "erase")))
