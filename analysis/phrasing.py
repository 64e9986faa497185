"""How numbers are written for readers. What is unknown is a dash, never NaN."""

from collections.abc import Iterable, Sequence
from datetime import datetime

import pandas as pd

from thinkcost.analysis.verdicts import Verdict

DASH = "–"
VERDICTS = {
    Verdict.POSITIVE: "significant",
    Verdict.NEGATIVE: "significantly negative",
    Verdict.UNCLEAR: "not significant",
    Verdict.WITHHELD: "no verdict",
}
SIGNIFICANT = (Verdict.POSITIVE, Verdict.NEGATIVE)

Number = float | None


def known(value: object) -> bool:
    return not pd.isna(value)


def decimal(value: Number, digits: int = 2) -> str:
    return f"{value:z,.{digits}f}".replace("-", "−") if known(value) else DASH


def whole(value: Number) -> str:
    return decimal(value, 0)


def percent(value: Number, digits: int = 1) -> str:
    return f"{decimal(100 * value, digits)}%" if value is not None and known(value) else DASH


def p_value(value: float) -> str:
    """Write a p-value, never rounded up to 0.050, which would read as not significant."""
    if not known(value):
        return DASH
    return "<0.001" if value < 0.001 else decimal(min(value, 0.049) if value < 0.05 else value, 3)


def interval(value: float, low: float, high: float, digits: int = 2, *, share: bool = False) -> str:
    """Write `0.41 [0.27, 0.53]`, or for a share `41% [27, 53]`."""
    point = percent(value, digits) if share else decimal(value, digits)
    if not (known(value) and known(low)):
        return point
    scale = 100 if share else 1
    return f"{point} [{decimal(scale * low, digits)}, {decimal(scale * high, digits)}]"


def span(values: Iterable[float], digits: int = 0, *, share: bool = False) -> str:
    """Write `3 to 7`, or `3` where all are 3."""
    ordered, write = sorted(filter(known, values)), percent if share else decimal
    ends = (write(end, digits) for end in ordered[:1] + ordered[-1:])
    return " to ".join(dict.fromkeys(ends)) or DASH


def listed(words: Sequence[str], most: int = 30, last: str = "and") -> str:
    """Write `a, b and c`, or `a, b and 5 more`."""
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def days(first: datetime, last: datetime | None = None) -> str:
    """Write `on 2 May 2026`, or `from 2 May 2026 to 9 May 2026`."""
    start, end = (f"{day.day} {day:%B %Y}" for day in (first, last or first))
    return f"on {start}" if start == end else f"from {start} to {end}"
