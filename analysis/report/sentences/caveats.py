"""What was lost or left out, and what else a reader must know before trusting a result."""

from collections import defaultdict

from studydb.phrases import counted
from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.methods import METHOD_NAMES
from thinkcost.analysis.phrasing import known, listed, whole
from thinkcost.analysis.tables.table import label

MOST_NAMES = 6


def losses(evidence: Evidence, *, of_groups: bool = False) -> list[str]:
    """Losses of so much data that what is left may not stand for the whole."""
    shown = {
        ("", ""),
        *(arm.key for arm in evidence.data.headline),
        *evidence.conditions_in("groups"),
    }
    rows = [row for row in evidence.rows("losses") if row.key in shown]
    # A loss of the whole study needn't be told again for each group.
    told = {(row.key, row.withheld) for row in rows if not row.group}
    if of_groups:
        told |= {(key, False) for key, _ in told}
        return _told(evidence, [row for row in rows if (row.key, row.withheld) not in told])
    return _told(evidence, [row for row in rows if not row.group])


def losses_under(evidence: Evidence, *kinds: str) -> list[str]:
    """The same for these kinds of condition, which the first screen doesn't speak of."""
    data = evidence.data
    keys = {arm.key for arm in data.conditions if arm.kind in kinds and arm not in data.headline}
    return _told(evidence, [row for row in evidence.rows("losses", group="") if row.key in keys])


def _told(evidence: Evidence, rows: list[Row]) -> list[str]:
    sentences = [_loss(evidence, row) for row in rows]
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
        name = evidence.label(*row.key)
        return f"{where}{name} has no token count for {lost}, mostly as `{row.rule}`."
    if row.rule == "no_covariate":
        return f"{where}{lost} lack a covariate."
    return f"{where}{lost} were lost to exclusions, mostly under the rule `{row.rule}`."


def omissions(evidence: Evidence, *tables: str) -> list[str]:
    """What these tables leave out. What `unaligned` tells is not told again."""
    told = {(row.subject, row.reason) for row in evidence.rows("omitted", table="alignment")}
    rows = [row for table in tables for row in evidence.rows("omitted", table=table)]
    return _reasons(
        evidence, [r for r in rows if (r.subject.partition(" in ")[0], r.reason) not in told]
    )


def unaligned(evidence: Evidence, *, headline: bool) -> list[str]:
    """Why there is no alignment, for what the first screen would show or for the rest."""
    others = {
        label(*arm.key) for arm in evidence.data.conditions if arm not in evidence.data.headline
    }
    rows = evidence.rows("omitted", table="alignment")
    return _reasons(evidence, [row for row in rows if (row.subject not in others) == headline])


def _reasons(evidence: Evidence, rows: list[Row]) -> list[str]:
    names = {label(*arm.key): evidence.label(*arm.key) for arm in evidence.data.conditions}
    methods: dict[tuple[str, str], set[str]] = defaultdict(set)
    for row in rows:
        methods[row.reason, names.get(row.subject, row.subject)].add(row.method)
    subjects: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (reason, subject), under in methods.items():
        only = f" under the {METHOD_NAMES[min(under)]}" if len(under) == 1 and min(under) else ""
        subjects[reason, only] += [subject] if subject else []
    return [
        f"Left out{f' for {listed(whose, MOST_NAMES)}' if whose else ''}{only}: {reason}."
        for (reason, only), whose in subjects.items()
    ]


def warnings(evidence: Evidence) -> list[str]:
    about, samples, sentences = evidence.provenance, evidence.data.frames.samples, []
    if about.unchecked:
        have = "has" if about.unchecked == 1 else "have"
        sentences.append(
            f"{counted(about.unchecked, 'participant')} {have} never been checked against "
            "Prolific, so their ids may be made up. `thinkcost prolific sync` checks them."
        )
    if about.looks:
        times = "once" if about.looks == 1 else counted(about.looks, "time")
        which = "The studies were" if evidence.data.combined else "The study was"
        sentences.append(
            f"{which} analysed {times} while a block was open. If "
            "what was seen decided when recruiting stopped, the p-values are too small."
        )
    if about.deviations:
        sentences.append(
            "The study departs from its frozen design, as the report's Provenance lists."
        )
    counts = samples["model"][samples["count_source"] == "provider"].value_counts().sort_index()
    if theirs := [f"{counted(n, 'sample')} of {evidence.label(m)}" for m, n in counts.items()]:
        sentences.append(
            "Some token counts are the provider's own, which could not be checked: "
            f"{listed(theirs)}."
        )
    return sentences
