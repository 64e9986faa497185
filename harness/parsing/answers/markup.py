"""Takes Markdown, LaTeX and HTML off a reply."""

import re

# These hold what a reply itself sets apart as its answer, as in \boxed{42}.
BOX_START, BOX_END = "⟦", "⟧"
_BOXED = f" Answer: {BOX_START}\\1{BOX_END}"

# In order. Marks go only in pairs, so that "C#", "$5" and "3*4" stay whole.
_REWRITES = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"\{,\}", ","),
        (r"\\[dt]?frac\{([^{}]{1,50})\}\{([^{}]{1,50})\}", r"\1/\2"),
        (r"\\(?:text|math)[a-z]{0,6}\{([^{}]{0,300})\}", r"\1"),
        (r"\\boxed ?\{((?:[^{}]|\{[^{}]{0,50}\}){1,300})\}", _BOXED),
        (r"(?i)<answer>\s{0,9}([^<\n]{1,300})\s{0,9}</answer>", _BOXED),
        (r"\\[()\[\],!]|\$\$|\*{2,}|__|`|</?[a-z]{2,9}>|</[biu]>|<[biu]>(?=.{1,300}</)", ""),
        (r"\\(?=[ $%])", ""),
        (r"(?<!\w)([$*_])(?!\s)([^$*_\n]{1,300})\1(?!\w)", r"\2"),
        (r"(?<!\w)\$ ([^$\n]{1,300}) \$", r"\1"),
        (r"^ {0,3}(?:#{1,6} |>|[-*_]{3,}$)", ""),
        ("[“”]", '"'),
        ("[‘’]", "'"),
    )
]


def plain(text: str) -> str:
    """With single spaces and no blank lines."""
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines())))
