"""Does alignment hold under other analyses, and does it differ between models?"""

from collections import Counter

from studydb.phrases import counted
from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.phrasing import decimal, interval, listed, percent
from thinkcost.analysis.report.sentences import words
from thinkcost.analysis.stats import ALPHA
from thinkcost.analysis.verdicts import Verdict

# Each check as a phrase that can follow "lost its significance" or "we recomputed alignment".
CHECK_PHRASES = {
    "mixed": "in a mixed model of single trials",
    "surface": "with the form of the text held constant",
    "ranks": "on ranks",
    "word_count": "with word count as the length",
    "human_correct": "on participants' correct answers",
    "both_correct": "on correct answers of both participants and model",
    "truncated_kept": "with replies that reached the token cap kept",
    "unflagged": "without flagged participants",
    "accuracy_covariate": "with participants' accuracy held constant",
    "first_key": "on the time to the first key",
}


def _of_headline(evidence: Evidence, table: str, **where: object) -> list[Row]:
    """Take a table's rows for the models that have a verdict in the opening."""
    judged = {row.key for row in evidence.headline if row.verdict != Verdict.WITHHELD}
    return [row for row in evidence.ranked(table, **where) if row.key in judged]


def fragility(evidence: Evidence) -> list[str]:
    """Say which significant verdicts are lost under another analysis, for the first screen."""
    rows = [row for row in evidence.ranked("fragility") if row.n_checks]
    fragile = [row for row in rows if row.fragile]
    if not fragile:
        whose = "Each significant alignment"
        if len(rows) == 1:
            whose = f"The alignment of {evidence.name(rows[0])}"
        return [f"{whose} held under every robustness check."] if rows else []
    if len(fragile) > 1:
        return [
            f"The alignments of {words.who(evidence, fragile)} were fragile: each lost its "
            "significance under at least one robustness check."
        ]
    return [_how_fragile(evidence, fragile[0])]


def _how_fragile(evidence: Evidence, row: Row) -> str:
    lost = [CHECK_PHRASES[check] for check in row.lost.split(", ")]
    how = listed(lost) if len(lost) <= 3 else f"under {len(lost)} of {row.n_checks} checks"
    return f"The alignment of {evidence.name(row)} was fragile: it lost its significance {how}."


def _agreement(evidence: Evidence, rows: list[Row], start: str) -> list[str]:
    """Say whether a check gives the same verdicts as the main analysis."""
    main = {row.key: row.verdict for row in evidence.headline}
    if changed := [row for row in rows if row.verdict != main[row.key]]:
        return [f"{start}, the verdict changed for {words.who(evidence, changed)}."]
    return [f"{start}, every verdict stayed the same."] if rows else []


def mixed(evidence: Evidence) -> list[str]:
    rows = _of_headline(evidence, "mixed")
    return _agreement(evidence, rows, "In a mixed model of single trials")


def surface(evidence: Evidence) -> list[str]:
    if not (fit := evidence.row("surface_fit", method="robust")):
        return []
    rows = _of_headline(evidence, "surface", method="robust")
    return [
        f"The form of an item's text alone explained {percent(max(fit.adjusted_r_squared, 0), 0)} "
        f"of the variance in response time, adjusted for its {fit.n_features} measures.",
        *_agreement(evidence, rows, "With it held constant too"),
    ]


def sensitivity(evidence: Evidence) -> list[str]:
    main = {row.key: row.r for row in evidence.headline}
    if not (rows := _of_headline(evidence, "sensitivity", method="robust")):
        return []
    most = max(rows, key=lambda row: abs(row.r - main[row.key]))
    choices = counted(
        len({row.check for row in rows}), "alternative analysis", "alternative analyses"
    )
    fragile = evidence.ranked("fragility", fragile=True)
    if not 1 < len(fragile) <= words.MOST_NAMES:  # the first screen tells of a single one
        fragile = []
    return [
        f"Of {choices}, the largest change came from recomputing the alignment of "
        f"{evidence.name(most)} {CHECK_PHRASES[most.check]}, which gave {words.r(most)} in place "
        f"of {decimal(main[most.key])}.",
        *(_how_fragile(evidence, row) for row in fragile),
    ]


def pairs(evidence: Evidence) -> list[str]:
    rows = evidence.rows("comparisons", method="robust", kind="models")
    higher, lower, alike = words.by_verdict(rows)
    ordered = [(row.model_a, row.model_b) for row in higher]
    ordered += [(row.model_b, row.model_a) for row in lower]
    if not ordered:
        if not alike:
            return []
        who = "No two models differed"
        if len(alike) == 1:
            a, b = evidence.label(alike[0].model_a), evidence.label(alike[0].model_b)
            who = f"{a} and {b} did not differ"
        return [f"{who} significantly in alignment; {words.no_gap_over(alike)}."]
    ((best, _),) = Counter(high for high, _ in ordered).most_common(1)
    beaten = words.few([evidence.label(low) for high, low in ordered if high == best], "other")
    total = len(ordered) + len(alike)
    if total == 1:
        return [f"{evidence.label(best)} aligned more than {beaten} ({words.p(rows[0].p_holm)})."]
    return [
        f"Alignment differed significantly in {len(ordered)} of the {total} pairs of models "
        f"tested; {evidence.label(best)} aligned more than {beaten}."
    ]


def model_size(evidence: Evidence) -> list[str]:
    row = evidence.row("model_size", method="robust")
    if not row or any(other.verdict == Verdict.WITHHELD for other in evidence.headline):
        return []
    verdict = f"{'Larger' if row.rho > 0 else 'Smaller'} models aligned more"
    rho = words.unbroken(f"ρ = {interval(*row.estimate('rho'))}")
    return [
        f"{verdict if row.p < ALPHA else 'Size was not significantly related to alignment'} "
        f"(Spearman's {rho} over {row.n_models} models, {words.p(row.p)})."
    ]
