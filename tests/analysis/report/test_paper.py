"""Every table and figure, in a default LaTeX article of one column and of two."""

import re
import subprocess
from xml.etree import ElementTree

import pytest

from tests.analysis.report.support import EXPERIMENTS, simulated
from tests.support.needs import program
from thinkcost.analysis import align, figures

ODD = ["R1-β", "R1-α", "模型-甲", "模型-家", "модель", "Çédille-ą", r"=$\bad_[red]%<i>&#~^{x}--y"]
LONG = [
    f"some-organisation/DeepSeek-R1-Distill-Qwen-{n}B-Instruct-2507-GPTQ-Int4" for n in range(18)
]
NAMES = dict(zip((f"sim-{c}" for c in "abcdefghijklmnopqrstuvwxy"), LONG + ODD, strict=True))


@pytest.fixture(scope="module")
def results():
    trials, samples, items = simulated([0.6, 0.4, 0.2, 0, 0.3] * 5, 60, [5], 6, **EXPERIMENTS)
    items["source"] = items["source"].replace({"other": "old"})
    return align(trials, samples.assign(model=samples["model"].map(NAMES)), items, by="source")


@pytest.fixture(scope="module")
def report(results, tmp_path_factory):
    return results.write(tmp_path_factory.mktemp("paper")).parent


def typeset(folder, name, options, files):
    """The log, and the text and size in points of every piece of text."""
    figure = (
        "\\begin{{figure}}\\includegraphics[width=\\linewidth]{{{}}}\\caption{{A}}\\end{{figure}}"
    )
    body = [
        (figure if path.suffix == ".pdf" else "\\input{{{}}}").format(path.relative_to(folder))
        for path in files
    ]
    (folder / f"{name}.tex").write_text(
        f"\\documentclass[{options}]{{article}}\\usepackage{{booktabs,graphicx}}\\begin{{document}}\n"
        + "\\clearpage\n".join(body)
        + "\\end{document}"
    )
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", name]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout[-2000:]
    # Sizes come in whole pixels, so the pages are enlarged.
    command = [
        program("pdftohtml"),
        "-xml",
        "-i",
        "-noroundcoord",
        "-zoom",
        "3",
        "-stdout",
        f"{name}.pdf",
    ]
    xml = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
    pages = ElementTree.fromstring(re.sub(rb"[\x00-\x08\x0b-\x1f]", b"", xml))
    sizes = {font.get("id"): float(font.get("size")) / 3 for font in pages.iter("fontspec")}
    return run.stdout, [("".join(t.itertext()), sizes[t.get("font")]) for t in pages.iter("text")]


@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_a_paper_compiles_with_nothing_too_wide_too_tall_or_under_7_points(report, columns):
    every = sorted([*report.glob("figures/*.pdf"), *report.glob("tables/*.tex")])
    files = [path for path in every if ("-column" in path.stem) == (columns == "twocolumn")]
    assert {path.stem.split("-")[0] for path in files if path.suffix == ".pdf"} == {
        *figures.FIGURES
    }
    log, texts = typeset(report, columns, columns, files)
    assert not re.findall(r"Overfull.*|Float too large.*|Missing character.*|multiply defined", log)
    assert len(texts) > 3000
    assert [piece for piece in texts if piece[1] < 7] == []
    assert not any("resizebox" in p.read_text() for p in files if p.suffix == ".tex")


@pytest.mark.parametrize("width", ["full", "column"])
def test_no_text_of_a_figure_overprints_or_is_cut_off(results, width):
    for name in results.figures:
        figure = results.figure(name, width)
        ticks = [
            t
            for ax in figure.axes
            for a in (ax.xaxis, ax.yaxis)
            if a.get_visible()
            for t in a.get_ticklabels()
        ]
        texts = [text for text in [*figure.texts, *ticks] if text.get_text()]
        boxes = [text.get_window_extent().padded(-1.5) for text in texts]
        for text, box in zip(texts, boxes, strict=True):
            assert figure.bbox.contains(*box.p0) & figure.bbox.contains(*box.p1), (name, text)
            assert box.count_overlaps(boxes) == 1, (name, text)


def test_names_stay_distinct_and_stay_text(results, report):
    words = "".join(text.get_text() for text in results.figure("alignment", "column").texts)
    assert all(f"{n}B" in words for n in range(18))
    assert all(name in words for name in ("R1-β", "R1-α", "MoXing-Jia", "модель"))
    latex = (report / "tables/alignment.tex").read_text(encoding="utf-8")
    assert r"R1-$\beta$" in latex
    assert r"MoXing-Jia \#2" in latex
    assert r"=$\$$$\backslash$bad\_" in latex
    assert f"'{ODD[-1]}" in (report / "tables/alignment.csv").read_text(encoding="utf-8")


def test_the_main_tables_header_is_not_wrapped_even_beside_long_names(report):
    header = (report / "tables/alignment.tex").read_text(encoding="utf-8").partition("midrule\n")[0]
    assert "Robust method" in header
    assert r"Holm p & Corrected r & Arthur's r \\" in header
    assert header.count(r"\begin{tabular}") == 1


def test_another_wording_is_marked_in_every_file_that_shows_it(report):
    marks = {
        ".tex": "Not the wording that",
        ".svg": "Not the wording that",
        ".csv": "participants_wording",
    }
    showing = set()
    for path in report.glob("*/*"):
        text = "" if path.suffix == ".pdf" else path.read_text(encoding="utf-8")
        if "wording-1" in text and path.stem != "omitted":
            assert marks[path.suffix] in text, path
            showing.add(path.suffix)
    assert showing == set(marks)
