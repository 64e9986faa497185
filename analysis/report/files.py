"""Tables as files, and folders that are replaced whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from studydb.errors import StudyError
from studydb.io import writer
from studydb.resources import resource
from thinkcost.analysis.report.view import View
from thinkcost.analysis.tables import Tables

MARK = "tables/omitted.csv"  # every report has one
# Plain pdfLaTeX knows none of these signs, and a row that began with [ or * would extend a \\.
_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        **{sign: f"{{{sign}}}" for sign in "[]*"},
        **{sign: f"${sign}$" for sign in "<>|"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "−": "$-$",
        "–": "--",
        "→": r"$\to$",
        "ρ": r"$\rho$",
        "\n": " ",
        "\r": " ",
    }
)


def templates(*, autoescape: bool) -> Environment:
    return Environment(
        loader=FileSystemLoader(resource("templates/report")),
        autoescape=autoescape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def write_csv(table: pd.DataFrame, path: Path, *, simulated: bool) -> None:
    """Numbers get ten digits: the rest is rounding, which differs between processors."""
    table = table.assign(simulated=True) if simulated else table.copy()
    for name, column in table.select_dtypes(float).items():
        table[name] = column.map(lambda value: float(f"{value:.10g}")).convert_dtypes()
    writer.write_csv(table, path)


def write_tables(tables: Tables, views: dict[str, View], folder: Path, *, simulated: bool) -> None:
    """Each table as CSV, and each view as LaTeX. A view that has no table is its own CSV."""
    folder.mkdir()
    cells = {name: pd.DataFrame(view.rows, columns=view.headers) for name, view in views.items()}
    for name, table in (cells | tables).items():
        write_csv(table, folder / f"{name}.csv", simulated=simulated)
    environment = templates(autoescape=False)
    environment.filters["tex"] = lambda text: text.translate(_LATEX)
    template = environment.get_template("table.tex")
    for name, view in views.items():
        text = template.render(name=name, view=view, simulated=simulated)
        (folder / f"{name}.tex").write_text(text, encoding="utf-8")


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yields an empty folder that takes the place of the report in `folder` once it is filled.

    Whatever else the user keeps in `folder` stays.
    """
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
