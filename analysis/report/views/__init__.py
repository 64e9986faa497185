"""Which columns of each result table readers are shown, and under what headings."""

from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.report.views import alignment, conditions, data, errors, groups, published
from thinkcost.analysis.report.views.view import View


def all_views(evidence: Evidence) -> dict[str, View]:
    """By the name of their CSV file. A view without rows is left out."""
    parts = (
        [groups]
        if evidence.data.combined
        else [alignment, groups, conditions, errors, data, published]
    )
    views = {name: view for part in parts for name, view in part.views(evidence).items()}
    return {name: view for name, view in views.items() if view.rows}


def summaries(evidence: Evidence) -> list[View]:
    """The few narrow tables that a terminal or a notebook shows."""
    views = (alignment.changes_summary, alignment.summary, groups.summary)
    return [view for view in (make(evidence) for make in views) if view.rows]
