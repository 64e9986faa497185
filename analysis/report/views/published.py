"""Figures from the published study, for comparison. Nothing is computed from them."""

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


def task_note(evidence: Evidence) -> str:
    """ART's items have two lines and two options. Others may too, or may come with no text."""
    items = evidence.data.items
    texts = items[(items["context"] != "") | (items["option_a"] != "")]
    two_and_two = (texts["context"].astype(str).str.count("\n") == 1) & (texts["option_b"] != "")
    if two_and_two.all() and "option_c" not in items:
        return (
            "They are of abductive reasoning (ART), so of another task unless this study uses ART"
        )
    return "They are of another task than this study's: abductive reasoning (ART)"


def views(evidence: Evidence) -> dict[str, View]:
    def ours(table: str, name: str, **where: str) -> Number:
        return getattr(evidence.row(table, **where), name, None)

    def described(measure: str, method: str = "both") -> Number:
        return ours("descriptives", "value", measure=measure, method=method)

    paper = evidence.by_condition("alignment", method="paper")
    best = max((paper[arm.key].r for arm in evidence.data.main if arm.key in paper), default=None)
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
        ["Noise ceiling", "0.861", decimal(ours("ceiling", "reliability", method="paper"), 3)],
        ["Best greedy model's r", "0.552", decimal(best, 3)],
        ["Ensemble's r", "0.42", decimal(ensemble)],
        ["Consensus with participants' accuracy, r", "0.668", decimal(ours("consensus", "r"), 3)],
        ["Their accuracy where most models fail", "48.7%", percent(wrong)],
        ["Their accuracy where most succeed", "84.6%", percent(right)],
    ]
    here, task = "This study" + " (simulated)" * evidence.simulated, task_note(evidence)
    return {
        "published": View(
            f"Figures published in {SOURCE}, beside this study's by the paper's method. {task}",
            ["Measure", "Published (ART)", here],
            rows,
        ),
        "published_models": View(
            f"Models' alignments as published in {SOURCE}, not measured here. {task}",
            ["Model", "Published greedy r", "Published sampled r", "Stable by run"],
            [list(row) for row in MODELS],
        ),
    }
