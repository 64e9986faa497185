"""A model under other wordings, thinking, budgets, sampling and effort."""

from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.phrasing import interval, known, percent, whole
from thinkcost.analysis.report.views.view import (
    HOLM,
    ITEMS,
    R,
    View,
    column,
    estimate,
    model_name,
    number,
    p,
    share,
    side_by_side,
    simple,
)


def views(evidence: Evidence) -> dict[str, View]:
    name, control = evidence.name, model_name(evidence, condition="control")
    runs = {"Model": name, "Runs": column("runs")}
    return {
        "wordings": side_by_side(
            "Alignment under each wording",
            evidence.ranked("wordings"),
            {
                "Model": name,
                "Instructions": lambda row: row.instructions or "as participants read",
                "Items": ITEMS,
            },
            {"r [95% CI]": R, "Holm p": HOLM},
            text_columns=2,
        ),
        "wording_summary": side_by_side(
            "Agreement between wordings, of which participants read one",
            evidence.ranked("wording_summary"),
            {"Model": control, "Wordings": column("n_wordings")},
            {
                "Lowest r": number("r_min"),
                "Highest r": number("r_max"),
                "Reliability": number("reliability"),
                "r of their mean": estimate("r_of_mean"),
            },
        ),
        "thinking": simple(
            "Accuracy and tokens with thinking on and off",
            evidence.ranked("thinking"),
            {
                "Model": name,
                "Items": ITEMS,
                "Accuracy on": column("accuracy_on", percent),
                "Accuracy off": column("accuracy_off", percent),
                "Change in points": _points,
                "Holm p": HOLM,
                "Median tokens on": column("median_tokens_on"),
                "Median tokens off": column("median_tokens_off"),
            },
        ),
        "budgets": simple(
            "Accuracy and alignment under each thinking budget. Each change is from the "
            "condition with no budget, under the robust method",
            evidence.ranked("budgets", method="robust"),
            {
                "Model": control,
                "Budget": lambda row: whole(row.budget) if known(row.budget) else "none",
                "Reached": column("reached_share", percent),
                "Accuracy": share("accuracy"),
                "Change in points": _points,
                "Holm p": p("change_p_holm", "change_verdict"),
                "r [95% CI]": R,
                "Change in r": estimate("r_change"),
                "Its Holm p": p("r_change_p_holm", "r_change_verdict"),
            },
            text_columns=2,
        ),
        "tokens_needed": side_by_side(
            "The smallest budget that an item needs, against participants' time",
            evidence.ranked("tokens_needed"),
            {
                "Model": control,
                "Items": ITEMS,
                "Always right": column("n_always"),
                "Never right": column("n_never"),
            },
            {"Rank r [95% CI]": R, "Holm p": HOLM},
        ),
        "converged": side_by_side(
            "Were there enough runs?",
            evidence.ranked("converged"),
            runs | {"Items": ITEMS},
            {"Last width": number("last_width", 3), "Stable": _stable},
        ),
        "single_runs": side_by_side(
            "Single runs, and whether the spread between runs predicts time beyond their mean",
            evidence.ranked("single_runs"),
            runs,
            {
                "Single-run r [CI over runs]": estimate("single_run_r"),
                "Spread's partial r": estimate("spread_r"),
            },
        ),
        "effort": simple(
            "Accuracy and thinking by reasoning effort and difficulty",
            evidence.ranked("effort"),
            {
                "Model": name,
                "Effort": column("effort", str),
                "Third": column("third", str),
                "Items": ITEMS,
                "Accuracy": share("accuracy"),
                "Mean tokens": estimate("mean_tokens", digits=0),
            },
            text_columns=3,
        ),
        "effort_test": simple(
            "Low against high effort on the hardest third",
            evidence.ranked("effort_test"),
            {
                "Model": column("model", evidence.label),
                "Items": ITEMS,
                "Accuracy at low": column("low_effort_accuracy", percent),
                "Accuracy at high": column("high_effort_accuracy", percent),
                "Change in points": _points,
                "McNemar's p": p(),
            },
        ),
    }


def _points(row: Row) -> str:
    return interval(100 * row.change, 100 * row.change_low, 100 * row.change_high, 0)


def _stable(row: Row) -> str:
    if known(row.converged_at):
        return f"at {whole(row.converged_at)} runs"
    return f"no: needs {whole(row.runs_needed)}" if known(row.runs_needed) else "no"
