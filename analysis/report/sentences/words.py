"""Phrases that many sentences share."""

from collections.abc import Callable, Sequence

from studydb.phrases import counted
from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.phrasing import decimal, interval, listed, p_value
from thinkcost.analysis.verdicts import Verdict

Name = Callable[[Row], str]
MOST_NAMES = 4  # a sentence counts any more, and leaves their names to its table or figure


def unbroken(text: str) -> str:
    return text.replace(" ", "\N{NO-BREAK SPACE}")


def p(value: float) -> str:
    return unbroken(f"p = {p_value(value)}".replace("= <", "< "))


def r(row: Row, column: str = "r") -> str:
    """Write `r = 0.41 [0.27, 0.53]`."""
    return unbroken(f"r = {interval(*row.estimate(column))}")


def few(names: Sequence[str], noun: str = "model", plural: str = "") -> str:
    """List a few names, or count many."""
    return listed(names) if len(names) <= MOST_NAMES else counted(len(names), noun, plural)


def noun_for(rows: Sequence[Row]) -> str:
    return "model" if len({row.model for row in rows}) == len(rows) else "condition"


def who(evidence: Evidence, rows: Sequence[Row]) -> str:
    """Name or count the models of these rows."""
    return few([evidence.name(row) for row in rows], noun_for(rows))


def by_verdict(rows: Sequence[Row], column: str = "verdict") -> list[list[Row]]:
    """Sort rows into the positive, the negative and the unclear. A withheld verdict is in none."""
    verdicts = Verdict.POSITIVE, Verdict.NEGATIVE, Verdict.UNCLEAR
    return [[row for row in rows if getattr(row, column) == verdict] for verdict in verdicts]


def with_values(rows: Sequence[Row], name: Name, column: str = "r", plural: str = "") -> str:
    """Write `a (r = 0.54) and b (0.33)`, or `6 models, from a (r = 0.54) to f (0.21)`."""
    shown = rows
    if len(rows) > MOST_NAMES:
        ordered = sorted(rows, key=lambda row: getattr(row, column))
        shown = [ordered[-1], ordered[0]]
    values = [decimal(getattr(row, column)) for row in shown]
    values[0] = f"r = {values[0]}"
    named = [name(row) + unbroken(f" ({value})") for row, value in zip(shown, values, strict=True)]
    if shown is rows:
        return listed(named)
    return f"{counted(len(rows), noun_for(rows), plural)}, from {' to '.join(named)}"


def ruled_out(rows: Sequence[Row], column: str = "r") -> str:
    """Say which sizes lie outside all these intervals, for results that are not significant."""
    _, lows, highs = zip(*(row.estimate(column) for row in rows), strict=True)
    ends = []
    if max(highs) > 0:
        ends.append(f"above {decimal(max(highs))}")
    if min(lows) < 0:
        ends.append(f"below {decimal(min(lows))}")
    return f"the data rule out an r {' or '.join(ends)}"


def furthest(rows: Sequence[Row], column: str) -> float:
    """Find how far from zero the intervals of this column reach."""
    return max(abs(end) for row in rows for end in row.estimate(column))


def no_gap_over(rows: Sequence[Row], column: str = "difference") -> str:
    return f"the data rule out a difference in r of more than {decimal(furthest(rows, column))}"


def verdicts(
    rows: Sequence[Row], name: Name, starts: Sequence[str], column: str = "r", plural: str = ""
) -> list[str]:
    """Write a sentence for each verdict that occurs. `starts` has the words before the names."""
    sentences = []
    for some, start in zip(by_verdict(rows), starts, strict=True):
        if not some:
            continue
        sentence = f"{start} {with_values(some, name, column, plural)}"
        if some[0].verdict == Verdict.UNCLEAR:
            if any(low > 0 or high < 0 for _, low, high in (row.estimate(column) for row in some)):
                sentence += " once the number of tests was allowed for"
            sentence += f"; {ruled_out(some, column)}"
        sentences.append(sentence + ".")
    return sentences
