"""Figures as files, and as markup for the page. All of it is for use inside `styled`."""

import io
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fontTools import subset

from thinkcost.analysis import figures
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.figures.sheet import Sheet
from thinkcost.analysis.figures.style import FONT, WIDTHS, file_stem, styled


@styled()
def write(evidence: Evidence, folder: Path) -> dict[str, list[str]]:
    """Save NAME.svg, NAME.pdf and NAME-column.pdf, and return the markup of each figure's parts.

    The further parts of a tall figure are NAME-2, NAME-3 and so on.
    """
    folder.mkdir()
    sheets: dict[Path, Sheet] = {}
    markup: dict[str, list[str]] = {}
    for name in figures.available(evidence):
        for width in WIDTHS:
            stem = file_stem(name, width)
            for number, sheet in enumerate(figures.in_parts(evidence, name, width), 1):
                path = folder / (stem if number == 1 else f"{stem}-{number}")
                sheets[path] = sheet
                if width == "full":
                    markup.setdefault(name, []).append(_inline(_write_svg(sheet, path)))
                elif name == figures.first(evidence):  # for a phone's first screen
                    markup.setdefault(stem, []).append(_inline(as_svg(sheet)))
    _write_pdfs(sheets)
    return markup


def save(sheet: Sheet, stem: Path) -> str:
    """Save one figure as SVG and as PDF, and return the SVG."""
    svg = _write_svg(sheet, stem)
    _write_pdfs({stem: sheet})
    return svg


def _write_svg(sheet: Sheet, stem: Path) -> str:
    svg = as_svg(sheet)
    stem.with_suffix(".svg").write_text(svg, encoding="utf-8")
    return svg


def _write_pdfs(sheets: Mapping[Path, Sheet]) -> None:
    texts = [text for sheet in sheets.values() for text in sheet.texts]
    with _font_of(text.get_text() for text in texts) as font:
        for text in texts:
            text.get_fontproperties().set_file(font)
        for stem, sheet in sheets.items():
            sheet.figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None})


@contextmanager
def _font_of(texts: Iterable[str]) -> Iterator[Path]:
    """Cut the font down to these texts once, since each PDF would spend most of its time on it."""
    options = subset.Options(layout_features=[], hinting=False, notdef_outline=True)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH", "kern"]
    options.layout_closure = False
    cutter = subset.Subsetter(options)
    cutter.populate(text="lp" + "".join(texts))  # Matplotlib measures a line's height by "lp"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        with subset.load_font(FONT, options) as font:
            cutter.subset(font)
            font.save(Path(folder, FONT.name))
        yield Path(folder, FONT.name)


def as_svg(sheet: Sheet) -> str:
    svg = io.StringIO()
    sheet.figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()


def _inline(svg: str) -> str:
    """Drop the file's header, and what would repeat from figure to figure or point to point."""
    svg = re.sub(r"<metadata>.*?</metadata>", "", svg[svg.index("<svg") :], count=1, flags=re.S)
    svg = re.sub(r"<style.*?</style>", "", svg, count=1, flags=re.S)
    svg = re.sub(r'<g id="[^"]*"', "<g", svg.replace('<g id="items_', '<g data-items="'))
    svg = re.sub(r'( [xy]="-?\d+\.\d\d)\d+', r"\1", re.sub(r"; font-family: [^;\"]*", "", svg))
    return re.sub(r"\n\s*", "\n", svg)
