"""Phrases that many sentences share."""

from collections.abc import Callable, Iterable, Sequence

from thinkcost.analysis.evidence import Evidence, Row
from thinkcost.analysis.phrasing import decimal, interval, listed, p_value
from thinkcost.analysis.verdicts import Verdict

Name = Callable[[Row], str]


def unbroken(text: str) -> str:
    return text.replace(" ", "\N{NO-BREAK SPACE}")


def p(value: float) -> str:
    return unbroken(f"p = {p_value(value)}".replace("= <", "< "))


def r(row: Row) -> str:
    return unbroken(f"r = {interval(row.r, row.ci_low, row.ci_high)}")


def arm_name(evidence: Evidence) -> Name:
    return lambda row: evidence.label(*row.key)


def by_verdict(rows: Sequence[Row]) -> tuple[list[Row], list[Row], list[Row]]:
    """The positive, the negative and the unclear. A withheld verdict is in none."""
    positive, negative, unclear = (
        [row for row in rows if row.verdict == verdict]
        for verdict in (Verdict.POSITIVE, Verdict.NEGATIVE, Verdict.UNCLEAR)
    )
    return positive, negative, unclear


def _digits(what: str) -> int:
    """As many as its table shows."""
    return 3 if what == "slope" else 2


def with_values(rows: Iterable[Row], name: Name, column: str = "r") -> str:
    """`a (r = 0.54) and b (0.33)`."""
    named: list[str] = []
    for row in rows:
        value = f"{column} = " * (not named) + decimal(getattr(row, column), _digits(column))
        named.append(name(row) + unbroken(f" ({value})"))
    return listed(named)


def ruled_out(rows: Sequence[Row], column: str = "r") -> str:
    """What the intervals of results that are not significant exclude, for all of them."""
    low, high = min(row.ci_low for row in rows), max(row.ci_high for row in rows)
    ends = [f"above {decimal(high, _digits(column))}"] * (high > 0)
    ends += [f"below {decimal(low, _digits(column))}"] * (low < 0)
    return f"the data rule out {'an' if column == 'r' else 'a'} {column} {' or '.join(ends)}"


def no_gap_over(rows: Sequence[Row]) -> str:
    """The same for differences."""
    most = max(abs(end) for row in rows for end in (row.ci_low, row.ci_high))
    return f"the data rule out a difference in r of more than {decimal(most)}"


def literal(text: str) -> str:
    """For a template of `verdicts`, as a name may hold braces."""
    return text.replace("{", "{{").replace("}", "}}")


def verdicts(
    rows: Sequence[Row], name: Name, says: tuple[str, str, str], column: str = "r"
) -> list[str]:
    """A sentence for each verdict that occurs. `says` has a `{}` for the names in each."""
    sentences = []
    for some, template in zip(by_verdict(rows), says, strict=True):
        if some:
            sentence = template.format(with_values(some, name, column))
            if some[0].verdict == Verdict.UNCLEAR:
                if any(row.ci_low > 0 or row.ci_high < 0 for row in some):
                    sentence += " once the number of tests is allowed for"
                sentence += f"; {ruled_out(some, column)}"
            sentences.append(sentence + ".")
    return sentences
