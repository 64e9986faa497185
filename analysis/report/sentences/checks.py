"""Does alignment hold under other analyses, and does it differ between models?"""

from collections import Counter

from studydb.phrases import counted
from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.phrasing import decimal, interval, listed, percent
from thinkcost.analysis.report.sentences import words
from thinkcost.analysis.stats import ALPHA
from thinkcost.analysis.verdicts import Verdict

# Each check as a phrase that can follow "it was lost" or "we recomputed alignment".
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
        whose = "Each significant verdict"
        if len(rows) == 1:
            whose = f"The verdict on {evidence.name(rows[0])}"
        return [f"{whose} holds under every check for fragility."] if rows else []
    if len(fragile) > 1:
        return [
            f"The verdicts on {words.who(evidence, fragile)} are fragile: each is lost under at "
            "least one check of the analysis."
        ]
    return [f"The verdict on {evidence.name(fragile[0])} is fragile: {_how_lost(fragile[0])}."]


def _how_lost(row: Row) -> str:
    lost = [CHECK_PHRASES[check] for check in row.lost.split(", ")]
    how = listed(lost) if len(lost) <= 3 else f"under {len(lost)} of {row.n_checks} checks"
    return f"it is lost {how}"


def _agreement(evidence: Evidence, rows: list[Row], start: str) -> list[str]:
    """Say whether a check gives the same verdicts as the main analysis."""
    main = {row.key: row.verdict for row in evidence.headline}
    if changed := [row for row in rows if row.verdict != main[row.key]]:
        return [f"{start}, the verdict changes for {words.who(evidence, changed)}."]
    return [f"{start}, every verdict stays the same."] if rows else []


def mixed(evidence: Evidence) -> list[str]:
    rows = _of_headline(evidence, "mixed")
    return _agreement(evidence, rows, "In a mixed model of single trials")


def surface(evidence: Evidence) -> list[str]:
    if not (fit := evidence.row("surface_fit", method="robust")):
        return []
    rows = _of_headline(evidence, "surface", method="robust")
    return [
        f"The form of an item's text alone explains {percent(max(fit.adjusted_r_squared, 0), 0)} "
        f"of the variance in response time, adjusted for its {fit.n_features} measures.",
        *_agreement(evidence, rows, "With it held constant too"),
    ]


def sensitivity(evidence: Evidence) -> list[str]:
    main = {row.key: row.r for row in evidence.headline}
    if not (rows := _of_headline(evidence, "sensitivity", method="robust")):
        return []
    most = max(rows, key=lambda row: abs(row.r - main[row.key]))
    choices = counted(len({row.check for row in rows}), "other choice")
    fragile = evidence.ranked("fragility", fragile=True)
    if not 1 < len(fragile) <= words.MOST_NAMES:  # the first screen tells of a single one
        fragile = []
    return [
        f"Under {choices} of analysis, the largest change is for {evidence.name(most)} "
        f"{CHECK_PHRASES[most.check]}, from {decimal(main[most.key])} to {words.r(most)}.",
        *(f"{evidence.name(row)} has a fragile verdict: {_how_lost(row)}." for row in fragile),
    ]


def pairs(evidence: Evidence) -> list[str]:
    rows = evidence.rows("comparisons", method="robust", kind="models")
    higher, lower, alike = words.by_verdict(rows)
    ordered = [(row.model_a, row.model_b) for row in higher]
    ordered += [(row.model_b, row.model_a) for row in lower]
    if not ordered:
        if not alike:
            return []
        who = "No two models differ"
        if len(alike) == 1:
            a, b = evidence.label(alike[0].model_a), evidence.label(alike[0].model_b)
            who = f"{a} and {b} do not differ"
        return [f"{who} significantly in alignment; {words.no_gap_over(alike)}."]
    ((best, _),) = Counter(high for high, _ in ordered).most_common(1)
    beaten = words.few([evidence.label(low) for high, low in ordered if high == best], "other")
    total, verb = len(ordered) + len(alike), "differs" if len(ordered) == 1 else "differ"
    if total == 1:
        return [f"{evidence.label(best)} aligns more than {beaten} ({words.p(rows[0].p_holm)})."]
    return [
        f"Of {total} pairs of models tested, {len(ordered)} {verb} significantly in alignment; "
        f"{evidence.label(best)} aligns more than {beaten}."
    ]


def model_size(evidence: Evidence) -> list[str]:
    row = evidence.row("model_size", method="robust")
    if not row or any(other.verdict == Verdict.WITHHELD for other in evidence.headline):
        return []
    verdict = f"{'Larger' if row.rho > 0 else 'Smaller'} models align more"
    rho = words.unbroken(f"ρ = {interval(*row.estimate('rho'))}")
    return [
        f"{verdict if row.p < ALPHA else 'Size does not clearly order alignment'} "
        f"(Spearman's {rho} over {row.n_models} models, {words.p(row.p)})."
    ]
