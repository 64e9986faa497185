"""Does alignment hold under other analyses, and does it differ between models?"""

from collections import Counter

from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.phrasing import SIGNIFICANT, decimal, interval, listed, percent
from thinkcost.analysis.report.sentences import words
from thinkcost.analysis.stats import ALPHA
from thinkcost.analysis.tables.sensitivity import CHECKS
from thinkcost.analysis.verdicts import Verdict


def _of_headline(evidence: Evidence, table: str, **where: object) -> list[Row]:
    """A table's rows for the models that have a verdict in the opening."""
    found = evidence.by_condition(table, **where)
    judged = (row.key for row in evidence.headline if row.verdict != Verdict.WITHHELD)
    return [found[key] for key in judged if key in found]


def _agreement(evidence: Evidence, rows: list[Row]) -> list[str]:
    main = {row.key: row.verdict for row in evidence.headline}
    if changed := [evidence.label(*row.key) for row in rows if row.verdict != main[row.key]]:
        return [f"The verdict differs from the main one for {listed(changed)}."]
    return ["Every verdict stays the same."] * bool(rows)


def mixed(evidence: Evidence) -> list[str]:
    rows = _of_headline(evidence, "mixed")
    says = (
        "Single trials take longer where more thinking tokens were spent by {}",
        "Single trials are quicker where more thinking tokens were spent by {}",
        "The slope is not significant for {}",
    )
    return [
        *_agreement(evidence, rows),
        *words.verdicts(rows, words.arm_name(evidence), says, "slope"),
    ]


def surface(evidence: Evidence) -> list[str]:
    fit, rows = (
        evidence.row("surface_fit", method="robust"),
        _of_headline(evidence, "surface", method="robust"),
    )
    if not fit:
        return []
    says = (
        "With that held constant too, alignment is significant for {}",
        "With that held constant too, alignment is significantly negative for {}",
        "Given the text's form, it is not significant for {}",
    )
    return [
        *_agreement(evidence, rows),
        f"The form of an item's text alone explains {percent(fit.r_squared, 0)} of the variance in "
        f"participants' times ({percent(max(fit.adjusted_r_squared, 0), 0)} when adjusted for its "
        f"{fit.n_features} measures).",
        *words.verdicts(rows, words.arm_name(evidence), says),
    ]


def sensitivity(evidence: Evidence) -> list[str]:
    main = {row.key: row.r for row in evidence.headline if row.verdict != Verdict.WITHHELD}
    rows = [row for row in evidence.rows("sensitivity", method="robust") if row.key in main]
    if not rows:
        return []
    most = max(rows, key=lambda row: abs(row.r - main[row.key]))
    sentences = [
        f"The largest change is for {evidence.label(*most.key)} under “{CHECKS[most.check]}”, "
        f"from {decimal(main[most.key])} to {words.r(most)}."
    ]
    found = [row.key for row in evidence.headline if row.verdict in SIGNIFICANT]
    crossing = {
        row.key for row in rows if min(main[row.key] * row.ci_low, main[row.key] * row.ci_high) < 0
    }
    if frail := [evidence.label(*key) for key in found if key in crossing]:
        return [
            *sentences,
            f"Under some choice the interval reaches past zero for {listed(frail)}.",
        ]
    return sentences + ["Where alignment is significant, no interval reaches past zero."] * bool(
        found
    )


def pairs(evidence: Evidence) -> list[str]:
    rows = evidence.rows("comparisons", method="robust", kind="models")
    rows = [row for row in rows if row.verdict != Verdict.WITHHELD]
    differ = [row for row in rows if row.verdict in SIGNIFICANT]
    if not rows:
        return []
    if not differ:
        who = "No two models differ"
        if len(rows) == 1:
            a, b = evidence.label(rows[0].model_a), evidence.label(rows[0].model_b)
            who = f"{a} and {b} do not differ"
        return [f"{who} significantly in alignment; {words.no_gap_over(rows)}."]
    ordered = [
        (r.model_a, r.model_b)[:: 1 if r.verdict == Verdict.POSITIVE else -1] for r in differ
    ]
    beats = [
        f"{evidence.label(model)} aligns more than "
        + listed([evidence.label(low) for high, low in ordered if high == model], 8)
        + "."
        for model, _ in Counter(high for high, _ in ordered).most_common(3)
    ]
    if len(rows) == 1:
        return beats
    verb = "differs" if len(differ) == 1 else "differ"
    return [f"Of {len(rows)} pairs of models, {len(differ)} {verb} significantly.", *beats]


def model_size(evidence: Evidence) -> list[str]:
    row = evidence.row("model_size", method="robust")
    if not row or any(other.verdict == Verdict.WITHHELD for other in evidence.headline):
        return []
    verdict = f"{'Larger' if row.rho > 0 else 'Smaller'} models align more"
    rho = words.unbroken(f"ρ = {interval(row.rho, row.ci_low, row.ci_high)}")
    return [
        f"{verdict if row.p < ALPHA else 'Size does not clearly order alignment'} "
        f"(Spearman's {rho} over {row.n_models} models, {words.p(row.p)})."
    ]
