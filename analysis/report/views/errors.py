"""Where models and participants go wrong."""

from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.report.views.view import (
    HOLM,
    ITEMS,
    R,
    View,
    column,
    estimate,
    p,
    share,
    simple,
)


def views(evidence: Evidence) -> dict[str, View]:
    name = evidence.name
    return {
        "errors": simple(
            "Models' errors and participants' accuracy",
            evidence.ranked("errors"),
            {
                "Model": name,
                "Items": ITEMS,
                "Wrong": column("n_wrong"),
                "Point-biserial r": estimate("point_biserial"),
                "Holm p": HOLM,
                "Participants where right": share("human_when_right"),
                "Participants where wrong": share("human_when_wrong"),
            },
        ),
        "consensus": simple(
            "The models' consensus and participants' accuracy",
            evidence.rows("consensus"),
            {
                "Items": ITEMS,
                "Partial r [95% CI]": R,
                "p": p(),
                "Most wrong": column("n_most_wrong"),
                "Participants where most are wrong": share("human_when_most_wrong"),
                "Most right": column("n_most_right"),
                "Participants where most are right": share("human_when_most_right"),
            },
            text_columns=0,
        ),
        "within_items": simple(
            "Change in ln response time or ln thinking tokens when wrong, within items",
            evidence.ranked("within_items"),
            {
                "Who": lambda row: name(row) if row.condition else "participants",
                "Items": ITEMS,
                "Answers": column("n_responses"),
                "Slope [95% CI]": estimate("slope", 3),
                "p": p(),
            },
        ),
    }
