"""Alignment within and across groups of items, or studies."""

from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.phrasing import percent, whole
from thinkcost.analysis.report.views.view import (
    HOLM,
    ITEMS,
    R,
    View,
    arm,
    column,
    estimate,
    number,
    side_by_side,
    simple,
)

GROUP = column("group", str)


def summary(evidence: Evidence) -> View:
    by = evidence.data.by or ""
    shown = set(evidence.conditions_in("groups"))
    return simple(
        f"Alignment by {by}",
        (row for row in evidence.ranked("groups", method="robust") if row.key in shown),
        {
            "Model": arm(evidence),
            "Within": GROUP,
            "Items": ITEMS,
            "Robust r [95% CI]": R,
            "Holm p": HOLM,
        },
        text_columns=2,
    )


def views(evidence: Evidence) -> dict[str, View]:
    name, by = arm(evidence), evidence.data.by
    return {
        "groups": side_by_side(
            f"Alignment by {by}, within each group",
            evidence.ranked("groups"),
            {"Model": name, "Within": GROUP, "Items": ITEMS},
            {"r [95% CI]": R, "Holm p": HOLM},
            paper={"r [95% CI]": R},
            text_columns=2,
        ),
        "group_differences": simple(
            f"Does alignment differ by {by}? (robust method)",
            evidence.ranked("group_differences", method="robust"),
            {
                "Model": name,
                "Highest": column("highest", str),
                "Lowest": column("lowest", str),
                "Difference [95% CI]": estimate("difference", "ci"),
                "Chi-square": number("statistic"),
                "df": column("df"),
                "Holm p": HOLM,
            },
            text_columns=3,
        ),
        "across_groups": side_by_side(
            f"Alignment by {by}, across the groups, with nothing held constant",
            evidence.ranked("across_groups"),
            {"Model": name, "Groups": column("n_groups"), "Items": ITEMS},
            {"Weighted r": number("r_weighted"), "r of means": number("r_means")},
        ),
        "group_summary": simple(
            f"The data by {by}",
            evidence.rows("group_summary"),
            {
                "Within": GROUP,
                "Held constant": lambda row: row.held_constant or "nothing",
                "Items": ITEMS,
                "Participants": lambda row: whole(row.n_people or None),
                "Trials": column("n_trials"),
                "Accuracy": column("accuracy", percent),
                "Median RT (s)": number("median_rt_s", 1),
                "Reliability": number("ceiling"),
            },
            text_columns=2,
        ),
    }
