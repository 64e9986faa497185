"""Thin or odd data leaves a figure out with the reason, and never gives a traceback or a NaN."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from studydb import frames
from tests.analysis.report.support import page_text
from tests.analysis.support import assert_no_bare_nan, read, rows_for, store
from thinkcost.analysis import analyze, figures
from thinkcost.analysis.figures import files as figure_files


def only_m1(samples, **values):
    first = samples["model"] == "m1"
    return samples.assign(**{name: samples[name].mask(first, v) for name, v in values.items()})


# What the page must say, and what is done to the trials and samples of a sound study.
CASES = {
    "empty": ("no model has samples yet", lambda t, s: (None, None)),
    "one model that answers": (
        "There is no consensus table: it needs two models with scored answers, and has 1",
        lambda t, s: (t, only_m1(s, status="truncated", choice="")),
    ),
    "no people": ("there are none yet", lambda t, s: (None, s)),
    "everyone excluded": ("every one was excluded", lambda t, s: (t.assign(rt_ms=5), s)),
    "one person": ("There is no noise ceiling", lambda t, s: (t[t.participant_id == "p1-0"], s)),
    "a block without people": (
        "Left out for block 2: no kept trial",
        lambda t, s: (t[t.participant_id < "p2"], s),
    ),
    "one model, not sampled": (
        "m1 thought longer",
        lambda t, s: (t, s[(s.model == "m1") & (s.condition == "greedy")]),
    ),
    "no greedy model": (
        "m1 (sampled) thought longer",
        lambda t, s: (t, s[s.condition == "sampled"]),
    ),
    "always right": ("every vote is right", lambda t, s: (t, only_m1(s, choice=s.key))),
    "constant counts": ("same number of tokens", lambda t, s: (t, only_m1(s, thinking_tokens=64))),
    "all truncated": (
        "no sample has a count",
        lambda t, s: (t, only_m1(s, status="truncated", choice="")),
    ),
    "only errors": (
        "no sample has a count",
        lambda t, s: (
            t,
            s.assign(status="error", choice="", prompt_tokens=None, thinking_tokens=None),
        ),
    ),
    "three items run": ("and has 3", lambda t, s: (t, s[s.item_id.isin(s.item_id[:3])])),
    "identical runs and models": (
        "may not have sampled",
        lambda t, s: (
            t,
            s.assign(thinking_tokens=s.groupby("item_id").thinking_tokens.transform("first")),
        ),
    ),
    "constant people": ("does not vary", lambda t, s: (t.assign(rt_ms=9000, choice=t.key), s)),
}


def small_study(make_study, seed=0):
    study = make_study(blocks=2, block_size=8)
    key = frames.load(study).items.set_index("item_id")["answer"]
    rows = rows_for(study, people=5, runs=5, seed=seed)
    return study, [table.assign(key=table.item_id.map(key)) for table in rows]


@pytest.fixture(autouse=True)
def _draw_without_saving(monkeypatch):
    """Every figure is still built once. Other tests cover the files, which are slow."""

    def build(evidence, folder):
        folder.mkdir()
        names = figures.available(evidence)
        return {name: ["<svg></svg>"] for name in names if figures.whole(evidence, name, "column")}

    monkeypatch.setattr(figure_files, "write", build)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", CASES)
def test_the_report_says_what_is_left_out(make_study, cli, case):
    reason, spoil = CASES[case]
    study, rows = small_study(make_study)
    store(study, *spoil(*rows))
    assert "Report:" in cli("-C", study.folder, "analyze").output
    folder = study.folder / "report"
    assert reason in page_text(folder / "index.html")
    assert_no_bare_nan(folder)
    assert read(folder, "alignment")[["r", "ci_low", "ci_high", "p"]].notna().all(axis=None)


@pytest.mark.filterwarnings("error")
@settings(max_examples=6)
@given(st.integers(0, 10**6))
def test_any_scraps_of_a_study_give_a_report(make_study, seed):
    rng = np.random.default_rng(seed)
    study, (trials, samples) = small_study(make_study, seed)
    samples["condition"] = samples.condition.mask(
        samples.run > 3, samples.run.map({4: "low", 5: "high"})
    )
    samples["thinking_tokens"] //= rng.choice([1, 300])
    faulty = rng.random(len(samples)) < rng.random() / 2
    samples.loc[faulty, "status"] = rng.choice(["truncated", "error", "unparsed"], faulty.sum())
    samples.loc[faulty, "choice"] = ""
    store(study, *(rows[rng.random(len(rows)) < rng.random() + 0.1] for rows in (trials, samples)))
    page = analyze(study).write(study.folder / "report")
    assert_no_bare_nan(page.parent)
