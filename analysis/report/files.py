"""Tables as files, and a report that is replaced whole or not at all."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd

from studydb.errors import StudyError
from studydb.io.export import writer
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.figures.style import WIDTHS, file_stem
from thinkcost.analysis.report import latex
from thinkcost.analysis.report.views.view import View

PARTS = ("tables", "figures", "text", "index.html")  # the page last, as it is replaced in one step
MARK = "tables/omitted.csv"  # every report has one
TEXT_MARK = "text/thinkcost.bib"  # a report of 0.2.0 has no text/, so the user may have made one


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write numbers to ten digits: the rest is rounding, which differs between processors."""
    writer.write_csv(table, path, float_format="%.10g")


def write_csvs(evidence: Evidence, tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    """Write the tables into a new folder. A column marks simulated data, and another a variant."""
    folder.mkdir()
    marks = {"simulated": evidence.simulated, "variant": evidence.provenance.variant_name}
    marks = {name: mark for name, mark in marks.items() if mark}
    for name, table in tables.items():
        write_csv(table.assign(**marks), folder / f"{name}.csv")


def write_tables(evidence: Evidence, views: Mapping[str, View], folder: Path) -> None:
    """Write each table as CSV and each view as LaTeX. A view with no table is its own CSV."""
    own = {
        name: pd.DataFrame(view.rows, columns=view.headers)
        for name, view in views.items()
        if name not in evidence.tables
    }
    write_csvs(evidence, own | evidence.tables, folder)
    for name, view in views.items():
        for width, points in WIDTHS.items():
            stem = file_stem(name, width)
            label = latex.label(evidence.provenance.variant_name, stem)
            text = latex.table(view, points, label, evidence.stamps, spans=width == "full")
            (folder / f"{stem}.tex").write_text(text, encoding="utf-8")


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, whose `PARTS` replace those in `folder` once all are written.

    Whatever else the user keeps in `folder` is never touched.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as scratch, ExitStack() as undo:
        draft = Path(scratch)
        yield draft
        written = [name for name in PARTS if (draft / name).exists()]
        for name in written:
            mark = TEXT_MARK if name == "text" else MARK
            if (folder / name).exists() and not (folder / mark).exists():
                raise StudyError(f"{folder / name} is not a thinkcost report's own. Move it.")
        for name in written:
            moves = [(draft / name, folder / name)]
            if (folder / name).is_dir():
                moves.insert(0, (folder / name, draft / f"old-{name}"))
            for source, target in moves:
                source.replace(target)
                undo.callback(target.replace, source)
        undo.pop_all()
