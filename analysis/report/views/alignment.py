"""Alignment, and the checks on it."""

from collections.abc import Callable

from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.methods import ROBUST
from thinkcost.analysis.phrasing import DASH, VERDICTS, decimal, known, listed, percent, whole
from thinkcost.analysis.report.views.view import (
    HOLM,
    ITEMS,
    Cell,
    R,
    View,
    arm,
    column,
    estimate,
    number,
    p,
    side_by_side,
    simple,
)
from thinkcost.analysis.tables.sensitivity import CHECKS

METHOD = column("method", str)
TRUNCATED = column("truncated_share", percent)


def summary(evidence: Evidence) -> View:
    paper = evidence.by_condition("alignment", method="paper")
    columns: dict[str, Cell] = {
        "Model": arm(evidence),
        "Items": ITEMS,
        "Robust r [95% CI]": R,
        "Holm p": HOLM,
        "Paper r": lambda row: decimal(paper[row.key].r) if row.key in paper else DASH,
        "Truncated": TRUNCATED,
    }
    rows = evidence.ranked("alignment", method="robust")
    return simple("Alignment of thinking tokens with response time", rows, columns)


def changes_summary(evidence: Evidence) -> View:
    def moved(name: str, write: Callable[[float], str]) -> Cell:
        return lambda row: " → ".join(write(vars(row)[f"{name}_{s}"]) for s in ("main", "variant"))

    def verdict(row: Row) -> str:
        if not row.verdict_changed:
            return "same" if row.verdict_variant else "left out"
        return f"now {VERDICTS.get(row.verdict_variant, 'not estimated')}"

    columns = {
        "Model": arm(evidence),
        "Verdict": verdict,
        "r": moved("r", decimal),
        "Items": moved("n_items", whole),
        "Trials": moved("n_trials", whole),
    }
    rows = evidence.rows("changes", method="robust")
    return simple("From the main analysis to this variant (robust method)", rows, columns, 2)


def views(evidence: Evidence) -> dict[str, View]:
    name = arm(evidence)
    held = listed(evidence.data.held_constant(ROBUST)) or "nothing"
    return {
        "changes": changes_summary(evidence),
        "alignment": side_by_side(
            "Alignment of thinking tokens with response time. The robust method holds "
            f"{held} constant",
            evidence.ranked("alignment"),
            {"Model": name, "Items": ITEMS},
            {"r [95% CI]": R, "Holm p": HOLM, "Of ceiling": column("share", _share)},
            paper={"r [95% CI]": R},
        ),
        "ceiling": simple(
            "Noise ceiling: how reliable participants' times for the items are",
            reversed(evidence.rows("ceiling")),
            {
                "Method": METHOD,
                "Items": ITEMS,
                "Participants": lambda row: whole(row.n_people or None),
                "Reliability [95% CI]": estimate("reliability", "ci"),
                "Highest r": lambda row: decimal(row.reliability**0.5),
                "Split-half r": number("half_r"),
            },
        ),
        "mixed": simple(
            "Mixed models of single trials: ln response time on ln thinking tokens",
            evidence.ranked("mixed"),
            {
                "Model": name,
                "Slope [95% CI]": estimate("slope", "ci", 3),
                "SE": number("se", 3),
                "Holm p": HOLM,
                "SD of participants": number("sd_participant"),
                "SD of items": number("sd_item"),
                "Residual SD": number("sd_residual"),
            },
        ),
        "surface_fit": simple(
            "How much of participants' times the form of the text explains",
            reversed(evidence.rows("surface_fit")),
            {
                "Method": METHOD,
                "Items": ITEMS,
                "Measures": column("n_features"),
                "R-squared": number("r_squared"),
                "Adjusted": number("adjusted_r_squared"),
                "p": p(),
            },
        ),
        "surface": side_by_side(
            "Alignment with the form of the text held constant too",
            evidence.ranked("surface"),
            {"Model": name, "Items": ITEMS},
            {"Before": number("r_before"), "r [95% CI]": R, "Holm p": HOLM},
            paper={"r [95% CI]": R},
        ),
        "sensitivity": side_by_side(
            "Alignment with one choice changed",
            evidence.ranked("sensitivity"),
            {"Model": name, "Change": column("check", CHECKS.__getitem__), "Items": ITEMS},
            {"r [95% CI]": R},
            text_columns=2,
        ),
        "comparisons": side_by_side(
            "Differences in alignment, A less B",
            evidence.rows("comparisons"),
            {
                "A": arm(evidence, "model_a", "condition_a"),
                "B": arm(evidence, "model_b", "condition_b"),
            },
            {"A − B [95% CI]": estimate("difference", "ci"), "Test": _test, "Holm p": HOLM},
            text_columns=2,
        ),
        "model_size": simple(
            "Rank correlation of a model's size with its alignment",
            reversed(evidence.rows("model_size")),
            {
                "Method": METHOD,
                "Models": column("n_models"),
                "Spearman's ρ [95% CI]": estimate("rho", "ci"),
                "p": p(),
            },
        ),
    }


def _share(value: float) -> str:
    return percent(value, 0)


def _test(row: Row) -> str:
    name = f"t({whole(row.df)})" if known(row.df) else "z"
    return f"{name} = {decimal(row.statistic)}"
