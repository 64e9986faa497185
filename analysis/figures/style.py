"""One look for all figures. Series differ in shape as well as colour, so grey print reads too."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from thinkcost.analysis.evidence import Row

# Okabe and Ito's colours, which people with any common colour blindness tell apart.
BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#009e73"
INK, MUTED, FAINT = "#1c2530", "#5b6672", "#e4e8ec"
WIDTH = 9.6

Mark = dict[str, Any]
FILLED: Mark = {"color": BLUE, "marker": "o", "markersize": 6}
HOLLOW: Mark = {"color": ORANGE, "marker": "s", "markersize": 5, "markerfacecolor": "white"}
THIRD: Mark = {"color": GREEN, "marker": "D", "markersize": 4.5}
METHOD_MARKS = {"robust": FILLED, "paper": HOLLOW}

_SETTINGS: dict[Any, Any] = {
    "font.size": 9.5,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": INK,
    "text.parse_math": False,  # a $ in a model's name is a $
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": "#aab3bc",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "figure.constrained_layout.hspace": 0.09,
    "figure.constrained_layout.wspace": 0.04,
    "grid.color": FAINT,
    "xtick.color": "#aab3bc",
    "ytick.color": "#aab3bc",
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.handletextpad": 0.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "thinkcost",
    "pdf.fonttype": 42,  # journals refuse Type 3
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save inside this. A user's own matplotlibrc changes nothing."""
    with (
        matplotlib.rc_context({**matplotlib.rcParamsDefault, **_SETTINGS}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def panels(
    count: int, columns: int, height: float, extra: float = 0.0, **options: Any
) -> tuple[Figure, list[Axes]]:
    """`count` panels, each row `height` inches high, with `extra` inches for labels."""
    rows = -(-count // columns)
    figure = Figure((WIDTH, rows * height + extra), layout="constrained")
    grid = figure.add_gridspec(rows, columns, **options)
    return figure, [figure.add_subplot(grid[divmod(n, columns)]) for n in range(count)]


def short(text: str, most: int = 36) -> str:
    text = "".join(filter(str.isprintable, text))
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def name_rows(ax: Axes, labels: Sequence[str], *, shown: bool = True) -> None:
    """Make a dot plot's frame: a row for each label, the first on top."""
    if shown:
        ax.set_yticks(range(len(labels)), [short(text) for text in labels], size=9.5, color=INK)
    else:
        ax.set_yticks([])
    ax.set_ylim(len(labels) - 0.45, -0.55)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(axis="x")
    for row in range(0, len(labels), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="#f5f7f9", linewidth=0, zorder=0)


def dots(
    ax: Axes,
    rows: Sequence[Row | None],
    columns: Sequence[str],
    mark: Mark,
    label: str,
    shift: float = 0.0,
) -> None:
    """Estimates and their intervals, a row each. `columns` names the value, low and high."""
    values = [[row[name] if row else np.nan for name in columns] for row in rows]
    value, low, high = np.array(values, dtype=float).T
    y = np.arange(len(rows)) + shift
    ax.hlines(y, low, high, color=mark["color"], linewidth=1.4)
    ax.plot(value, y, linestyle="", label=label, **mark)


def zero_line(ax: Axes) -> None:
    ax.axvline(0, color=MUTED, linewidth=0.9)


def few_ticks(axis: Any, most: int = 4, *, share: bool = False, integer: bool = False) -> None:
    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10], integer=integer))
    if share:
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.0%}"))


def legend_above(figure: Figure, ax: Axes) -> None:
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper left", ncols=4)


def save(figure: Figure, stem: Path, *, simulated: bool) -> str:
    """Write the SVG and the PDF, and return the SVG's text."""
    if simulated:
        figure.suptitle(
            "SIMULATED DATA", x=0.995, ha="right", size=8, weight="bold", color="#8a4b00"
        )
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    figure.set_layout_engine(None)  # laying out is the slow part, and once is enough
    figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})
    stem.with_suffix(".svg").write_text(svg.getvalue(), encoding="utf-8")
    return svg.getvalue()
