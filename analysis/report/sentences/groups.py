"""Alignment within groups or studies, and thinking tokens across them."""

from studydb.io.reading.values import is_number
from studydb.phrases import counted
from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.phrasing import decimal, interval, known, listed
from thinkcost.analysis.report.sentences import caveats, words
from thinkcost.analysis.verdicts import Verdict

MOST_LINES = 8


def _named(evidence: Evidence, group: str) -> str:
    """Write `block 3`, as a bare number would read as a count."""
    return f"{evidence.data.by} {group}" if is_number(group) else evidence.group(group)


def _plural(evidence: Evidence) -> str:
    return "studies" if evidence.data.combined else "groups"


def sizes(evidence: Evidence) -> str:
    """Name the groups of participants, each with the number whose trials were kept."""
    groups = evidence.data.groups.items()
    return listed([f"{_named(evidence, name)} (n = {one.n_people:,})" for name, one in groups])


def within(evidence: Evidence) -> list[str]:
    """Write a line for each model or for each group, whichever are fewer."""
    rows = evidence.shown("groups")

    def group(row: Row) -> str:
        return _named(evidence, row.group)

    by_model = len({row.key for row in rows}) <= len({row.group for row in rows})
    subject, other = (evidence.name, group) if by_model else (group, evidence.name)
    link, plural = ("in", _plural(evidence)) if by_model else ("for", "models")
    lines = []
    for name in dict.fromkeys(map(subject, rows)):
        whose = f"{'For' if by_model else 'In'} {name}, alignment"
        own = [row for row in rows if subject(row) == name]
        positive, negative, _ = words.by_verdict(own)
        starts = (
            f"{whose} was significant {link}",
            f"{'It' if positive else whose} was significantly negative {link}",
            f"{'It' if positive or negative else whose} was not significant {link}",
        )
        said = words.verdicts(own, other, starts, plural=plural)
        if withheld := [other(row) for row in own if row.verdict == Verdict.WITHHELD]:
            which = words.few(withheld, plural=plural)
            said.append(f"{'It' if said else whose} gets no verdict {link} {which}.")
        lines.append(" ".join(said))
    if len(lines) > MOST_LINES:
        lines[MOST_LINES:] = [f"The table has {len(lines) - MOST_LINES} more."]
    return [*caveats.losses(evidence, of_groups=True), *lines]


def pooled(evidence: Evidence) -> list[str]:
    """Say in how many groups alignment holds, since the whole r may come from their differences."""
    rows, total = evidence.shown("groups"), len(evidence.data.groups)
    positive, negative, unclear = ({row.group for row in some} for some in words.by_verdict(rows))
    judged = len(positive | negative | unclear)
    if total < 2 or not judged or not evidence.headline:
        return []
    whose = "alignment was" if len({row.key for row in rows}) == 1 else "some model's alignment was"
    ways = {"significant": positive, "significantly negative": negative}
    found = [f"{way} within {len(some)}" for way, some in ways.items() if some]
    within = f"{whose} {listed(found)}" if found else "no alignment was significant in any"
    among = counted(judged, "group") + (" with a verdict" if judged < total else "")
    data = evidence.data
    return [f"Those figures pool all {data.grouped}. By {data.by}, {within} of the {among}."]


def in_brief(evidence: Evidence) -> list[str]:
    """Sum the groups up for the first screen."""
    sentences, tests = pooled(evidence), _judged(evidence, "group_differences")
    if differ := [row for row in tests if row.differs]:
        sentences.append(f"The groups differed significantly for {words.who(evidence, differ)}.")
    elif tests:
        sentences.append("The groups did not differ significantly.")
    return sentences


def _judged(evidence: Evidence, table: str) -> list[Row]:
    """Take a table's rows for the models that have a verdict in every group."""
    if evidence.rows("losses", model="", withheld=True):
        return []
    withheld = {row.key for row in evidence.shown("groups") if row.verdict == Verdict.WITHHELD}
    return [row for row in evidence.shown(table) if row.key not in withheld]


def differences(evidence: Evidence) -> list[str]:
    rows, noun = _judged(evidence, "group_differences"), _plural(evidence)
    differ, sentences = [row for row in rows if row.differs], []
    if len(differ) > words.MOST_NAMES:
        sentences.append(f"The {noun} differed significantly for {words.who(evidence, differ)}.")
    else:
        sentences += [
            f"For {evidence.name(row)} the {noun} differed significantly: r was "
            f"{decimal(row.r_highest)} in {_named(evidence, row.highest)} and "
            f"{decimal(row.r_lowest)} in {_named(evidence, row.lowest)} ({words.p(row.p_holm)})."
            for row in differ
        ]
    if alike := [row for row in rows if not row.differs]:
        sentences.append(
            f"The {noun} did not differ significantly for {words.who(evidence, alike)}; "
            f"{words.no_gap_over(alike)}."
        )
    if any(row.test == "permutation" for row in rows):
        sentences.append(
            "A group with fewer or noisier trials has a lower noise ceiling, and so a lower r. The "
            "test allows for the groups' sizes."
        )
    return sentences


def across(evidence: Evidence) -> list[str]:
    """Say whether models think longer in the groups where participants are slower."""
    rows, noun = _judged(evidence, "across_groups"), _plural(evidence)
    if not (tested := [row for row in rows if row.times_differ]):
        nothing = (
            f"Participants' times did not differ significantly between the {noun}, so there was "
            "nothing for thinking tokens to follow."
        )
        return [nothing] if rows else []
    starts = (
        f"Thinking was longer in the {noun} where participants were slower, for",
        f"Thinking was shorter in the {noun} where participants were slower, for",
        f"The data do not show that thinking was longer in the slower {noun} for",
    )
    sentences = [
        f"{start} {words.few([_across(evidence, row) for row in some])}."
        for start, some in zip(starts, words.by_verdict(tested), strict=True)
        if some
    ]
    return [
        f"Participants took {_ratio(evidence, tested[0], 'rt_ratio', 'as long')}.",
        *sentences,
        f"This is not alignment: it compares whole {noun}, with nothing held constant.",
    ]


def _across(evidence: Evidence, row: Row) -> str:
    if known(row.r_means):
        return f"{evidence.name(row)} (over {row.n_groups} means, {words.r(row, 'r_means')})"
    return f"{evidence.name(row)} ({_ratio(evidence, row, 'tokens_ratio', 'as many tokens')})"


def _ratio(evidence: Evidence, row: Row, column: str, as_much: str) -> str:
    slowest, quickest = _named(evidence, row.slowest), _named(evidence, row.quickest)
    ratio = words.unbroken(interval(*row.estimate(column)))
    return f"{ratio} times {as_much} in {slowest} as in {quickest}"


def unmatched(evidence: Evidence) -> list[str]:
    """Name the models that some of the compared studies lack."""
    studies = evidence.data.groups if evidence.data.combined else {}
    models = {name: {one.model for one in data.conditions} for name, data in studies.items()}
    everywhere = [*models.values()]
    lacking = {name: sorted(set().union(*everywhere) - own) for name, own in models.items()}
    told = [f"{name} lacks {words.few(gone)}" for name, gone in lacking.items() if gone]
    return [f"Models are matched by name: {'; '.join(told)}."] if told else []
