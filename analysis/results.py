"""What an analysis returns. Matplotlib and Jinja load only once a figure or a page is asked for."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pandas as pd

from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.report import findings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Results:
    """The tables, figures and report of one analysis. It needs no open study.

    Attributes
    ----------
    tables : dict of str to pandas.DataFrame
        Every result by name, as in the report's ``tables/NAME.csv``. The table ``omitted`` says
        what the data could not give, and why.
    """

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        # Copies, so that an edit in a notebook can't reach the report.
        self.tables: dict[str, pd.DataFrame] = {
            name: table.copy() for name, table in evidence.tables.items()
        }

    def figure(self, name: str, width: Literal["full", "column"] = "full") -> Figure:
        from thinkcost.analysis import figures

        return figures.FIGURES[name](self.evidence)

    def write(self, folder: Path | str) -> Path:
        from thinkcost.analysis.report import page

        return page.write(self.evidence, Path(folder))

    def __repr__(self) -> str:
        return f"<Results: {findings.headline(self.evidence)}>"
