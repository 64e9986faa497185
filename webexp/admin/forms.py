"""Reading what a page sends, and the usual ways to answer it."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flask import Response, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.utils import secure_filename

from studydb.errors import StudyError
from studydb.operations import background, password
from thinkcost.webexp.current import current_study

MAX_UPLOAD_BYTES = 20 * 2**20
PAGE_ROWS = 100
QUICK_S = 1  # work that ends within this shows its result at once


@dataclass(frozen=True)
class Upload:
    """An uploaded file, in memory so that background work can read it after the request."""

    name: str
    content: bytes

    @contextmanager
    def saved(self) -> Iterator[Path]:
        """Give it a path. Messages about it name the file alone, without our folder."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / self.name
            path.write_bytes(self.content)
            try:
                yield path
            except StudyError as error:
                raise StudyError(str(error).replace(str(path), self.name)) from error


def uploaded(field: str = "file") -> Upload:
    file = request.files.get(field)
    if not file:
        raise StudyError("Choose a file first.")
    sent = Path(str(file.filename))
    stem, suffix = secure_filename(sent.stem)[-100:], secure_filename(sent.suffix)[:10]
    return Upload(f"{stem or 'upload'}.{suffix}".rstrip("."), file.read())


def rows_skipped() -> int:
    """Read `?skip=N`, which pages through a long list."""
    return min(max(0, request.args.get("skip", 0, type=int)), 10**9)


def is_confirmed() -> bool:
    return bool(request.form.get("sure"))


def ask(question: str, button: str, *reasons: str) -> str:
    """Show a page whose button sends the same form again, confirmed."""
    return render_template("admin/ask.html", question=question, button=button, reasons=reasons)


def forget_typed(name: str) -> None:
    """Tell the next page that the form which `keeps` this name was saved."""
    flash(name, "saved")


def require_password() -> None:
    try:
        password.verify(current_study(), request.form.get("password", ""))
    except password.WrongPassword as error:
        raise StudyError(f"{error} Nothing was done.") from error


def start(
    work: background.Work, job: Callable[[background.Progress], str]
) -> background.Run | None:
    run = background.start(current_study(), work, job, wait_s=QUICK_S)
    if run is None:
        flash(f"Nothing new was started, since an earlier {work} is still running.", "warn")
    return run


def to_page(endpoint: str, **query: Any) -> ResponseReturnValue:
    return redirect(url_for(f"admin.{endpoint}", **query), 303)


def download(content: str, name: str, mimetype: str) -> Response:
    response = Response(content, mimetype=mimetype)
    response.headers.set("Content-Disposition", "attachment", filename=secure_filename(name))
    return response
