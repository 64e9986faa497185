"""Fits names into figures and printed tables, so that different names stay different."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from os.path import commonprefix

from anyascii import anyascii

Measure = Callable[[str], float]
KEPT_END = 5  # characters at each end of a name that is cut in two places


def spelled(text: str, can_set: Callable[[str], bool]) -> str:
    """`text` on one line, with Latin letters for the characters that can't be set."""
    signs = (c if can_set(c) else anyascii(c) for c in " ".join(text.split()))
    return "".join(filter(str.isprintable, signs))


def shortened(names: Iterable[str], most: int, spell: Callable[[str], str]) -> dict[str, str]:
    """Each name in about `most` characters. A cut keeps the place where similar names differ."""
    whole = {name: spell(name) for name in sorted(set(names))}
    alike = defaultdict(list)
    for name, text in whole.items():
        alike[_ends(text, most)].append(name)
    short = {}
    for ends, group in alike.items():
        shared = commonprefix([whole[name] for name in group])  # noqa: RUF071
        for name in group:
            short[name] = ends if len(group) == 1 else _around(whole[name], len(shared), most)
    uses, seen = Counter(short.values()), Counter[str]()
    for name, text in short.items():
        if uses[text] > 1:
            seen[text] += 1
            short[name] = f"{text} #{seen[text]}"
    return short


def _ends(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: (most - 1) // 2]}…{text[-(most // 2) :]}"


def _around(text: str, place: int, most: int) -> str:
    if len(text) <= most:
        return text
    word = re.sub(r"[^\W_]{0,8}$", "", text[:place])
    start = max(len(word), KEPT_END)
    head, rest = text[:KEPT_END] + "…" * (start > KEPT_END), text[start:]
    room = most - len(head)
    return head + (
        rest if len(rest) <= room else f"{rest[: room - KEPT_END - 1]}…{rest[-KEPT_END:]}"
    )


def wrapped(text: str, width: float, measure: Measure) -> list[str]:
    """Lines no wider than `width`, broken after a space, hyphen or slash wherever one serves."""
    if measure(text) <= width:
        return [text]
    lines = [""]
    for word in re.findall(r"[^ /_-]*[ /_-]*", text):
        for piece in [word] if measure(word.rstrip(" ")) <= width else word:
            if lines[-1] and measure((lines[-1] + piece).rstrip(" ")) > width:
                lines.append("")
            lines[-1] += piece
    return [line.strip(" ") for line in lines]
