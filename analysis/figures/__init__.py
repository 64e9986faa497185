"""The report's figures. A figure whose table is empty is left out, with that table's reason."""

import re
from pathlib import Path

from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.figures import curves, intervals, scatters, style

FIGURES = {
    "alignment": intervals.forest,
    "residuals": scatters.residual_scatters,
    "model_size": scatters.model_size,
    "errors": intervals.errors,
    "consensus": scatters.consensus,
    "within_items": intervals.within_items,
    "conditions": intervals.conditions,
    "convergence": curves.convergence,
    "effort": curves.effort,
    "sensitivity": intervals.sensitivity,
}


def write(results: Evidence, folder: Path) -> dict[str, str]:
    """Save each figure as SVG and PDF, and return its markup for the page."""
    folder.mkdir()
    drawn = {}
    with style.styled():
        for name, draw in FIGURES.items():
            if figure := draw(results):
                drawn[name] = _inline(
                    style.save(figure, folder / name, simulated=results.simulated)
                )
    return drawn


def _inline(svg: str) -> str:
    """Drop the file's header and its group ids, which repeat from figure to figure."""
    svg = re.sub(r"<metadata>.*?</metadata>", "", svg[svg.index("<svg") :], count=1, flags=re.S)
    link = rf'<a xlink:href="{re.escape(scatters.ITEM_LINK)}(\d+)"[^>]*>'
    # Points are for the mouse; the item table serves the keyboard.
    svg = re.sub(link, r'<g data-item="\1">', svg).replace("</a>", "</g>")
    return re.sub(r"\n\s*", "\n", re.sub(r'<g id="[^"]*"', "<g", svg))
