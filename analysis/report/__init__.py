"""Writes the report: one self-contained page, with its tables and figures as files beside it."""

from functools import partial
from pathlib import Path

from studydb.phrases import counted
from studydb.resources import resource
from studydb.study import Study
from thinkcost.analysis import figures, phrasing, tables
from thinkcost.analysis.report import explorer, files, findings, provenance, published
from thinkcost.analysis.report.views import all_views
from thinkcost.analysis.results import Results
from thinkcost.analysis.selection import Selection, find_variant, load
from thinkcost.analysis.stats import resampling
from thinkcost.analysis.tables import descriptives


def write(
    study: Study, selection: Selection, variant_name: str | None = None
) -> tuple[Results, Path]:
    """Analyse into report/, or a variant into report-NAME/. Also returns the path of the page."""
    variant = find_variant(study, variant_name) if variant_name else None
    data = load(study, selection, variant)
    computed = tables.compute(data)
    rules = study.settings.exclusions
    if variant:
        computed["changes"] = tables.changes(load(study, selection), data)
        rules = variant.rules(rules)
    results = Results(data, computed)
    views = all_views(results, rules)

    folder = study.folder / (f"report-{variant_name}" if variant else "report")
    with files.replacing(folder) as draft:
        files.write_tables(computed, views, draft / "tables", simulated=results.simulated)
        template = files.templates(autoescape=True).get_template("index.html")
        page = template.render(
            study=study.settings,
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
            details=explorer.details(study, results),
            done=provenance.facts(study, results, selection),
            asset=lambda name: resource(f"static/report/{name}").read_text(encoding="utf-8"),
            say=phrasing,
            counted=counted,
            resampling=resampling,
            descriptives=descriptives,
            paper=published.SOURCE,
        )
        (draft / "index.html").write_text(page, encoding="utf-8")
    return results, folder / "index.html"
