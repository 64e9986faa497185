"""A view as LaTeX that fits its width unshrunk, and that plain pdfLaTeX compiles with booktabs.

Headings and names wrap. Columns that still don't fit go on in a further tabular below, under the
same names, and rows that don't fit a page go on in a further float.
"""

import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby

from anyascii import anyascii

from thinkcost.analysis.labels import shortened, spelled, wrapped
from thinkcost.analysis.report.views.view import View

EM = 8.5  # points, in Computer Modern at \footnotesize; other usual fonts are narrower
COLUMN_GAP = 7
NARROWEST_NAME = 68  # names wrap to this before a table is split
LINES_A_FLOAT = 44
FLOATS_AT_ONCE = 8  # LaTeX stops when too many wait for a page
_NO_BREAK = re.compile(" (?=CI|r$)")  # a header's last line is never one of these alone

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma"
)
_GREEK += " sigma tau upsilon phi chi psi omega"
_SIGNS = {
    **{sign: f"\\{sign}" for sign in "&%#_"},
    # As text, these would need a font that a small TeX has only as bitmaps.
    **{sign: f"$\\{sign}$" for sign in "${}"},
    # A row that began with [ or * would extend the \\ before it.
    **{sign: f"{{{sign}}}" for sign in "[]*`"},
    **{sign: f"${sign}$" for sign in "<>|"},
    **{chr(0x3B1 + n): f"$\\{name}$" for n, name in enumerate(_GREEK.split()) if name != "o"},
    **{"\\": r"$\backslash$", "~": r"$\sim$", "^": r"\^{}", '"': "''", "“": "``", "”": "''"},
    **{"−": "$-$", "–": r"\textendash{}", "→": r"$\to$", "†": r"$\dagger$"},
    **{"£": r"\pounds{}", "·": r"$\cdot$", "’": "'"},
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030c\u0327", "`'^~\"vc", strict=True))
_EMS = {
    0.28: "il.,'`[]|", 0.34: " \N{NO-BREAK SPACE}-fj", 0.4: "rst()I:;!",
    0.45: "cez", 0.5: "ago0123456789/–†", 0.56: "bdhknpquvxyJS",
    0.73: "wBCEFLPTZ", 0.85: "m%", 1.04: "MW→",
}  # fmt: skip
_WIDTHS = {sign: EM * ems for ems, signs in _EMS.items() for sign in signs}


@cache
def _typeset(character: str) -> str | None:
    if character in _SIGNS or character.isascii():
        return _SIGNS.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    letter, accent = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and accent in _ACCENTS:
        base = f"\\{letter}" if letter in "ij" else letter
        return f"\\{_ACCENTS[accent]}{{{base}}}"
    return None


def _spell(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text
    return spelled(text, lambda character: bool(_typeset(character)))


def _spelled_apart(cells: list[str]) -> list[str]:
    """Spell the cells in Latin letters, and keep apart any two that then look the same."""
    spellings = shortened(cells, sys.maxsize, _spell)
    return [spellings[cell] for cell in cells]


@lru_cache(4096)
def escape(text: str) -> str:
    text = re.sub(r'(?<![^ (])"', "“", _spell(text))  # TeX would close a quotation that opens
    signs = "".join(_typeset(character) or "" for character in text)
    return re.sub("-(?=-)", "-{}", signs)  # two hyphens would become a dash


@lru_cache(4096)
def measure(text: str) -> float:
    """Estimate its width in points, erring on the wide side."""
    return sum(_WIDTHS.get(character, 0.8 * EM) for character in text)


@dataclass(frozen=True)
class Column:
    group: str
    header: str
    cells: list[str]
    is_text: bool

    @property
    def least(self) -> float:
        """Its least width, since a header may wrap but no number does."""
        return max(map(measure, [*self.header.split(" "), *self.cells]))


def can_set(text: str) -> bool:
    """Tell whether plain pdfLaTeX has all its characters."""
    return all(character.isspace() or _typeset(character) for character in text)


def label(variant: str, name: str) -> str:
    """Make a label that a variant's report doesn't share with the main one."""
    return re.sub("[^A-Za-z0-9_-]", "", anyascii(f"{variant}-{name}" if variant else name))


def table(view: View, width: float, label: str, stamps: Sequence[str], *, spans: bool) -> str:
    """Typeset a view as floats, which with `spans` take both columns of a page that has two."""
    groups = [name for name, size in view.groups for _ in range(size)] or [""] * len(view.headers)
    columns = [
        Column(
            group,
            _NO_BREAK.sub("\N{NO-BREAK SPACE}", _spell(header)),
            _spelled_apart([row[n] for row in view.rows]),
            n < view.text_columns,
        )
        for n, (group, header) in enumerate(zip(groups, view.headers, strict=True))
    ]
    names, numbers = columns[: view.text_columns], columns[view.text_columns :]
    tabulars = [_Tabular([*names, *part], width) for part in _parts(names, numbers, width) or [[]]]
    caption = escape(". ".join([*stamps, view.caption]))
    stop = "" if caption.endswith("?") else "."
    environment = "table*" if spans else "table"
    lines = [r"% Needs \usepackage{booktabs}."]
    for number, blocks in enumerate(_floats(tabulars, len(view.rows))):
        if number and number % FLOATS_AT_ONCE == 0:
            lines.append(r"\clearpage")
        lines.append(rf"\begin{{{environment}}}[!htbp]")
        if number:
            lines.append(rf"\addtocounter{{table}}{{-1}}\caption{{{caption} (continued).}}")
        else:
            lines.append(rf"\caption{{{caption}{stop}}}\label{{tab:{label}}}")
        lines += [
            rf"\smallskip\centering\footnotesize\setlength{{\tabcolsep}}{{{COLUMN_GAP / 2}pt}}",
            "\n\\par\\medskip\n".join(blocks),
        ]
        if view.note:
            lines.append(rf"\par\smallskip {escape(view.note)}")
        lines.append(rf"\end{{{environment}}}")
    return "\n".join(lines) + "\n"


def _parts(names: list[Column], numbers: list[Column], width: float) -> list[list[Column]]:
    """Deal the number columns into tabulars, keeping each method's together where they fit."""
    wanted = sum(min(column.least, NARROWEST_NAME) + COLUMN_GAP for column in names)
    room = width - min(wanted, 0.55 * width) + COLUMN_GAP

    def fits(part: list[Column]) -> bool:
        return sum(column.least + COLUMN_GAP for column in part) <= room

    parts: list[list[Column]] = []
    for _, members in groupby(numbers, lambda column: column.group):
        together = list(members)
        # Counts alone are not worth a tabular, so the first method goes on beside them.
        if not parts or (parts[-1][-1].group and not fits(parts[-1] + together)):
            parts.append([])
        for column in together:
            if parts[-1] and not fits([*parts[-1], column]):
                parts.append([])
            parts[-1].append(column)
    return parts


class _Tabular:
    def __init__(self, columns: list[Column], width: float) -> None:
        self.columns = columns
        widths = _widths(columns, width)
        self.headers = [wrapped(c.header, w, measure) for c, w in zip(columns, widths, strict=True)]
        cells = (
            [wrapped(cell, w, measure) for cell in c.cells]
            for c, w in zip(columns, widths, strict=True)
        )
        self.rows = list(zip(*cells, strict=True))
        lines = [max(map(len, row)) for row in self.rows]
        self.heights = [count + 0.25 if count > 1 else count for count in lines]
        self.groups = []
        for group, members in groupby(
            zip(columns, widths, strict=True), lambda pair: pair[0].group
        ):
            spanned = [w for _, w in members]
            room = sum(spanned) + COLUMN_GAP * (len(spanned) - 1)
            self.groups.append((wrapped(group, room, measure), len(spanned)))
        self.head_lines = max(map(len, self.headers)) + max(len(g) for g, _ in self.groups) + 2

    def text(self, rows: range) -> str:
        sides = ["l" if column.is_text else "r" for column in self.columns]

        def line(cells: Sequence[list[str]], anchor: str) -> str:
            stacks = (_stack(cell, side, anchor) for cell, side in zip(cells, sides, strict=True))
            return " & ".join(stacks) + r" \\"

        lines = [rf"\begin{{tabular}}{{@{{}}{''.join(sides)}@{{}}}}", r"\toprule"]
        if any(column.group for column in self.columns):
            spans, rules, first = [], [], 1
            for heading, size in self.groups:
                side = "c@{}" if first + size > len(sides) else "@{}c" if first == 1 else "c"
                spans.append(rf"\multicolumn{{{size}}}{{{side}}}{{{_stack(heading, 'c', 'b')}}}")
                if any(heading):
                    rules.append(rf"\cmidrule(l){{{first}-{first + size - 1}}}")
                first += size
            lines += [" & ".join(spans) + r" \\", " ".join(rules)]
        lines += [line(self.headers, "b"), r"\midrule"]
        for n in rows:
            space = r" \addlinespace[2pt]" if self.heights[n] > 1 else ""
            lines.append(line(self.rows[n], "t") + space)
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _widths(columns: list[Column], width: float) -> list[float]:
    """Share out the width: first to numbers, then to names, and what is left to headers."""
    widths = [max(c.least, measure("Method")) if c.group else c.least for c in columns]
    room = width - COLUMN_GAP * (len(columns) - 1)
    spare = room - sum(w for w, column in zip(widths, columns, strict=True) if not column.is_text)
    names = sorted(
        (n for n, column in enumerate(columns) if column.is_text), key=widths.__getitem__
    )
    for done, n in enumerate(names):
        widths[n] = min(widths[n], spare / (len(names) - done))
        spare -= widths[n]
    for n in sorted(range(len(columns)), key=lambda n: measure(columns[n].header) - widths[n]):
        if 0 < (more := measure(columns[n].header) - widths[n]) <= spare:
            widths[n], spare = measure(columns[n].header), spare - more
    return widths


def _floats(tabulars: list[_Tabular], count: int) -> Iterator[list[str]]:
    """Yield the tabulars of each float, cut wherever a page is full."""
    blocks: list[str] = []
    used: float = 0
    for tabular in tabulars:
        if blocks and used + tabular.head_lines + sum(tabular.heights) > LINES_A_FLOAT:
            yield blocks
            blocks, used = [], 0
        start, used = 0, used + tabular.head_lines
        for n, height in enumerate(tabular.heights):
            if used + height > LINES_A_FLOAT and n > start:
                yield [*blocks, tabular.text(range(start, n))]
                blocks, start, used = [], n, tabular.head_lines
            used += height
        blocks.append(tabular.text(range(start, count)))
    yield blocks


def _stack(lines: list[str], side: str, anchor: str) -> str:
    cells = [escape(line) for line in lines]
    if len(cells) == 1:
        return cells[0]
    return (
        rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}" + r"\\".join(cells) + r"\end{tabular}"
    )
