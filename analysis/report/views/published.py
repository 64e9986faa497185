"""The figures that Arthur (2026) gives for ART, for comparison. Nothing is computed from them."""

from thinkcost.analysis.conditions import ENSEMBLE
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.phrasing import Number, decimal, percent
from thinkcost.analysis.report.views.view import View

SOURCE = "Arthur (2026), arXiv 2609.01867"

# Model, greedy r, sampled r, and the run at which sampling was reported as stable.
MODELS = (
    ("GPT-OSS-120B", "0.552", "", ""),
    ("GPT-OSS-20B", "0.41", "0.55 at T=1; 0.22 at T=2", "19 at T=1; never at T=2"),
    ("Qwen3-235B Thinking", "0.359", "", ""),
    ("DeepSeek-R1", "0.327", "0.37 at T=0.6", "8 at T=0.6; 6 at T=2"),
    ("Kimi-K2 Thinking", "0.303", "", ""),
    ("GLM-4.5-Air", "0.263", "", ""),
    ("Qwen3-32B Thinking", "0.229", "0.32 at T=0.6", "18 at T=0.6; 24 at T=2"),
    ("DeepSeek-V3 (no trace)", "0.197", "", ""),
)


def views(evidence: Evidence) -> dict[str, View]:
    """Set this study's figures beside them, if it uses ART."""
    if not evidence.provenance.art_split:
        return {}

    def ours(table: str, name: str, **where: str) -> Number:
        return getattr(evidence.row(table, **where), name, None)

    def described(measure: str, method: str = "both") -> Number:
        return ours("descriptives", "value", measure=measure, method=method)

    paper = evidence.by_condition("alignment", method="paper")
    best = max((paper[one.key].r for one in evidence.data.main if one.key in paper), default=None)
    ensemble = ours("alignment", "r", model=ENSEMBLE, method="paper")
    wrong, right = (ours("consensus", f"human_when_most_{word}") for word in ("wrong", "right"))
    rows = [
        [
            "Participants kept",
            "120",
            decimal(ours("counts", "n", level="people", outcome="kept"), 0),
        ],
        ["Items", "160", decimal(len(evidence.data.items), 0)],
        ["Words per item", "33.5", decimal(described("words_per_item"), 1)],
        ["Participants' accuracy", "78.8%", percent(described("accuracy"))],
        ["r of length with RT", "0.669", decimal(described("length_rt_r", "paper"), 3)],
        [
            "Reliability of items' times",
            "0.861",
            decimal(ours("ceiling", "reliability", method="paper"), 3),
        ],
        ["Best model's r", "0.552", decimal(best, 3)],
        ["Ensemble's r", "0.42", decimal(ensemble)],
        ["Consensus with participants' accuracy, r", "0.668", decimal(ours("consensus", "r"), 3)],
        ["Their accuracy where most models fail", "48.7%", percent(wrong)],
        ["Their accuracy where most succeed", "84.6%", percent(right)],
    ]
    here = "This study (simulated)" if evidence.simulated else "This study"
    return {
        "published": View(
            f"Figures published in {SOURCE}, beside this study's by the same method",
            ["Measure", "Published (ART)", here],
            rows,
        ),
        "published_models": View(
            f"Models' alignments as published in {SOURCE}, not measured here",
            ["Model", "Published greedy r", "Published sampled r", "Stable by run"],
            [list(row) for row in MODELS],
        ),
    }
