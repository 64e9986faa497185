"""Alignment, and the checks on it."""

from collections.abc import Callable

from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.methods import METHOD_NAMES, ROBUST
from thinkcost.analysis.phrasing import VERDICTS, capital, decimal, known, listed, percent, whole
from thinkcost.analysis.report.sentences.checks import CHECK_PHRASES
from thinkcost.analysis.report.views.view import (
    HOLM,
    ITEMS,
    Cell,
    Columns,
    R,
    View,
    column,
    estimate,
    model_name,
    number,
    p,
    side_by_side,
    simple,
)

METHOD = column("method", lambda name: capital(METHOD_NAMES[name]))
ARTHURS_R = {"Arthur's r": number("r")}
TRUNCATED = column("truncated_share", percent)


def corrected(rows: list[Row]) -> Columns:
    """Give the column of the corrected alignment, if any of these rows has one."""
    has_one = any(known(row.r_corrected) for row in rows)
    return {"Corrected r": estimate("r_corrected")} if has_one else {}


def summary(evidence: Evidence) -> View:
    rows = evidence.ranked("alignment", method="robust")
    columns = {"Model": evidence.name, "Items": ITEMS, "r [95% CI]": R, "Holm p": HOLM}
    columns |= {"Corrected r": number("r_corrected"), "At the cap": TRUNCATED}
    return simple("Alignment of thinking tokens with response time", rows, columns)


def _alignment(evidence: Evidence) -> View:
    rows, held = evidence.ranked("alignment"), listed(evidence.data.held_constant(ROBUST))
    caption = (
        "Alignment of thinking tokens with response time. The robust method holds "
        f"{held or 'nothing'} constant"
    )
    if more := corrected(rows):
        caption += ". The corrected r estimates the alignment of unlimited runs"
    names, robust = {"Model": evidence.name, "Items": ITEMS}, {"r [95% CI]": R, "Holm p": HOLM}
    return side_by_side(caption, rows, names, {**robust, **more}, paper=ARTHURS_R)


def changes_summary(evidence: Evidence) -> View:
    def moved(name: str, write: Callable[[float], str]) -> Cell:
        return lambda row: " → ".join(write(vars(row)[f"{name}_{s}"]) for s in ("main", "variant"))

    def verdict(row: Row) -> str:
        if not row.verdict_changed:
            return "same" if row.verdict_variant else "left out"
        return f"now {VERDICTS.get(row.verdict_variant, 'not estimated')}"

    columns = {
        "Model": evidence.name,
        "Verdict": verdict,
        "r": moved("r", decimal),
        "Items": moved("n_items", whole),
        "Trials": moved("n_trials", whole),
    }
    rows = evidence.rows("changes", method="robust")
    return simple("From the main analysis to this variant (robust method)", rows, columns, 2)


def views(evidence: Evidence) -> dict[str, View]:
    name = evidence.name
    return {
        "changes": changes_summary(evidence),
        "alignment": _alignment(evidence),
        "predictors": simple(
            "Thinking tokens against their rivals. Each cell is a correlation with response time, "
            "given the alignment's covariates",
            evidence.ranked("predictors"),
            {
                "Model": name,
                "Rival": evidence.rival,
                "Items": ITEMS,
                "Rival alone": R,
                "Tokens given rival": estimate("tokens_given_predictor"),
                "Tokens' Holm p": p("tokens_p_holm"),
                "Rival given tokens": estimate("predictor_given_tokens"),
                "Rival's Holm p": p("predictor_p_holm"),
            },
            text_columns=2,
        ),
        "ceiling": simple(
            "The noise ceiling. It is the root of the reliability of items' response times",
            reversed(evidence.rows("ceiling")),
            {
                "Method": METHOD,
                "Items": ITEMS,
                "Participants": lambda row: whole(row.n_people or None),
                "Reliability [95% CI]": estimate("reliability"),
                "Noise ceiling": lambda row: decimal(max(row.reliability, 0) ** 0.5),
                "Split-half r": number("half_r"),
            },
        ),
        "mixed": simple(
            "Mixed models of single trials: ln response time on ln thinking tokens. A slope of 0.1 "
            "means that 10% more tokens go with about 1% more time",
            evidence.ranked("mixed"),
            {
                "Model": name,
                "Slope [95% CI]": estimate("slope", 3),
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
            paper={"Arthur's r [95% CI]": R},
        ),
        "sensitivity": side_by_side(
            "Alignment with one choice changed",
            evidence.ranked("sensitivity"),
            {"Model": name, "Change": column("check", CHECK_PHRASES.__getitem__), "Items": ITEMS},
            {"r [95% CI]": R, "Holm p": HOLM},
            paper={"Arthur's r [95% CI]": R},
            text_columns=2,
        ),
        "comparisons": side_by_side(
            "Differences in alignment, A less B",
            evidence.rows("comparisons"),
            {
                "A": model_name(evidence, "model_a", "condition_a"),
                "B": model_name(evidence, "model_b", "condition_b"),
            },
            {"A − B [95% CI]": estimate("difference"), "Test": _test, "Holm p": HOLM},
            text_columns=2,
        ),
        "model_size": simple(
            "Rank correlation of a model's size with its alignment",
            reversed(evidence.rows("model_size")),
            {
                "Method": METHOD,
                "Models": column("n_models"),
                "Spearman's ρ [95% CI]": estimate("rho"),
                "p": p(),
            },
        ),
    }


def _test(row: Row) -> str:
    name = f"t({whole(row.df)})" if known(row.df) else "z"
    return f"{name} = {decimal(row.statistic)}"
