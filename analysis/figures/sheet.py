"""Lays a figure out from the top down, in points.

Matplotlib's layout engines draw a figure several times to find its margins. Measuring the labels
first gives them at once.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PolyCollection
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D, ScaledTranslation
from numpy.typing import ArrayLike

from thinkcost.analysis.evidence import footnote
from thinkcost.analysis.figures.style import (
    FAINT,
    HEADING,
    INK,
    LINE,
    MUTED,
    WASH,
    WIDTHS,
    Mark,
    PaperFigure,
    Width,
    measure,
    spell,
)
from thinkcost.analysis.labels import wrapped
from thinkcost.analysis.stats import Floats

EDGE, GAP = 2, 7
TICK_ROW = 13  # the height of an axis's ticks with their labels
INDENT = 7


@dataclass(frozen=True)
class Scale:
    label: str
    limits: tuple[float, float]
    ticks: Mapping[float, str]

    @classmethod
    def over(
        cls,
        label: str,
        *values: ArrayLike,
        most: int = 6,
        share: bool = False,
        integer: bool = False,
    ) -> Self:
        """Make a scale with room for every known value, and up to `most` round steps."""
        flat = np.concatenate([np.ravel(np.asarray(v, dtype=float)) for v in values])
        known = flat[np.isfinite(flat)]
        low, high = (known.min(), known.max()) if len(known) else (0, 1)
        margin = 0.05 * (high - low) or 0.1
        low, high = low - margin, high + margin
        steps = MaxNLocator(most, steps=[1, 2, 2.5, 5, 10], integer=integer).tick_values(low, high)
        ticks = [t for t in np.round(steps, 9) if low <= t <= high and not (share and t > 1)]
        names = (f"{100 * t:zg}%" if share else f"{t:z,g}" for t in ticks)
        return cls(
            label,
            (low, high),
            {t: name.replace("-", "−") for t, name in zip(ticks, names, strict=True)},
        )


class PlotRow(NamedTuple):
    """A row of a dot plot."""

    label: str
    cells: Sequence[str] = ()  # set to the right of the plot
    heading: bool = False  # of the rows below, with no marks of its own


class Panel(NamedTuple):
    title: str
    x: Scale
    y: Scale
    note: str = ""


class Sheet:
    def __init__(self, width: Width, stamps: Sequence[str] = ()) -> None:
        self.figure = PaperFigure()
        self.width, self.narrow = WIDTHS[width], width == "column"
        self.height: float = EDGE
        self.texts: list[Text] = []
        self._boxes: dict[Axes, tuple[float, float, float, float]] = {}
        corner = ScaledTranslation(0, 1, self.figure.transFigure)  # type: ignore[arg-type]
        self._points = Affine2D().scale(1 / 72, -1 / 72) + self.figure.dpi_scale_trans + corner
        if stamps:
            self._paragraph(" · ".join(stamps), self.width - EDGE, ha="right", color="#8a4b00")

    def finish(self) -> Self:
        if note := footnote(text.get_text() for text in self.texts):
            self.note(note)
        self.height += EDGE
        self.figure.set_size_inches(self.width / 72, self.height / 72)
        for ax, (left, top, width, height) in self._boxes.items():
            box = np.array([left, self.height - top - height, width, height])
            ax.set_position(tuple(box / ([self.width, self.height] * 2)))
        return self

    def note(self, text: str, color: str = MUTED) -> None:
        self._paragraph(text, EDGE, color=color)

    def legend(self, entries: Iterable[tuple[Mark, str]]) -> None:
        x: float = EDGE
        for mark, name in entries:
            sample = 13 if mark.line else 6
            lines = _wrap(name, self.width - sample - 3 - 2 * EDGE)
            width = sample + 3 + max(map(measure, lines))
            if x > EDGE and x + width > self.width - EDGE:
                x, self.height = EDGE, self.height + LINE + 1
            y = self.height + LINE / 2
            ends = [x, x + sample / 2, x + sample]
            self.figure.add_artist(
                mark.artist(ends, [y] * 3, markevery=[1], transform=self._points)
            )
            self._write(lines, x + sample + 3, self.height)
            x, self.height = x + width + GAP + 2, self.height + LINE * (len(lines) - 1)
        self.height += LINE + 5

    def rows(
        self, lines: Sequence[PlotRow], x: Scale, headers: Sequence[str] = (), least: float = 11.5
    ) -> tuple[Axes, Floats]:
        """Lay out a dot plot. Give its axes, and in points the y of each line but the headings."""
        indent = INDENT if any(line.heading for line in lines) else 0
        most = self.width * (0.42 if self.narrow else 0.38) - indent
        names = [_wrap(line.label, self.width - GAP if line.heading else most) for line in lines]
        plain = [name for name, line in zip(names, lines, strict=True) if not line.heading]
        left = EDGE + indent + max(map(measure, chain(*plain))) + GAP
        columns = zip(headers, *(line.cells for line in lines if line.cells), strict=True)
        widths = [GAP + max(map(measure, column)) for column in columns]
        right = self.width - EDGE - (sum(widths) or GAP)
        edges = [right + width for width in accumulate(widths)]
        for header, edge in zip(headers, edges, strict=True):
            self._write([header], edge, self.height, ha="right", color=MUTED)
        if headers:
            self.height += LINE + 1

        top, places, bands = self.height, [], []
        for number, (line, name) in enumerate(zip(lines, names, strict=True)):
            height = max(LINE * len(name) + 1.5, 11.5 if line.heading else least)
            middle = self.height + height / 2
            start = EDGE if line.heading else EDGE + indent
            self._write(name, start, middle - LINE * len(name) / 2)
            for cell, edge in zip(line.cells, edges, strict=False):
                self._write([cell], edge, middle - LINE / 2, ha="right")
            if not line.heading:
                places.append(middle - top)
            if line.heading if indent else number % 2 == 0:
                y, below = self.height, self.height + height
                bands.append([(0, y), (self.width, y), (self.width, below), (0, below)])
            self.height += height
        # A heading's band hides the grid, so that nothing runs through its text.
        color, layer = (HEADING, 1) if indent else (WASH, -1)
        shade = PolyCollection(
            bands, facecolors=color, linewidths=0, zorder=layer, transform=self._points
        )
        self.figure.add_artist(shade)

        ax = self._axes(left, top, right - left, self.height - top)
        ax.set(xlim=x.limits, ylim=(self.height - top, 0))
        ax.spines["left"].set_visible(False)
        ax.yaxis.set_visible(False)
        self._ticks(ax.xaxis, x.ticks, right - left)
        for at, colour in ([t for t in x.ticks if t], FAINT), ([0], MUTED):
            segments(ax, at, 0, at, self.height - top, colour, 0.5, zorder=0.5)
        self.height += TICK_ROW
        self._centred(x.label, (left + right) / 2)
        return ax, np.array(places)

    def panels(self, panels: Sequence[Panel], columns: int, height: float) -> list[Axes]:
        """Lay out a grid of plots. Panels with one scale share its labels."""
        columns = min(columns, len(panels))
        one_y = all(panel.y == panels[0].y for panel in panels)
        grid = [panels[n : n + columns] for n in range(0, len(panels), columns)]
        y_names = [_wrap(p.y.label, height * (len(grid) if one_y else 1) + 24) for p in panels]
        tick_width = max(measure(text) for p in panels for text in ("", *p.y.ticks.values()))
        margin = LINE * max(map(len, y_names)) + tick_width + GAP
        shared_margin, own_margin = (margin, 0.0) if one_y else (0.0, margin)
        step = (self.width - EDGE - shared_margin + 2) / columns
        width = step - GAP - own_margin

        axes, first = [], None
        for number, row in enumerate(grid):
            titles = [_wrap(panel.title, width + 4) if panel.title else [] for panel in row]
            notes = [_wrap(panel.note, width + 4) if panel.note else [] for panel in row]
            above = max(len(title + note) for title, note in zip(titles, notes, strict=True))
            top = self.height + LINE * above + 3
            first = first or top
            for place, (panel, title, note) in enumerate(zip(row, titles, notes, strict=True)):
                left = EDGE + margin + place * step
                self._write(title, left, top - 2 - LINE * len(title + note))
                self._write(note, left, top - 2 - LINE * len(note), color=MUTED)
                ax = self._axes(left, top, width, height)
                ax.set(xlim=panel.x.limits, ylim=panel.y.limits)
                ticks = list(panel.y.ticks)
                segments(
                    ax, panel.x.limits[0], ticks, panel.x.limits[1], ticks, FAINT, 0.5, zorder=0.5
                )
                index = number * columns + place
                below = panels[index + columns : index + columns + 1]
                shared_x = bool(below) and below[0].x == panel.x
                self._ticks(ax.xaxis, {} if shared_x else panel.x.ticks, width)
                self._ticks(ax.yaxis, {} if one_y and place else panel.y.ticks)
                if not one_y:
                    self._upright(y_names[index], left - margin, top + height / 2)
                axes.append(ax)
            ticked = any(ax.xaxis.get_visible() for ax in axes[-len(row) :])
            self.height = top + height + (TICK_ROW if ticked else 7)
        if one_y:
            self._upright(y_names[0], EDGE, ((first or top) + top + height) / 2)
        self._centred(panels[0].x.label, (self.width + margin) / 2)
        return axes

    def _axes(self, *box: float) -> Axes:
        ax = self.figure.add_axes((0, 0, 1, 1), facecolor="none")
        self._boxes[ax] = box[0], box[1], box[2], box[3]
        for axis in ax.xaxis, ax.yaxis:  # or each drawing would search for the labels' places
            axis.set_label_coords(*((0.5, -0.15) if axis is ax.xaxis else (-0.15, 0.5)))
        return ax

    def _ticks(self, axis: Axis, ticks: Mapping[float, str], room: float = np.inf) -> None:
        """Set the ticks, without any label that would touch the next or pass the width `room`."""
        if not ticks:
            axis.set_visible(False)
            return
        low, high = axis.get_view_interval()
        names, taken = [], room + GAP
        for at in sorted(ticks, reverse=True):
            middle, half = (at - low) / (high - low) * room, measure(ticks[at]) / 2 + 1.5
            fits = np.isinf(room) or middle + half <= taken
            names.append(ticks[at] if fits else "")
            taken = middle - half if fits else taken
        self.texts += [t.label1 for t in axis.set_ticks(sorted(ticks), names[::-1])]

    def _write(self, lines: Sequence[str], x: float, top: float, **style: Any) -> None:
        """Write line by line, so that a browser with another font still aligns each."""
        for number, line in enumerate(lines):
            self._text(x, top + LINE * number + 6.9, line, **{"color": INK} | style)

    def _upright(self, lines: Sequence[str], left: float, middle: float) -> None:
        style = {"ha": "center", "rotation": 90, "rotation_mode": "anchor", "color": MUTED}
        for number, line in enumerate(lines):
            self._text(left + LINE * number + 6, middle, line, **style)

    def _text(self, x: float, y: float, text: str, **style: Any) -> None:
        self.texts.append(self.figure.text(x, y, text, transform=self._points, **style))

    def _centred(self, text: str, middle: float) -> None:
        half = max(map(measure, _wrap(text, self.width - 2 * EDGE))) / 2 + EDGE
        self._paragraph(text, min(max(middle, half), self.width - half), ha="center", color=MUTED)

    def _paragraph(self, text: str, x: float, **style: Any) -> None:
        lines = _wrap(text, self.width - 2 * EDGE)
        self._write(lines, x, self.height, **style)
        self.height += LINE * len(lines) + 2


def _wrap(text: str, width: float) -> list[str]:
    return wrapped(spell(text), width, measure)


def draw(ax: Axes, mark: Mark, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
    ax.add_artist(mark.artist(np.asarray(x, float), np.asarray(y, float), **style))


def segments(
    ax: Axes, x0: ArrayLike, y0: ArrayLike, x1: ArrayLike, y1: ArrayLike, color: str,
    linewidth: float = 0.9, zorder: float = 1.5,
) -> None:  # fmt: skip
    """Draw separate strokes as one line with gaps, which is the quickest to draw."""
    xs, ys = np.reshape(np.broadcast_arrays(x0, x1, np.nan, y0, y1, np.nan), (2, 3, -1))
    style = {"linewidth": linewidth, "zorder": zorder, "solid_capstyle": "butt"}
    draw(ax, Mark(color, line="-"), xs.T.ravel(), ys.T.ravel(), **style)
