"""Simulated frames, and what the report says of them."""

import re

import numpy as np
import pandas as pd

from thinkcost.analysis import tables
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.plain import from_frames
from thinkcost.analysis.provenance import Provenance
from thinkcost.analysis.report import manuscript, sentences
from thinkcost.analysis.report.sentences import caveats, opening
from thinkcost.analysis.simulation import simulate

EXPERIMENTS = {"wordings": 2, "thinking_off": True, "budgets": [128, 512, 2048]}


def simulated(alignments, n_items=120, runs=(), people=12, seed=1, **experiments):
    """Trials, samples and items."""
    rng = np.random.default_rng(seed)
    words = rng.integers(8, 30, n_items)
    items = pd.DataFrame(
        {
            "item_id": [f"i{n:04}" for n in range(n_items)],
            "block": np.arange(n_items) // 40 + 1,
            "context": ["word " * count + "z" * rng.integers(1, 9) for count in words],
            "option_a": "It rained.",
            "option_b": "It snowed.",
            "answer": "A",
            "word_count": words + 5,
            "source": np.resize(["old", "fresh", "other"], n_items),
        }
    )
    asked = simulate.Experiments(**experiments)
    return *simulate.draw(items, alignments, runs, people, seed, asked), items


def evidence_of(*frames, **options):
    data = from_frames(*frames, **options)
    return Evidence(data, tables.compute(data), Provenance())


def robust(evidence, table):
    rows = evidence.tables[table]
    rows = rows[rows["method"] == "robust"] if "method" in rows else rows
    names = rows["model"].where(
        rows["condition"] == "greedy", rows["model"] + " (" + rows["condition"] + ")"
    )
    return rows.set_index(names)


def said(evidence):
    """Each part's sentences as one text."""
    parts = sentences.answers(evidence) | {
        "headline": [opening.headline(evidence)],
        "opening": opening.opening(evidence),
        "warnings": caveats.warnings(evidence),
    }
    return {name: " ".join(" ".join(lines).split()) for name, lines in parts.items()}


def methods(evidence):
    parts = manuscript.compose(evidence).methods.values()
    return " ".join(" ".join(map(" ".join, parts)).split())


def page_text(path):
    page = re.sub(r"<(script|style|svg).*?</\1>", "", path.read_text(encoding="utf-8"), flags=re.S)
    return " ".join(
        re.sub(r"</?(span|code|b|mark)\b[^>]*>", "", page).replace("&#39;", "'").split()
    )
