"""A table as readers see it. The page, LaTeX and the terminal all show the same cells."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from studydb.phrases import harmless
from thinkcost.analysis.evidence import Row
from thinkcost.analysis.phrasing import DASH, interval, p_value, whole

Cell = Callable[[Row], str]
Columns = Mapping[str, Cell]


@dataclass(frozen=True)
class View:
    caption: str
    headers: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # the first ones, set flush left
    groups: Sequence[tuple[str, int]] = ()  # headings over several columns, with their spans

    def for_terminal(self, *, simulated: bool) -> Table:
        title = self.caption + (" (SIMULATED)" if simulated else "")
        table = Table(
            title=plain(title), title_justify="left", box=box.SIMPLE_HEAD, collapse_padding=True,
            show_edge=False, pad_edge=False,
        )  # fmt: skip
        for number, header in enumerate(self.headers):
            side: Any = "left" if number < self.text_columns else "right"
            table.add_column(plain(header), justify=side, overflow="fold")
        for row in self.rows:
            table.add_row(*map(plain, row))
        return table


def plain(text: str) -> Text:
    return Text(harmless(text, keep="\n"))


def simple(caption: str, rows: Iterable[Row], columns: Columns, text_columns: int = 1) -> View:
    cells = [[cell(row) for cell in columns.values()] for row in rows]
    return View(caption, list(columns), cells, text_columns)


def side_by_side(
    caption: str, rows: Iterable[Row], leading: Columns, each: Columns, text_columns: int = 1
) -> View:
    """One line for the rows that share their `leading` cells, with `each` under both methods."""
    lines: dict[tuple[str, ...], dict[str, Row]] = {}
    for row in rows:
        lines.setdefault(tuple(cell(row) for cell in leading.values()), {})[row["method"]] = row
    cells = []
    for start, found in lines.items():
        pair = [found.get(method) or found.get("both") for method in ("robust", "paper")]
        cells.append(
            [*start, *(cell(row) if row else DASH for row in pair for cell in each.values())]
        )
    groups = [("", len(leading)), ("Robust method", len(each)), ("Paper's method", len(each))]
    return View(caption, [*leading, *each, *each], cells, text_columns, groups)


def column(name: str, write: Callable[[Any], str] = whole) -> Cell:
    return lambda row: write(row[name])


def p(name: str = "p") -> Cell:
    return column(name, p_value)


def estimate(name: str, ends: str = "", digits: int = 2, *, share: bool = False) -> Cell:
    """A value with its interval, which is in `ends`_low and `ends`_high (by default, its own)."""
    low, high = (f"{ends or name}_{end}" for end in ("low", "high"))
    return lambda row: interval(row[name], row[low], row[high], digits, share=share)
