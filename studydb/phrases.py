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
