"""Tables as files, and folders that are replaced whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from studydb.errors import StudyError
from studydb.io import writer
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.figures.style import WIDTHS
from thinkcost.analysis.report import latex
from thinkcost.analysis.report.views.view import View

MARK = "tables/omitted.csv"  # every report has one


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Numbers get ten digits: the rest is rounding, which differs between processors."""
    table = table.copy()
    for name, column in table.select_dtypes(float).items():
        table[name] = column.map(lambda value: float(f"{value:.10g}")).convert_dtypes()
    writer.write_csv(table, path)


def write_tables(evidence: Evidence, views: Mapping[str, View], folder: Path) -> None:
    """Each table as CSV, and each view as LaTeX. A view that has no table is its own CSV."""
    folder.mkdir()
    variant = evidence.provenance.variant_name
    marks = {
        name: v for name, v in {"simulated": evidence.simulated, "variant": variant}.items() if v
    }
    own = {
        name: pd.DataFrame(v.rows, columns=v.headers)
        for name, v in views.items()
        if name not in evidence.tables
    }
    for name, table in (own | evidence.tables).items():
        write_csv(table.assign(**marks), folder / f"{name}.csv")
    for name, view in views.items():
        for stem, width in ((name, WIDTHS["full"]), (f"{name}-column", WIDTHS["column"])):
            label = f"{variant}-{stem}" if variant else stem
            text = latex.table(view, width, label, evidence.stamps, spans=stem == name)
            (folder / f"{stem}.tex").write_text(text, encoding="utf-8")


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yields an empty folder that takes the place of the report in `folder` once it is filled.

    Whatever else the user keeps in `folder` stays.
    """
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch:
        draft, old = Path(scratch, "new"), Path(scratch, "old")
        draft.mkdir()
        yield draft
        ours = [path.name for path in draft.iterdir()]
        if any((folder / name).exists() for name in ours) and not (folder / MARK).exists():
            raise StudyError(f"{folder} holds files that are not a thinkcost report. Move them.")
        try:
            if folder.exists():
                shutil.copytree(
                    folder,
                    draft,
                    symlinks=True,
                    ignore=lambda inside, _: ours if Path(inside) == folder else [],
                    dirs_exist_ok=True,
                )
                folder.rename(old)
            draft.rename(folder)
        finally:
            if old.exists() and not folder.exists():
                old.rename(folder)
