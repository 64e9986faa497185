"""What an analysis returns. Matplotlib and Jinja load only once a figure or a page is asked for."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pandas as pd

from studydb.errors import StudyError
from studydb.operations.outputs import note_report
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.report.sentences import opening

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Results:
    """The tables, figures and report of one analysis. It needs no open study.

    A notebook shows it as the report's first screen.

    Attributes
    ----------
    tables : dict of str to pandas.DataFrame
        Every result by name, as in the report's `tables/NAME.csv`. What was not run is empty, and
        `omitted` says what the data could not give, and why.
    """

    def __init__(self, evidence: Evidence, studies: Sequence[Path] = ()) -> None:
        self._evidence, self._studies = evidence, studies
        # Copies, so that an edit in a notebook can't reach the report.
        self.tables: dict[str, pd.DataFrame] = {
            name: table.copy() for name, table in evidence.tables.items()
        }

    @property
    def variant(self) -> str:
        """The name of the variant that was analysed, or "" for the main analysis."""
        return self._evidence.provenance.variant_name

    @property
    def figures(self) -> list[str]:
        """The names of the figures that these data give."""
        from thinkcost.analysis import figures

        return figures.available(self._evidence)

    def figure(self, name: str, width: Literal["full", "column"] = "full") -> Figure:
        """Draw one figure, at a size that a paper can take as it is.

        Parameters
        ----------
        name : str
            One of `figures`, such as "alignment".
        width : {"full", "column"}
            For the whole width of a page's text (4.75 inches), or for one column of two (3).

        Returns
        -------
        matplotlib.figure.Figure
            A new one, which pyplot knows nothing of. `savefig` writes it.

        Examples
        --------
        >>> with thinkcost.open("my-study") as study:
        ...     results = study.analyze()
        >>> figure = results.figure("alignment", width="column")
        >>> figure.savefig("alignment.pdf")
        """
        from thinkcost.analysis import figures
        from thinkcost.analysis.figures.style import WIDTHS

        if width not in WIDTHS:
            raise StudyError(f'A figure\'s width is "full" or "column", not {width!r}.')
        if name not in (names := self.figures):
            raise StudyError(
                f"These results have no figure {name!r}. They have: {', '.join(names) or 'none'}."
            )
        return figures.whole(self._evidence, name, width).figure

    def write(self, folder: str | os.PathLike[str]) -> Path:
        """Write the report: `index.html`, `tables/`, `figures/` and `text/`.

        Parameters
        ----------
        folder : str or path
            An earlier report in it is replaced once the new one is whole. Other files stay.

        Returns
        -------
        pathlib.Path
            That of `index.html`.

        Examples
        --------
        >>> with thinkcost.open("my-study") as study:
        ...     results = study.analyze()
        >>> results.write("report").name
        'index.html'
        """
        from thinkcost.analysis.report import page

        written = page.write(self._evidence, Path(folder))
        note_report(self._studies, written.parent)
        return written

    def __str__(self) -> str:
        """The main tables and the finding, as `thinkcost analyze` prints them."""
        from thinkcost.analysis.report import terminal

        return terminal.summary(self._evidence)

    def __repr__(self) -> str:
        evidence = self._evidence
        filled = [name for name, table in self.tables.items() if len(table)]
        return (
            f"<Results of {'; '.join([*evidence.stamps, opening.size(evidence)])}\n"
            f" {opening.headline(evidence)}\n tables: {', '.join(filled)}>"
        )

    def _repr_html_(self) -> str:
        from thinkcost.analysis.report import page

        return page.for_notebook(self._evidence)
