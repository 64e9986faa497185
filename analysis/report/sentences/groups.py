"""Alignment within groups of items or within studies, and across them."""

from studydb.io.reading.values import is_number
from studydb.phrases import counted
from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.phrasing import decimal, known, listed
from thinkcost.analysis.report.sentences import caveats, words
from thinkcost.analysis.verdicts import Verdict

MOST_LINES = 12


def rows_within(evidence: Evidence) -> list[Row]:
    """The rows of the figure."""
    shown = set(evidence.conditions_in("groups"))
    return [row for row in evidence.ranked("groups", method="robust") if row.key in shown]


def _named(evidence: Evidence, group: str) -> str:
    """`block 3`, as a bare number would read as a count."""
    return f"{evidence.data.by} {group}" if is_number(group) else group


def within(evidence: Evidence) -> list[str]:
    """A line for each model or for each group, whichever are fewer."""
    rows, model = rows_within(evidence), words.arm_name(evidence)

    def group(row: Row) -> str:
        return _named(evidence, row.group)

    by_model = len({*map(model, rows)}) <= len({*map(group, rows)})
    subject, other, link = (model, group, "in") if by_model else (group, model, "for")
    lines = []
    for name in dict.fromkeys(map(subject, rows)):
        whose = f"{'For' if by_model else 'In'} {name}, alignment"
        start = words.literal(whose)
        own = [row for row in rows if subject(row) == name]
        positive, negative, _ = words.by_verdict(own)
        says = (
            f"{start} is significant {link} {{}}",
            f"{'It' if positive else start} is significantly negative {link} {{}}",
            f"{'It' if positive or negative else start} is not significant {link} {{}}",
        )
        said = words.verdicts(own, other, says)
        if withheld := [other(row) for row in own if row.verdict == Verdict.WITHHELD]:
            said.append(f"{'It' if said else whose} gets no verdict {link} {listed(withheld)}.")
        lines.append(" ".join(said))
    more = len(lines) - MOST_LINES
    lines = lines[:MOST_LINES] + [f"The table has {more} more."] * (more > 0)
    return [*caveats.losses(evidence, of_groups=True), *lines]


def in_brief(evidence: Evidence) -> list[str]:
    """For the first screen, whose r may come from differences between the groups alone."""
    rows, total = rows_within(evidence), len(evidence.data.groups)
    positive, negative, unclear = ({row.group for row in some} for some in words.by_verdict(rows))
    if total < 2 or not (judged := len(positive | negative | unclear)):
        return []
    whose = "alignment is" if len({row.key for row in rows}) == 1 else "some model's alignment is"
    ways = {"significant": positive, "significantly negative": negative}
    found = [f"{way} within {len(some)}" for way, some in ways.items() if some]
    within = f"{whose} {listed(found)}" if found else "no alignment is significant in any"
    among = counted(judged, "group") + " with a verdict" * (judged < total)
    sentence = (
        f"Those figures pool all items. Taken by {evidence.data.by}, {within} of the {among}."
    )
    tests = _judged(evidence, "group_differences")
    if names := [evidence.label(*row.key) for row in tests if row.differs]:
        return [f"{sentence} They differ significantly for {listed(names)}."]
    return [sentence + " They do not differ significantly." * bool(tests)]


def _judged(evidence: Evidence, table: str) -> list[Row]:
    """Rows that rest on no remnant."""
    remnants = {row.key for row in rows_within(evidence) if row.verdict == Verdict.WITHHELD}
    if evidence.rows("losses", model="", withheld=True):
        return []
    found = evidence.by_condition(table, method="robust")
    return [found[key] for key in evidence.conditions_in(table) if key not in remnants]


def differences(evidence: Evidence) -> list[str]:
    rows, name = _judged(evidence, "group_differences"), words.arm_name(evidence)
    noun = "studies" if evidence.data.combined else "groups"
    sentences = [
        f"For {name(row)} the {noun} differ significantly: "
        f"r is highest in {_named(evidence, row.highest)} ({decimal(row.r_highest)}) "
        f"and lowest in {_named(evidence, row.lowest)} ({decimal(row.r_lowest)})."
        for row in rows
        if row.differs
    ]
    if alike := [row for row in rows if not row.differs]:
        sentences.append(
            f"The {noun} do not differ significantly for {listed([*map(name, alike)])}; "
            f"{words.no_gap_over(alike)}."
        )
    return sentences


def across(evidence: Evidence) -> list[str]:
    name = words.arm_name(evidence)
    if not (rows := [row for row in _judged(evidence, "across_groups") if known(row.r_weighted)]):
        return []
    one, many = ("study", "studies") if evidence.data.combined else ("group", "groups")
    weighted = listed([f"{decimal(row.r_weighted)} for {name(row)}" for row in rows])
    sentences = [f"Over all items, with each {one} weighted equally, r is {weighted}."]
    if means := [f"{decimal(r.r_means)} for {name(r)}" for r in rows if known(r.r_means)]:
        sentences.append(f"Between the means of the {many} alone it is {listed(means)}.")
    return [
        *sentences,
        f"No covariate enters here, so {many} that differ in length or format can make r high.",
    ]
