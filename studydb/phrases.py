"""Small pieces of the messages that every part writes."""

from collections.abc import Sequence


def counted(count: float, one: str, many: str = "") -> str:
    return f"{count:,.0f} {one if count == 1 else many or one + 's'}"


def some(names: Sequence[str], most: int) -> str:
    """Name the first few, and count the rest."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def harmless(text: str, keep: str = "") -> str:
    """Control characters shown as escapes, since a terminal would obey them."""
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def as_text(value: object) -> str:
    """Write 7, 7.0 and "7" alike, since a gap turns a column of whole numbers into floats."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
