"""What was lost or left out, and what else a reader must know before trusting a result."""

from collections import defaultdict
from collections.abc import Callable

from studydb.phrases import counted
from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.methods import METHOD_NAMES
from thinkcost.analysis.phrasing import known, listed, percent, span, whole
from thinkcost.analysis.report.sentences import words
from thinkcost.analysis.tables.table import label

MANY_TRUNCATED = 0.05


def losses(evidence: Evidence, *, of_groups: bool = False) -> list[str]:
    """Tell where so much data was lost that what is left may not stand for the whole."""
    headline = [one.key for one in evidence.data.headline]
    shown = {("", ""), *headline, *(row.key for row in evidence.shown("groups"))}
    rows = [row for row in evidence.rows("losses") if row.key in shown]
    of_whole = [row for row in rows if not row.group]
    if not of_groups:
        return _describe_losses(evidence, of_whole)
    # A loss of the whole study is told again for a group only where that group loses its verdict.
    told = {(row.key, withheld) for row in of_whole for withheld in (row.withheld, False)}
    return _describe_losses(evidence, [row for row in rows if (row.key, row.withheld) not in told])


def losses_under(evidence: Evidence, *kinds: str) -> list[str]:
    """Tell the losses of these kinds of condition, which the first screen doesn't speak of."""
    data = evidence.data
    keys = {one.key for one in data.conditions if one.kind in kinds and one not in data.headline}
    return _describe_losses(
        evidence, [row for row in evidence.rows("losses", group="") if row.key in keys]
    )


def _describe_losses(evidence: Evidence, rows: list[Row]) -> list[str]:
    sentences = [_loss(evidence, row) for row in rows[: words.MOST_NAMES]]
    if more := len(rows[words.MOST_NAMES :]):
        sentences.append(f"The table `losses` has {more} more.")
    if withheld := [row for row in rows if row.withheld]:
        settings = [
            f"`{row.setting}`" + (f" (now {row.value:,g})" if known(row.value) else "")
            for row in withheld
            if row.setting
        ]
        change = f"change {listed(list(dict.fromkeys(settings)))}, or " if settings else ""
        sentences.append(
            f"What is left may differ from what was lost, so it gets no verdict. To get one, "
            f"{change}accept the loss by raising `analysis.max_excluded_share`."
        )
    return sentences


def _loss(evidence: Evidence, row: Row) -> str:
    where = f"In {row.group}, " if row.group else ""
    lost = f"{whole(row.n_lost)} of {whole(row.n_all)} {row.unit}"
    if row.model:
        return f"{where}{evidence.name(row)} had no token count for {lost}, mostly as `{row.rule}`."
    if row.rule == "no_covariate":
        return f"{where}{lost} lacked a covariate."
    return f"{where}{lost} were lost to exclusions, mostly under the rule `{row.rule}`."


def omissions(evidence: Evidence, *tables: str) -> list[str]:
    """Say what these tables leave out and why, without repeating `unaligned`."""
    told = {(row.subject, row.reason) for row in evidence.rows("omitted", table="alignment")}
    rows = [row for table in tables for row in evidence.rows("omitted", table=table)]
    return _reasons(
        evidence, [r for r in rows if (r.subject.partition(" in ")[0], r.reason) not in told]
    )


def unaligned(evidence: Evidence, *, headline: bool) -> list[str]:
    """Say why a condition has no alignment: for the headline conditions, or for the others."""
    data = evidence.data
    others = {label(*one.key) for one in data.conditions if one not in data.headline}
    rows = evidence.rows("omitted", table="alignment")
    return _reasons(evidence, [row for row in rows if (row.subject not in others) == headline])


def _reasons(evidence: Evidence, rows: list[Row]) -> list[str]:
    """Write one sentence for each reason, with all that it applies to."""
    names = {label(*one.key): evidence.label(*one.key) for one in evidence.data.conditions}
    methods: dict[tuple[str, str, bool], set[str]] = defaultdict(set)
    for row in rows:
        subject = names.get(row.subject, row.subject) or f"`{row.table}`"
        methods[row.reason, subject, not row.subject].add(row.method)
    subjects: dict[tuple[str, str, bool], list[str]] = defaultdict(list)
    for (reason, subject, is_table), under in methods.items():
        only = f" under the {METHOD_NAMES[min(under)]}" if len(under) == 1 and min(under) else ""
        subjects[reason, only, is_table].append(subject)
    return [
        f"There is no {listed(whose, last='or')} table{only}: {reason}."
        if is_table
        else f"Left out for {listed(whose, words.MOST_NAMES)}{only}: {reason}."
        for (reason, only, is_table), whose in subjects.items()
    ]


def warnings(evidence: Evidence) -> list[str]:
    """Tell what qualifies the whole report."""
    studies = [study.provenance for study in evidence.studies.values()]
    sentences = []
    if unchecked := sum(study.unchecked for study in studies):
        sentences.append(
            f"{counted(unchecked, 'participant')} {'has' if unchecked == 1 else 'have'} never been "
            "checked against Prolific, so their ids may be made up. `thinkcost prolific sync` "
            "checks them."
        )
    if interim := sum(study.interim_analyses for study in studies):
        which = "The studies were" if evidence.data.combined else "The study was"
        sentences.append(
            f"{which} analysed {'once' if interim == 1 else counted(interim, 'time')} while a "
            "block was open. If the results influenced when recruiting stopped, the p-values are "
            "too small."
        )
    if any(study.deviations for study in studies):
        sentences.append("The study departs from its frozen design, as the Methods lists.")
    return sentences + counting(evidence)


def counting(evidence: Evidence, naming: Callable[[list[str]], str] = words.few) -> list[str]:
    """Tell what qualifies the models' token counts. `naming` writes a list of models."""
    rows = evidence.rows("group_models") or evidence.rows("models")
    headline = {one.key for study in evidence.studies.values() for one in study.data.headline}

    def models(some: list[Row]) -> str:
        return naming(list(dict.fromkeys(evidence.label(row.model) for row in some)))

    sentences = []
    if elsewhere := evidence.other_addresses:
        sentences.append(
            f"The replies of {naming(sorted(elsewhere))} came from "
            f"{listed(sorted(set().union(*elsewhere.values())))}, which is not the provider's own "
            "address."
        )
    if theirs := [row for row in rows if row.n_provider_counts]:
        some = "Some" if any(row.n_provider_counts < row.answered for row in theirs) else "The"
        sentences.append(
            f"{some} token counts of {models(theirs)} are the provider's own, and cannot be "
            "checked against a trace."
        )
    if coarse := [row for row in rows if row.count_step > 1]:
        steps = span(row.count_step for row in coarse)
        sentences.append(f"Those of {models(coarse)} come in steps of {steps} tokens.")
    if zeros := [row for row in rows if row.n_zero_items]:
        sentences.append(
            f"{models(zeros)} did not think at all on {span(row.n_zero_items for row in zeros)} "
            "of the items, which take the condition's lowest mean count above zero."
        )
    capped = [row for row in rows if row.key in headline and row.truncated_share >= MANY_TRUNCATED]
    for is_counted, fate in ((True, "count at the cap"), (False, "are left out")):
        if many := [row for row in capped if row.truncated_counted == is_counted]:
            most = percent(max(row.truncated_share for row in many), 0)
            sentences.append(
                f"{'Up to ' if len(many) > 1 else ''}{most} of the replies of {models(many)} "
                f"reached the token cap, and {fate}."
            )
    return sentences
