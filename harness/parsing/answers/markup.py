"""Takes Markdown, LaTeX and HTML off a reply."""

import re

from studydb.design.notation import from_latex

# These hold what a reply itself sets apart as its answer, as in \boxed{42}.
BOX_START, BOX_END = "⟦", "⟧"
_BRACED = r"(?:\\.|[^{}\\])"
for _ in range(6):  # braces within braces
    _BRACED = rf"(?:\\.|[^{{}}\\]|\{{{_BRACED}{{0,200}}+\}})"
_BOX = re.compile(
    rf"\\(?:boxed|fbox) ?\{{({_BRACED}{{1,300}}+)\}}"
    r"|(?i:<answer>)\s{0,9}([^<\n]{1,300})\s{0,9}(?i:</answer>)"
    r"|<\|begin_of_box\|>([^\n]{1,300}?)<\|end_of_box\|>"
)

# In order. Marks go only in pairs, so that "C#", "$5", "3*4" and "2**3" stay whole.
_REWRITES = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"^```[a-z]+$|</s>", ""),
        (r"\$\$|(?<!\d)\*{2,}|\*{2,}(?!\d)|__|`|<\|\w{1,30}\|>", ""),
        (r"</?[a-z]{2,9}>|</[biu]>|<[biu]>(?=.{1,300}</)", ""),
        (r"(?<!\w)\$ ?((?!\s)[^$\n]{1,300}?) ?\$(?!\w)", r"\1"),
        (r"(?<![\w)])([*_])(?!\s)([^$*_\n]{1,300})\1(?![\w(])", r"\2"),
        (r"^ {0,3}(?:#{1,6} |>|[-*_]{3,}$)", ""),
        ("[“”]", '"'),
        ("[‘’]", "'"),
        (r"[\u2010\u2011]|(?<=\w)–(?=[a-z])", "-"),  # GPT-OSS writes hyphens that don't break
    )
]


def plain(text: str) -> str:
    """Give a text with no markup, single spaces and no blank lines. A box becomes "Answer: …"."""
    text = from_latex(_BOX.sub(lambda box: _stated(box[box.lastindex or 0]), text))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines())))


def number_boxes(text: str) -> tuple[str, list[str]]:
    """Take out what each box holds, and leave its number there. That keeps it as it was written."""
    boxes: list[str] = []

    def take(box: re.Match[str]) -> str:
        boxes.append(box[box.lastindex or 0])
        return _stated(str(len(boxes) - 1))

    return _BOX.sub(take, text.replace(BOX_START, "[")), boxes


def _stated(answer: str) -> str:
    return f" Answer: {BOX_START}{answer}{BOX_END}"
