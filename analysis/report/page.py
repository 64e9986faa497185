"""Writes the report: one self-contained page, with its tables and figures as files beside it."""

import platform
import re
from base64 import b64encode
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from studydb.phrases import counted
from studydb.resources import resource
from thinkcost.analysis import figures, phrasing
from thinkcost.analysis.evidence import REWORDED, REWORDED_NOTE, Evidence
from thinkcost.analysis.figures import files as figure_files
from thinkcost.analysis.figures.style import styled
from thinkcost.analysis.report import explorer, files, sentences, views
from thinkcost.analysis.report.sentences import caveats, methods, opening
from thinkcost.analysis.stats import resampling
from thinkcost.analysis.tables import descriptives

_SHORT_NAME = re.compile(r"(?<![\w-])\w{1,9}(?:-\w{1,9}){1,2}(?![\w-])")


def write(evidence: Evidence, folder: Path) -> Path:
    """Returns the path of the page."""
    folder, shown = folder.resolve(), views.all_views(evidence)
    with files.replacing(folder) as draft:
        files.write_tables(evidence, shown, draft / "tables")
        drawn = figure_files.write(evidence, draft / "figures")
        details = [] if evidence.data.combined else explorer.details(evidence)
        libraries = (f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas"))
        page = _render(
            "index.html",
            evidence,
            views=shown,
            versions=views.data.versions(evidence),
            figures=drawn,
            answers=sentences.answers(evidence),
            omissions=partial(caveats.omissions, evidence),
            unaligned=partial(caveats.unaligned, evidence),
            methods=methods.paragraphs(evidence),
            variant_changes=methods.variant_changes(evidence),
            who_is_kept=methods.who_is_kept(evidence),
            paper=views.published.SOURCE,
            published_task="" if evidence.data.combined else views.published.task_note(evidence),
            details=details,
            details_json=explorer.as_json(details),
            written=datetime.now(UTC),
            software=", ".join([f"Python {platform.python_version()}", *libraries]),
            version=version("thinkcost"),
            asset=lambda name: resource(f"static/report/{name}").read_text(encoding="utf-8"),
            resampling=resampling,
            descriptives=descriptives,
        )
        (draft / "index.html").write_text(page, encoding="utf-8")
    return folder / "index.html"


def for_notebook(evidence: Evidence) -> str:
    """The report's first screen."""
    name = figures.first(evidence)
    sheets = [figures.whole(evidence, name, "full")] if name in figures.available(evidence) else []
    with styled():
        images = [b64encode(figure_files.as_svg(sheet).encode()).decode() for sheet in sheets]
    return _render("notebook.html", evidence, figure=images)


def _render(template: str, evidence: Evidence, **more: object) -> str:
    environment = Environment(
        loader=FileSystemLoader(resource("templates/report")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["sentence"] = _sentence
    environment.filters["footnote"] = lambda lines: (
        REWORDED_NOTE * any(REWORDED in s for s in lines)
    )
    return environment.get_template(template).render(
        evidence=evidence,
        data=evidence.data,
        about=evidence.provenance,
        headline=opening.headline(evidence),
        size=opening.size(evidence),
        opening=opening.opening(evidence),
        definition=opening.definition(evidence),
        warnings=caveats.warnings(evidence),
        say=phrasing,
        counted=counted,
        **more,
    )


def _sentence(text: str) -> Markup:
    """A setting or command between backticks is shown as code, and a short name is not broken."""
    html = _SHORT_NAME.sub(r"<span>\g<0></span>", str(escape(text)))
    return Markup(re.sub(r"`([\w. ]+)`", r"<code>\1</code>", html))
