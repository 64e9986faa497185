"""One style for all figures. Series differ in shape as well as colour, so grey print reads too."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.lines import Line2D

from thinkcost.analysis import labels

Width = Literal["full", "column"]
# In points: the line of a default LaTeX article, and the narrowest usual column of two. A paper
# only ever enlarges these, so that text stays over 7 points.
WIDTHS: dict[Width, float] = {"full": 342, "column": 216}
TALLEST = 490
SIZE, LINE = 7.2, 8.8
FONT = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")

# Okabe and Ito's colours, which people with any common colour blindness tell apart.
BLUE, ORANGE, GREEN, PINK, GOLD, SKY = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
)
INK, MUTED, RULE, FAINT, WASH = "#1c2530", "#56616d", "#aab3bc", "#e1e6ea", "#f4f6f8"
HEADING = "#e9edf1"


class Mark(NamedTuple):
    color: str
    marker: str = ""
    size: float = 4.4
    hollow: bool = False
    line: str = ""  # the style of a line through its points

    def artist(self, x: Any, y: Any, **more: Any) -> Line2D:
        style: dict[str, Any] = {
            "color": self.color,
            "marker": self.marker,
            "markersize": self.size,
            "markerfacecolor": "white" if self.hollow else self.color,
            "linestyle": self.line,
        }
        return Line2D(x, y, **style | more)


FILLED = Mark(BLUE, "o")
HOLLOW = Mark(ORANGE, "s", 3.4, hollow=True)
THIRD = Mark(GREEN, "D", 3.2)
UNCLEAR = Mark(MUTED, "o", hollow=True)
SERIES = (
    FILLED,
    HOLLOW,
    THIRD,
    Mark(PINK, "^"),
    Mark(INK, "x", 3.6),
    Mark(GOLD, "v"),
    Mark(SKY, "P"),
    UNCLEAR,
)

_FILES: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "thinkcost",
    "pdf.fonttype": 42,  # journals refuse Type 3
}
_DRAWING: dict[Any, Any] = {
    "font.size": SIZE,
    "text.color": INK,
    "text.parse_math": False,  # a $ in a model's name is a $
    "axes.edgecolor": RULE,
    "axes.linewidth": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,
    "axes.axisbelow": True,
    "lines.linewidth": 0.9,
    "lines.markeredgewidth": 0.8,
    **{
        f"{axis}tick.{name}": value
        for axis in "xy"
        for name, value in {
            "color": RULE,
            "labelcolor": MUTED,
            "major.size": 2,
            "major.width": 0.5,
            "major.pad": 2,
        }.items()
    },
}


def file_stem(name: str, width: Width) -> str:
    return name if width == "full" else f"{name}-{width}"


@contextmanager
def styled() -> Iterator[None]:
    """Apply our style, so that a user's own matplotlibrc changes nothing."""
    with matplotlib.rc_context({**matplotlib.rcParamsDefault, **_DRAWING}):
        yield


class PaperFigure(Figure):
    """Saves with fonts that journals take, and shows itself in a notebook without pyplot."""

    def savefig(self, *args: Any, **options: Any) -> None:
        with matplotlib.rc_context(_FILES):
            super().savefig(*args, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=260)
        return image.getvalue(), {"width": round(130 * self.get_figwidth())}


@cache
def _font() -> FT2Font:
    font = FT2Font(str(FONT))
    font.set_size(SIZE, 72)
    return font


@cache
def _advance(character: str) -> float:
    return _font().load_char(ord(character)).linearHoriAdvance / 65536


def measure(text: str) -> float:
    """Give its width in points."""
    return sum(map(_advance, text))


def spell(text: str) -> str:
    """Write `text` in the characters that the font has."""
    return labels.spelled(text, lambda character: bool(_font().get_char_index(ord(character))))
