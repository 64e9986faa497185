"""Writes the report: one self-contained page, with its tables, figures and text as files."""

from base64 import b64encode
from datetime import UTC, datetime
from pathlib import Path

from thinkcost.analysis import figures
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.figures import files as figure_files
from thinkcost.analysis.figures.style import styled
from thinkcost.analysis.report import explorer, files, manuscript, sentences, views
from thinkcost.analysis.report.templating import render
from thinkcost.analysis.tables import descriptives


def write(evidence: Evidence, folder: Path) -> Path:
    """Write the report to `folder`, and give the path of its page."""
    folder, shown = folder.resolve(), views.all_views(evidence)
    text = manuscript.compose(evidence)
    details = [] if evidence.data.combined else explorer.details(evidence)
    with files.replacing(folder) as draft:
        files.write_tables(evidence, shown, draft / "tables")
        drawn = figure_files.write(evidence, draft / "figures")
        manuscript.write(
            evidence, text, len(drawn.get(figures.first(evidence), ())), draft / "text"
        )
        page = render(
            "index.html",
            evidence,
            views=shown | text.tables,
            figures=drawn,
            text=text,
            answers=sentences.answers(evidence),
            details=details,
            written=datetime.now(UTC),
            descriptives=descriptives,
        )
        (draft / "index.html").write_text(page, encoding="utf-8")
    return folder / "index.html"


def for_notebook(evidence: Evidence) -> str:
    """Give the report's first screen as HTML."""
    name = figures.first(evidence)
    sheets = [figures.whole(evidence, name, "full")] if name in figures.available(evidence) else []
    with styled():
        images = [b64encode(figure_files.as_svg(sheet).encode()).decode() for sheet in sheets]
    return render("notebook.html", evidence, figure=images)
