"""How numbers are written for readers. What is unknown is a dash, never NaN."""

from typing import Any

from thinkcost.analysis.evidence import known

DASH = "–"


def decimal(value: Any, digits: int = 2) -> str:
    return f"{value:z,.{digits}f}".replace("-", "−") if known(value) else DASH


def whole(value: Any) -> str:
    return decimal(value, 0)


def percent(value: Any, digits: int = 1) -> str:
    return f"{decimal(100 * value, digits)}%" if known(value) else DASH


def p_value(value: Any) -> str:
    return "<0.001" if known(value) and value < 0.001 else decimal(value, 3)


def interval(value: Any, low: Any, high: Any, digits: int = 2, *, share: bool = False) -> str:
    """`0.41 [0.27, 0.53]`, or for a share `41% [27, 53]`."""
    point = percent(value, digits) if share else decimal(value, digits)
    if not (known(value) and known(low)):
        return point
    scale = 100 if share else 1
    return f"{point} [{decimal(scale * low, digits)}, {decimal(scale * high, digits)}]"


def span(values: list[Any]) -> str:
    """`3 to 7`, or `3` where all are 3."""
    return " to ".join(dict.fromkeys(map(whole, (min(values), max(values)))))


def listed(words: list[str], most: int = 6) -> str:
    """`a, b and c`."""
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
