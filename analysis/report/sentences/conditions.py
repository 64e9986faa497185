"""What happens to a model under other wordings, thinking, budgets, sampling and effort."""

from collections.abc import Sequence
from math import ceil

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
    """Take the comparisons of a condition, b, with its control, a, that have a verdict."""
    rows = evidence.rows("comparisons", method="robust", **where)
    return [row for row in rows if row.kind in kinds and row.verdict != Verdict.WITHHELD]


def _others(evidence: Evidence, rows: list[Row]) -> str:
    return words.few([evidence.label(row.model_b, row.condition_b) for row in rows], "condition")


def _alignment_change(evidence: Evidence, row: Row) -> str:
    ends = f"from {words.unbroken(f'r = {decimal(row.r_a)}')} to {decimal(row.r_b)}"
    alone = evidence.by_condition("alignment", method="robust")
    both = alone[row.model_a, row.condition_a], alone[row.model_b, row.condition_b]
    if any(one.n_items != row.n_a for one in both):
        ends += f" on the {counted(row.n_a, 'item')} that both had"
    if row.verdict not in SIGNIFICANT:
        return f"did not change significantly ({ends}); {words.no_gap_over([row])}"
    change = words.unbroken(interval(-row.difference, -row.ci_high, -row.ci_low))
    return f"{'fell' if row.verdict == 'positive' else 'rose'} {ends}, a change of {change}"


def _accuracy_change(
    before: float, after: float, row: Row, p: float, verdict: str, where: str = ""
) -> str:
    ends = f"from {percent(before, 0)} to {percent(after, 0)}{where}"
    if verdict == Verdict.WITHHELD:
        return f"went {ends} in the data that remained, which get no verdict"
    if verdict in SIGNIFICANT:
        return f"{'rose' if row.change > 0 else 'fell'} {ends} ({words.p(p)})"
    most = counted(ceil(100 * words.furthest([row], "change")), "point")
    return f"did not change significantly ({ends}); the data rule out a change of more than {most}"


def _caveats(evidence: Evidence, kind: str) -> list[str]:
    return caveats.losses_under(evidence, kind) + [
        f"{evidence.name(row)} also differed from {row.control} in {row.also_differs}."
        for row in evidence.rows("models", kind=kind)
        if row.also_differs
    ]


def in_brief(evidence: Evidence) -> list[str]:
    """Say what each experiment on thinking found, for the first screen."""
    budgets = evidence.rows("budgets", method="robust")
    experiments = {
        "With other instructions": ("wording", []),
        "With thinking off": ("thinking_off", words.by_verdict(evidence.rows("thinking"))),
        "Under a thinking budget": ("budget", words.by_verdict(budgets, "change_verdict")),
    }
    sentences = []
    for start, (kind, accuracy) in experiments.items():
        lower, higher, alike = words.by_verdict(_compared(evidence, kind))
        clauses = [_tally("alignment", higher, lower, alike)]
        if accuracy:
            clauses.append(_tally("accuracy", *accuracy))
        if any(clauses):
            models = dict.fromkeys(row.model for row in evidence.ranked("models", kind=kind))
            whose = f" for {words.few([*models])}" if len(evidence.headline) > 1 else ""
            sentences.append(f"{start}{whose}, {', and '.join(filter(None, clauses))}.")
    return sentences


def _tally(measure: str, *by_direction: Sequence[Row]) -> str:
    """Write `accuracy fell in 2 of 3 tests`, from the rows that rise, fall and do neither."""
    rises, falls, alike = map(len, by_direction)
    total = rises + falls + alike
    if not (rises or falls):
        return f"{measure} did not change significantly" if alike else ""
    moves = {way: count for way, count in (("fell", falls), ("rose", rises)) if count}
    if total == 1:
        return f"{measure} {next(iter(moves))}"
    return f"{measure} {listed([f'{way} in {n}' for way, n in moves.items()])} of {total} tests"


def wordings(evidence: Evidence) -> list[str]:
    sentences = []
    for row in evidence.ranked("wording_summary", method="robust"):
        where = {"model": row.model, "control": row.control, "method": "robust"}
        if evidence.rows("wordings", **where, verdict=Verdict.WITHHELD):
            continue
        sentences.append(
            f"Over {row.n_wordings} wordings, the alignment of "
            f"{evidence.label(row.model, row.control)} ranged from {decimal(row.r_min)} to "
            f"{decimal(row.r_max)}."
        )
        others = _compared(evidence, "wording", model_a=row.model, condition_a=row.control)
        if differ := [other for other in others if other.verdict in SIGNIFICANT]:
            sentences.append(f"It changed significantly for {_others(evidence, differ)}.")
        elif others:
            sentences.append(f"No wording changed it significantly; {words.no_gap_over(others)}.")
        if known(row.reliability):
            sentences.append(
                f"Its token counts under two wordings correlated at {decimal(row.reliability)}, "
                f"and their mean over all wordings aligned at {words.r(row, 'r_of_mean')}."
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
        f"{_accuracy_change(row.accuracy_on, row.accuracy_off, row, row.p_holm, row.verdict)}."
        for row in evidence.ranked("thinking")
    ]
    return sentences + _caveats(evidence, "thinking_off")


def budgets(evidence: Evidence) -> list[str]:
    """Tell every budget's change in accuracy and in alignment, each by its test against none."""
    sentences = []
    for rows in evidence.budget_series():
        model, control = rows[0].model, rows[0].control
        name = evidence.label(model, control)
        for row in rows:
            if row.n_paired:
                both = ""
                if row.n_paired < max(row.n_votes, rows[-1].n_votes):
                    both = f" on the {counted(row.n_paired, 'item')} that both answered"
                ends = row.paired_accuracy_without, row.paired_accuracy_with
                change = _accuracy_change(*ends, row, row.change_p_holm, row.change_verdict, both)
                sentences.append(f"With {_budgets([row])}, the accuracy of {name} {change}.")
        higher, lower, alike = words.by_verdict(rows, "r_change_verdict")
        for way, some in (("lower", lower), ("higher", higher)):
            if some:
                change = span((abs(row.r_change) for row in some), 2)
                sentences.append(
                    f"Its alignment was {way} with {_budgets(some)} than with none, by {change}."
                )
        if lower:
            sentences.append("A budget narrows the range of counts, which can lower r by itself.")
        if alike:
            sentences.append(
                f"Its alignment with {_budgets(alike)} did not differ significantly from that "
                f"with none; {words.no_gap_over(alike, 'r_change')}."
            )
        where = {"model": model, "control": control, "method": "robust"}
        sentences += [_needed(name, row) for row in evidence.rows("tokens_needed", **where)]
    return list(filter(None, sentences)) + _caveats(evidence, "budget")


def _budgets(rows: Sequence[Row]) -> str:
    return f"a budget of {listed([whole(row.budget) for row in rows], last='or')} tokens"


def _needed(name: str, row: Row) -> str:
    items = f"the items for which {name} needed more tokens to be right"
    if row.n_always and not row.n_needing_more:
        return f"No item that {name} got right needed more than the smallest budget."
    return {
        Verdict.POSITIVE: f"Participants were slower on {items} ({words.r(row)}).",
        Verdict.NEGATIVE: f"Participants were quicker on {items} ({words.r(row)}).",
        Verdict.UNCLEAR: f"The data do not show that participants were slower on {items} "
        f"({words.r(row)}); {words.ruled_out([row])}.",
    }.get(row.verdict, "")


def corrected(evidence: Evidence, *, headline: bool) -> list[str]:
    """Give the alignment that unlimited runs would have, for the first screen or for the rest."""
    rows = evidence.ranked("alignment", method="robust", headline=headline)
    rows = [row for row in rows if known(row.r_corrected) and row.verdict != Verdict.WITHHELD]
    if not rows:
        return []
    start = "Corrected for the noise between runs, alignment was"
    if len(rows) == 1:
        return [f"{start} {words.r(rows[0], 'r_corrected')} for {evidence.name(rows[0])}."]
    return [
        f"{start} {span((row.r_corrected for row in rows), 2)} for {words.who(evidence, rows)}."
    ]


def sampling(evidence: Evidence) -> list[str]:
    kinds = "sampled", "effort", "greedy", "other"
    lower, higher, alike = words.by_verdict(_compared(evidence, *kinds))
    sentences = [
        f"For {_others(evidence, some)}, alignment was {way} than in the model's main condition."
        for way, some in (("higher", higher), ("lower", lower))
        if some
    ]
    if alike:
        sentences.append(
            f"For {_others(evidence, alike)}, alignment did not differ significantly from that in "
            f"the model's main condition; {words.no_gap_over(alike)}."
        )
    return sentences + corrected(evidence, headline=False) + caveats.losses_under(evidence, *kinds)


def convergence(evidence: Evidence) -> list[str]:
    rows, sentences = evidence.ranked("converged", method="robust"), []
    if stable := [row for row in rows if known(row.converged_at)]:
        which = words.who(evidence, stable)
        sentences.append(f"There were enough runs for a stable alignment of {which}.")
    if short := [row for row in rows if not known(row.converged_at)]:
        needed = [row.runs_needed for row in short if known(row.runs_needed)]
        more = f", which would take about {span(needed)} runs" if needed else ""
        sentences.append(f"Alignment was not yet stable for {words.who(evidence, short)}{more}.")
    return sentences


def effort(evidence: Evidence) -> list[str]:
    sentences = []
    for row in evidence.ranked("effort_test"):
        ends = row.low_effort_accuracy, row.high_effort_accuracy
        sentences.append(
            f"From low to high effort, the accuracy of {evidence.label(row.model)} on the hardest "
            f"third ({counted(row.n_items, 'item')}) "
            f"{_accuracy_change(*ends, row, row.p, row.verdict)}."
        )
    return sentences + [
        f"From low to high effort, the alignment of {evidence.label(row.model_a)} "
        f"{_alignment_change(evidence, row)}."
        for row in _compared(evidence, "low_high")
    ]
