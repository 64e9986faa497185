"""Alignment within and across groups of items, or studies."""

from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.phrasing import decimal, percent, whole
from thinkcost.analysis.report.views.alignment import ARTHURS_R, corrected
from thinkcost.analysis.report.views.view import (
    HOLM,
    ITEMS,
    Columns,
    R,
    View,
    column,
    estimate,
    number,
    side_by_side,
    simple,
)


def _names(evidence: Evidence) -> Columns:
    return {"Model": evidence.name, "Within": column("group", evidence.group), "Items": ITEMS}


def _ceiling(evidence: Evidence) -> Columns:
    """Give the column of each group's noise ceiling, which limits its r."""
    ceilings = {row.group: row.ceiling_r for row in evidence.rows("group_summary")}
    return {"Noise ceiling": lambda row: decimal(ceilings[row.group])}


def summary(evidence: Evidence) -> View:
    columns = {**_names(evidence), "r [95% CI]": R, "Holm p": HOLM, **_ceiling(evidence)}
    return simple(f"Alignment by {evidence.data.by}", evidence.shown("groups"), columns, 2)


def views(evidence: Evidence) -> dict[str, View]:
    by, rows = evidence.data.by, evidence.ranked("groups")
    return {
        "groups": side_by_side(
            f"Alignment by {by}, within each group",
            rows,
            _names(evidence),
            {"r [95% CI]": R, "Holm p": HOLM, **_ceiling(evidence), **corrected(rows)},
            paper=ARTHURS_R,
            text_columns=2,
        ),
        "group_differences": simple(
            f"Does alignment differ by {by}? (robust method)",
            evidence.ranked("group_differences", method="robust"),
            {
                "Model": evidence.name,
                "Highest": column("highest", evidence.group),
                "Lowest": column("lowest", evidence.group),
                "Test": column("test", str),
                "Difference [95% CI]": estimate("difference"),
                "From sizes alone": lambda row: decimal(row.expected_difference or None),
                "Statistic": number("statistic"),
                "df": column("df"),
                "Holm p": HOLM,
            },
            text_columns=4,
        ),
        "across_groups": simple(
            f"Whole groups by {by}. Nothing is held constant, so this is not alignment. A ratio is "
            "of the group where participants are slowest to that where they are quickest",
            evidence.ranked("across_groups", method="robust"),
            {
                "Model": evidence.name,
                "Slowest": column("slowest", evidence.group),
                "Quickest": column("quickest", evidence.group),
                "Ratio of times": estimate("rt_ratio"),
                "Ratio of tokens": estimate("tokens_ratio"),
                "r of the groups' means": estimate("r_means"),
                "Holm p": HOLM,
            },
            text_columns=3,
        ),
        "group_summary": simple(
            f"The data by {by}",
            evidence.rows("group_summary"),
            {
                "Within": column("group", evidence.group),
                "Held constant": lambda row: row.held_constant or "nothing",
                "Items": ITEMS,
                "Participants": lambda row: whole(row.n_people or None),
                "Trials": column("n_trials"),
                "Accuracy": column("accuracy", percent),
                "Median RT (s)": number("median_rt_s", 1),
                "Noise ceiling": estimate("ceiling_r"),
            },
            text_columns=2,
        ),
    }
