"""A table as readers see it. The page, LaTeX and the terminal all show the same cells."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from studydb.phrases import harmless
from thinkcost.analysis.evidence import Evidence, Row, footnote
from thinkcost.analysis.methods import METHOD_NAMES
from thinkcost.analysis.phrasing import DASH, capital, decimal, interval, p_value, whole
from thinkcost.analysis.verdicts import Verdict

Cell = Callable[[Row], str]
Columns = Mapping[str, Cell]


@dataclass(frozen=True)
class View:
    caption: str
    headers: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # the first ones, which say what a row is about
    groups: Sequence[tuple[str, int]] = ()  # headings over several columns, with their spans

    @property
    def note(self) -> str:
        return footnote(name for row in self.rows for name in row[: self.text_columns])

    def for_terminal(self, *, simulated: bool) -> Table:
        table = Table(
            title=plain(self.caption + (" (SIMULATED)" if simulated else "")), title_justify="left",
            caption=self.note or None, caption_justify="left",
            box=box.SIMPLE_HEAD, collapse_padding=True, show_edge=False, pad_edge=False,
        )  # fmt: skip
        for number, header in enumerate(self.headers):
            is_text = number < self.text_columns
            table.add_column(plain(header), justify="left" if is_text else "right", overflow="fold")
        for row in self.rows:
            table.add_row(*map(plain, row))
        return table


def plain(text: str) -> Text:
    return Text(harmless(text.replace("\N{NO-BREAK SPACE}", " "), keep="\n"))


def simple(caption: str, rows: Iterable[Row], columns: Columns, text_columns: int = 1) -> View:
    """Make a table with a line for each row, without any column of numbers that is empty."""
    cells = [[cell(row) for cell in columns.values()] for row in rows]
    kept = [n for n in range(len(columns)) if n < text_columns or any(r[n] != DASH for r in cells)]
    headers = list(columns)
    return View(
        caption, [headers[n] for n in kept], [[r[n] for n in kept] for r in cells], text_columns
    )


def side_by_side(
    caption: str,
    rows: Iterable[Row],
    leading: Columns,
    robust: Columns,
    text_columns: int = 1,
    paper: Columns | None = None,
) -> View:
    """Make a table in which each line has the results of both methods.

    The `leading` columns come first, and then the `robust` ones under each method's name. Where
    only a column of the paper's method is wanted, give it as `paper`, with a header that says so:
    the method's name would not fit above it.
    """
    names = list(leading.values())[:text_columns]
    parts = {"robust": robust, "paper": paper or robust}
    lines: dict[tuple[str, ...], dict[str, Row]] = {}
    for row in rows:
        lines.setdefault(tuple(cell(row) for cell in names), {})[row.method] = row
    cells = [
        [cell(found.get("robust") or found["paper"]) for cell in leading.values()]
        + [
            cell(found[method]) if method in found else DASH
            for method, columns in parts.items()
            for cell in columns.values()
        ]
        for found in lines.values()
    ]
    groups = [
        ("", len(leading)),
        (capital(METHOD_NAMES["robust"]), len(robust)),
        ("" if paper else capital(METHOD_NAMES["paper"]), len(parts["paper"])),
    ]
    if paper:
        caption += f". Arthur's r is found from the same data by the {METHOD_NAMES['paper']}"
    return View(caption, [*leading, *chain(*parts.values())], cells, text_columns, groups)


def column(name: str, write: Callable[[Any], str] = whole) -> Cell:
    return lambda row: write(getattr(row, name))


def number(name: str, digits: int = 2) -> Cell:
    return column(name, partial(decimal, digits=digits))


def p(name: str = "p", verdict: str = "verdict") -> Cell:
    """Write a p-value, unless its verdict is withheld."""

    def cell(row: Row) -> str:
        withheld = vars(row).get(verdict) == Verdict.WITHHELD or vars(row).get("withheld")
        return DASH if withheld else p_value(getattr(row, name))

    return cell


def estimate(name: str, digits: int = 2, *, share: bool = False) -> Cell:
    """Write a value with its interval."""
    return lambda row: interval(*row.estimate(name), digits, share=share)


def model_name(evidence: Evidence, model: str = "model", condition: str = "condition") -> Cell:
    """Name the model and condition that are in these two columns."""
    return lambda row: evidence.label(getattr(row, model), getattr(row, condition))


share = partial(estimate, digits=0, share=True)
R = estimate("r")
ITEMS = column("n_items")
HOLM = p("p_holm")
