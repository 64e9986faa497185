"""What happens to a model under other wordings, thinking, budgets, sampling and effort."""

from studydb.phrases import counted
from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.phrasing import (
    SIGNIFICANT,
    decimal,
    interval,
    known,
    listed,
    percent,
    span,
    whole,
)
from thinkcost.analysis.report.sentences import caveats, words
from thinkcost.analysis.verdicts import Verdict


def _compared(evidence: Evidence, *kinds: str, **where: object) -> list[Row]:
    rows = evidence.rows("comparisons", method="robust", **where)
    return [row for row in rows if row.kind in kinds and row.verdict != Verdict.WITHHELD]


def _others(evidence: Evidence, rows: list[Row]) -> str:
    return listed([evidence.label(row.model_b, row.condition_b) for row in rows])


def _alignment_change(evidence: Evidence, row: Row) -> str:
    """Of b against its control, a."""
    ends = f"from {words.unbroken(f'r = {decimal(row.r_a)}')} to {decimal(row.r_b)}"
    alone = evidence.by_condition("alignment", method="robust")
    both = alone[row.model_a, row.condition_a], alone[row.model_b, row.condition_b]
    if any(one.n_items != row.n_a for one in both):
        ends += f" on the {counted(row.n_a, 'item')} that both have"
    if row.verdict not in SIGNIFICANT:
        return f"does not change significantly ({ends}); {words.no_gap_over([row])}"
    change = words.unbroken(interval(-row.difference, -row.ci_high, -row.ci_low))
    return f"{'falls' if row.verdict == 'positive' else 'rises'} {ends}, a change of {change}"


def _accuracy_change(
    before: float, after: float, row: Row, p: float, verdict: str, where: str = ""
) -> str:
    ends = f"from {percent(before, 0)} to {percent(after, 0)}{where}"
    if verdict == Verdict.WITHHELD:
        return f"goes {ends} in what is left, which gets no verdict"
    if verdict in SIGNIFICANT:
        return f"{'rises' if row.change > 0 else 'falls'} {ends} ({words.p(p)})"
    most = whole(100 * max(abs(row.change_low), abs(row.change_high)))
    return (
        f"does not change significantly ({ends}); the data rule out a change of more than "
        f"{most} points"
    )


def _caveats(evidence: Evidence, kind: str) -> list[str]:
    return caveats.losses_under(evidence, kind) + [
        f"{evidence.label(*row.key)} differs from {row.control} in {row.also_differs} too."
        for row in evidence.rows("models", kind=kind)
        if row.also_differs
    ]


def wordings(evidence: Evidence) -> list[str]:
    sentences = []
    for row in evidence.ranked("wording_summary", method="robust"):
        where = {"model": row.model, "control": row.control, "method": "robust"}
        if evidence.rows("wordings", **where, verdict=Verdict.WITHHELD):
            continue
        total, name = row.n_wordings, evidence.label(row.model, row.control)
        share = {0: f"none of the {total}", total: "both" if total == 2 else f"all {total}"}
        under = share.get(row.n_positive, f"{row.n_positive} of {total}")
        sentence = (
            f"{name} aligns significantly under {under} wordings, with r from "
            f"{decimal(row.r_min)} to {decimal(row.r_max)}."
        )
        if negative := evidence.rows("wordings", **where, verdict=Verdict.NEGATIVE):
            sentence += f" It is significantly negative under {len(negative)}."
        others = _compared(evidence, "wording", model_a=row.model, condition_a=row.control)
        if differ := [other for other in others if other.verdict in SIGNIFICANT]:
            sentence += f" The wording changes it significantly for {_others(evidence, differ)}."
        elif others:
            sentence += f" No wording changes it significantly; {words.no_gap_over(others)}."
        sentences.append(sentence)
        if known(row.reliability):
            mean = words.unbroken(interval(row.r_of_mean, row.r_of_mean_low, row.r_of_mean_high))
            sentences.append(
                f"Its token counts under two wordings correlate by {decimal(row.reliability)}, "
                f"which is the reliability of one count. Their mean aligns at {mean}."
            )
    return sentences + _caveats(evidence, "wording")


def thinking_off(evidence: Evidence) -> list[str]:
    sentences = [
        f"With thinking off, the alignment of {evidence.label(row.model_a, row.condition_a)} "
        f"{_alignment_change(evidence, row)}."
        for row in _compared(evidence, "thinking_off")
    ]
    sentences += [
        f"With thinking off, the accuracy of {evidence.label(row.model, row.control)} "
        f"{_accuracy_change(row.accuracy_on, row.accuracy_off, row, row.p, row.verdict)}."
        for row in evidence.ranked("thinking")
    ]
    return sentences + _caveats(evidence, "thinking_off")


def budgets(evidence: Evidence) -> list[str]:
    sentences = []
    for rows in evidence.budget_series():
        least, name = rows[0], evidence.label(rows[0].model, rows[0].control)
        if least.n_paired:
            tokens = counted(least.budget, "token")
            ends = least.paired_accuracy_without, least.paired_accuracy_with
            fewer = least.n_paired < max(least.n_votes, rows[-1].n_votes)
            both = f" on the {counted(least.n_paired, 'item')} that both answered" * fewer
            change = _accuracy_change(*ends, least, least.change_p, least.change_verdict, both)
            sentences.append(f"With a budget of {tokens}, the accuracy of {name} {change}.")
        start = words.literal(f"The alignment of {name} is")
        says = (
            f"{start} significant with {{}}",
            f"{start} significantly negative with {{}}",
            f"{start} not significant with {{}}",
        )
        sentences += words.verdicts(rows, _budget, says)
        where = {"model": least.model, "control": least.control, "method": "robust"}
        sentences += [_needed(name, row) for row in evidence.rows("tokens_needed", **where)]
    return list(filter(None, sentences)) + _caveats(evidence, "budget")


def _budget(row: Row) -> str:
    return f"a budget of {whole(row.budget)}" if known(row.budget) else "no budget"


def _needed(name: str, row: Row) -> str:
    items = f"the items for which {name} needs more tokens to be right"
    if row.n_always and not row.n_needing_more:
        return f"No item that {name} gets right needs more than the smallest budget."
    return {
        Verdict.POSITIVE: f"Participants are slower on {items} ({words.r(row)}).",
        Verdict.NEGATIVE: f"Participants are quicker on {items} ({words.r(row)}).",
        Verdict.UNCLEAR: f"The data do not show that participants are slower on {items} "
        f"({words.r(row)}); {words.ruled_out([row])}.",
    }.get(row.verdict, "")


def _against_control(evidence: Evidence, rows: list[Row]) -> list[str]:
    lower, higher, unclear = words.by_verdict(rows)
    control = listed(sorted({row.condition_a for row in rows}), last="or")
    sentences = [
        f"Alignment is {way} than under {control} for {_others(evidence, some)}."
        for way, some in (("higher", higher), ("lower", lower))
        if some
    ]
    if unclear:
        sentences.append(
            f"Alignment does not differ significantly from that under {control} for "
            f"{_others(evidence, unclear)}; {words.no_gap_over(unclear)}."
        )
    return sentences


def sampling(evidence: Evidence) -> list[str]:
    kinds = "sampled", "effort", "other"
    compared = _against_control(evidence, _compared(evidence, *kinds))
    return compared + caveats.losses_under(evidence, *kinds)


def convergence(evidence: Evidence) -> list[str]:
    rows, sentences = evidence.ranked("converged", method="robust"), []
    if stable := [evidence.label(*row.key) for row in rows if known(row.converged_at)]:
        sentences.append(f"There were enough runs for a stable alignment of {listed(stable)}.")
    if short := [row for row in rows if not known(row.converged_at)]:
        which = listed([evidence.label(*row.key) for row in short])
        needed = [row.runs_needed for row in short if known(row.runs_needed)]
        more = f", which would take about {span(needed)} runs" if needed else ""
        sentences.append(f"Alignment is not yet stable for {which}{more}.")
    return sentences


def effort(evidence: Evidence) -> list[str]:
    sentences = [
        f"From low to high effort, the accuracy of {evidence.label(row.model)} on the hardest "
        f"third ({counted(row.n_items, 'item')}) "
        f"{_accuracy_change(*ends, row, row.p, row.verdict)}."
        for row in evidence.ranked("effort_test")
        for ends in [(row.low_effort_accuracy, row.high_effort_accuracy)]
    ]
    return sentences + [
        f"From low to high effort, the alignment of {evidence.label(row.model_a)} "
        f"{_alignment_change(evidence, row)}."
        for row in _compared(evidence, "low_high")
    ]
