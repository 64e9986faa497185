"""The text for a paper: Methods, Results, Limitations, ethics and the prompts.

The prose is in templates/report/text, as plain paragraphs that the page and LaTeX both set.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from studydb.resources import resource
from thinkcost.analysis import figures
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.figures.style import WIDTHS
from thinkcost.analysis.methods import ROBUST
from thinkcost.analysis.predictors import DESCRIPTIONS
from thinkcost.analysis.report import latex, sentences
from thinkcost.analysis.report.sentences import caveats, checks, words
from thinkcost.analysis.report.templating import GAP, SETTING, render
from thinkcost.analysis.report.views import setup
from thinkcost.analysis.report.views.view import View
from thinkcost.analysis.stats import ALPHA
from thinkcost.analysis.tables.sensitivity import OTHER_QUESTIONS

# Each citation as the prose spells it. The keys are those of thinkcost.bib.
CITATIONS = {
    "Arthur (2026)": r"\citet{arthur2026thinking}",
    "de Varda et al. (2025)": r"\citet{devarda2025cost}",
    "(Bhagavatula et al., 2020)": r"\citep{bhagavatula2020abductive}",
    "(Holm, 1979)": r"\citep{holm1979simple}",
    "Williams (1959)": r"\citet{williams1959comparison}",
    "Zou (2007)": r"\citet{zou2007toward}",
}


@dataclass(frozen=True)
class Manuscript:
    methods: dict[str, list[str]]  # the paragraphs under each heading
    results: list[str]
    closing: dict[str, list[str]]  # the sections after the Results, likewise
    prompts: dict[str, str]  # by who was given each
    tables: dict[str, View]  # of the Methods


def compose(evidence: Evidence) -> Manuscript:
    methods = {
        heading: [
            f"In {evidence.group(name)}: {text}" if name and not number else text
            for name, one in evidence.studies.items()
            for number, text in enumerate(_paragraphs(heading.lower(), one))
        ]
        for heading in ("Participants", "Materials", "Models")
    }
    methods["Models"] += filter(None, [" ".join(caveats.counting(evidence))])
    methods["Analysis"] = _paragraphs("analysis", evidence)
    closing = {
        "Limitations": _paragraphs("limitations", evidence),
        "Ethical considerations": _paragraphs("ethics", evidence),
    }
    return Manuscript(
        methods={heading: paragraphs for heading, paragraphs in methods.items() if paragraphs},
        results=_paragraphs("results", evidence, answers=sentences.answers(evidence)),
        closing={heading: paragraphs for heading, paragraphs in closing.items() if paragraphs},
        prompts=_prompts(evidence),
        tables=setup.views(evidence),
    )


def _paragraphs(name: str, evidence: Evidence, **more: object) -> list[str]:
    text = render(
        f"text/{name}.txt",
        evidence,
        held=evidence.data.held_constant(ROBUST),
        checks=checks.CHECK_PHRASES,
        other_questions=OTHER_QUESTIONS,
        rivals=DESCRIPTIONS,
        alpha=ALPHA,
        **more,
    )
    paragraphs = (re.sub(r"[ \n]+", " ", part).strip() for part in text.split("\n\n"))
    return [paragraph for paragraph in paragraphs if paragraph]


def _prompts(evidence: Evidence) -> dict[str, str]:
    given = defaultdict(list)
    for name, one in evidence.studies.items():
        for key, prompt in one.provenance.prompts:
            given[name, prompt].append(one.label(*key))
    return {
        f"Prompt {number}{name and f', of {name}'}, for {words.few(labels, 'condition')}": prompt
        for number, ((name, prompt), labels) in enumerate(given.items(), 1)
    }


def write(evidence: Evidence, text: Manuscript, figure_parts: int, folder: Path) -> None:
    """Write each section as LaTeX, the references, and main.tex, which makes a PDF of them."""
    folder.mkdir()

    def label(name: str) -> str:
        return latex.label(evidence.provenance.variant_name, name)

    tables = {
        name: latex.table(view, WIDTHS["full"], label(name), evidence.stamps, spans=True)
        for name, view in text.tables.items()
    }
    for name in ("main", "methods", "results", "limitations", "appendix"):
        source = render(
            f"latex/{name}.tex",
            evidence,
            text=text,
            prose=_prose,
            latex=latex,
            label=label,
            tables=tables,
            first=figures.first(evidence),
            figure_parts=figure_parts,
        )
        (folder / f"{name}.tex").write_text(source + "\n", encoding="utf-8")
    references = resource("templates/report/latex/thinkcost.bib").read_text(encoding="utf-8")
    (folder / "thinkcost.bib").write_text(references, encoding="utf-8")


def _prose(paragraph: str) -> str:
    """Typeset a paragraph, with its gaps in bold, its citations and its statistics."""
    parts = GAP.split(SETTING.sub(r"\1", paragraph))
    text = " ".join(
        rf"\textbf{{[{latex.escape(part)}]}}" if number % 2 else latex.escape(part.strip())
        for number, part in enumerate(parts)
        if part.strip()
    )
    for spelled, command in CITATIONS.items():
        text = text.replace(spelled, command)
    text = re.sub(r"\b([rpnM]|SD) (?:(=)|\$(<)\$) ", r"\\textit{\1}~$\2\3$~", text)
    return re.sub(r"(?<=\s)r(?=[\s.,])", r"\\textit{r}", text)
