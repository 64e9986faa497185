"""Which columns of each result table readers are shown, and under what headings."""

from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.report.views import alignment, conditions, data, errors, groups, published
from thinkcost.analysis.report.views.view import View


def all_views(evidence: Evidence) -> dict[str, View]:
    """Make each view that has rows, under the name of its CSV file."""
    parts = [groups]
    if not evidence.data.combined:
        parts = [alignment, groups, conditions, errors, data, published]
    views = {name: view for part in parts for name, view in part.views(evidence).items()}
    return {name: view for name, view in views.items() if view.rows}


def summaries(evidence: Evidence) -> list[View]:
    """Make the few narrow tables that a terminal or a notebook shows."""
    views = (alignment.changes_summary, alignment.summary, groups.summary)
    return [view for view in (make(evidence) for make in views) if view.rows]
