"""Fits names into figures and printed tables, so that different names stay different."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from os.path import commonprefix

from anyascii import anyascii

Measure = Callable[[str], float]
KEPT_END = 5  # characters at each end of a name that is cut in two places
SIZE = re.compile(r"\d[\d.x]*[BMT]\b", re.IGNORECASE)  # as in 235B or 8x7b


def spelled(text: str, can_set: Callable[[str], bool]) -> str:
    """Put `text` on one line, with Latin letters for the characters that can't be set."""
    signs = (c if can_set(c) else anyascii(c) for c in " ".join(text.split()))
    return "".join(filter(str.isprintable, signs))


def shortened(names: Iterable[str], most: int, spell: Callable[[str], str]) -> dict[str, str]:
    """Cut each name to about `most` characters, keeping its size and where similar names differ."""
    whole = {name: spell(name) for name in sorted(set(names))}
    alike = defaultdict(list)
    for name, text in whole.items():
        alike[_cut(text, most)].append(name)
    short = {}
    for cut, group in alike.items():
        shared = commonprefix([whole[name] for name in group])  # noqa: RUF071
        for name in group:
            short[name] = cut if len(group) == 1 else _around(whole[name], len(shared), most)
    uses, seen = Counter(short.values()), Counter[str]()
    for name, text in short.items():
        if uses[text] > 1:
            seen[text] += 1
            short[name] = f"{text} #{seen[text]}"
    return short


def _cut(text: str, most: int) -> str:
    """Drop a long name's organisation, and then its middle, unless that holds the model's size."""
    if len(text) > most and re.fullmatch(r"[\w.-]+/[\w.-]{8,}", text):
        text = text.partition("/")[2]
    if len(text) <= most:
        return text
    head, tail = (most - 1) // 2, most // 2
    if (size := SIZE.search(text)) and size.end() > head and size.start() < len(text) - tail:
        return _around(text, size.start(), most)
    return f"{text[:head]}…{text[-tail:]}"


def _around(text: str, place: int, most: int) -> str:
    """Cut a name on both sides of the word at `place`."""
    if len(text) <= most:
        return text
    start = max(len(re.sub(r"[^\W_]{0,8}$", "", text[:place])), KEPT_END)
    head, rest = text[:KEPT_END] + ("…" if start > KEPT_END else ""), text[start:]
    room = most - len(head)
    if len(rest) > room:
        rest = f"{rest[: room - KEPT_END - 1]}…{rest[-KEPT_END:]}"
    return head + rest


def wrapped(text: str, width: float, measure: Measure) -> list[str]:
    """Break text into lines no wider than `width`, after a space, hyphen or slash if it can."""
    if measure(text) <= width:
        return [text]
    lines = [""]
    for word in re.findall(r"[^ /_-]*[ /_-]*", text):
        for piece in [word] if measure(word.rstrip(" ")) <= width else word:
            if lines[-1] and measure((lines[-1] + piece).rstrip(" ")) > width:
                lines.append("")
            lines[-1] += piece
    return [line.strip(" ") for line in lines]
