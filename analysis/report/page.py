"""Writes the report: one self-contained page, with its tables and figures as files beside it."""

from functools import partial
from pathlib import Path

from studydb.phrases import counted
from studydb.resources import resource
from thinkcost.analysis import figures, phrasing
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.report import explorer, files, findings, provenance, published
from thinkcost.analysis.report.views import all_views
from thinkcost.analysis.stats import resampling
from thinkcost.analysis.tables import descriptives


def write(results: Evidence, folder: Path) -> Path:
    about, rules, computed = results.provenance, results.data.rules, results.tables
    variant, variant_name = about.variant, about.variant_name
    views = all_views(results, rules)
    folder = folder.resolve()
    with files.replacing(folder) as draft:
        files.write_tables(computed, views, draft / "tables", simulated=results.simulated)
        template = files.templates(autoescape=True).get_template("index.html")
        page = template.render(
            study={"name": about.name, "seed": results.data.seed},
            variant=variant,
            variant_name=variant_name,
            rules=rules,
            results=results,
            views=views,
            figures=figures.write(results, draft / "figures"),
            headline=findings.headline(results),
            opening=findings.opening(results),
            findings=findings.by_section(results),
            omissions=partial(findings.omissions, results),
            details=explorer.details(results),
            done=provenance.facts(results),
            asset=lambda name: resource(f"static/report/{name}").read_text(encoding="utf-8"),
            say=phrasing,
            counted=counted,
            resampling=resampling,
            descriptives=descriptives,
            paper=published.SOURCE,
        )
        (draft / "index.html").write_text(page, encoding="utf-8")
    return folder / "index.html"
