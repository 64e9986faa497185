"""The sentences say what was planted."""

import re

import numpy as np

from tests.analysis.report.support import EXPERIMENTS, evidence_of, robust, said, simulated
from thinkcost.analysis import figures
from thinkcost.analysis.figures.style import FILLED
from thinkcost.analysis.report.views import published


def test_the_figure_marks_the_models_that_the_opening_names():
    trials, samples, items = simulated([0.6, 0.5, 0.0, 0.0])
    evidence = evidence_of(trials, samples.query("condition == 'greedy'"), items)
    assert said(evidence)["headline"].startswith(
        ("sim-a and sim-b thought", "sim-b and sim-a thought")
    )
    (ax,) = figures.whole(evidence, "alignment", "full").figure.axes
    (filled,) = (
        x for x in ax.lines if (x.get_marker(), x.get_markerfacecolor()) == ("o", FILLED.color)
    )
    marked = [r for r in filled.get_xdata() if np.isfinite(r)]
    assert sorted(marked) == sorted(robust(evidence, "alignment").query("p_holm < 0.05")["r"])


def test_planted_effects_are_told():
    text = said(evidence_of(*simulated([0.6], 240, **EXPERIMENTS)))
    assert "under 2 of 3 wordings" in text["wordings"]
    assert "changes it significantly for sim-a (wording-2)†." in text["wordings"]
    assert "the alignment of sim-a falls from" in text["thinking_off"]
    assert "the accuracy of sim-a falls from" in text["thinking_off"]
    assert "With a budget of 128 tokens, the accuracy of sim-a falls" in text["budgets"]
    assert "Participants are slower on the items for which sim-a needs more" in text["budgets"]
    assert "We gave sim-a (wording-1)† and sim-a (wording-2)† other instructions" in text["methods"]


def test_no_effect_is_told_with_what_it_rules_out():
    text = said(evidence_of(*simulated([0.6], 240, **EXPERIMENTS, effect=False)))
    assert "under all 3 wordings" in text["wordings"]
    assert "No wording changes it significantly; the data rule out a difference" in text["wordings"]
    for measure in ("alignment", "accuracy"):
        assert f"the {measure} of sim-a does not change significantly" in text["thinking_off"]
    assert text["thinking_off"].count("the data rule out") == 2
    assert "the accuracy of sim-a does not change significantly" in text["budgets"]
    assert "Participants are slower" not in text["budgets"]


def test_groups_that_differ_are_told_apart_from_those_that_do_not():
    trials, aligned, items = simulated([0.8, 0.8], 240)
    fresh = aligned["item_id"].isin(items["item_id"][items["source"] == "fresh"])
    spoilt = fresh & (aligned["model"] == "sim-a")
    aligned.loc[spoilt, "thinking_tokens"] = aligned["thinking_tokens"][spoilt].to_numpy()[::-1]
    text = said(evidence_of(trials, aligned, items, by="source"))
    assert re.search(r"For sim-a, [^;]* It is not significant in fresh", text["groups"])
    assert re.search(r"For sim-a the groups differ .* lowest in fresh", text["group_differences"])
    assert "do not differ significantly for sim-b; the data rule out" in text["group_differences"]


def test_a_group_that_is_a_number_is_named_with_its_column():
    text = said(evidence_of(*simulated([0.8], 80), by="block"))
    assert re.search(r"significant in block 1 \(r = .*\) and block 2 ", text["groups"])


def test_a_remnant_gets_no_verdict_until_the_loss_is_accepted():
    trials, samples, items = simulated([0.7])
    slow = trials.assign(rt_ms=trials["rt_ms"].mask(trials["item_id"] > "i0070", 500_000)).drop(
        columns="participant_id"
    )
    text = said(evidence_of(slow, samples, items))
    assert text["headline"].startswith("No verdict")
    assert "`exclusions.max_rt_ms` (now 120,000)" in text["opening"]
    del text["methods"]
    assert not re.search("significant|thought|tend to", " ".join(text.values()))
    text = said(evidence_of(slow, samples, items, max_excluded_share=1))
    assert text["headline"].startswith("sim-a thought longer")
    assert "were lost to exclusions" in text["opening"]


def test_a_condition_that_is_a_remnant_gets_the_reason_in_place_of_a_verdict():
    trials, samples, items = simulated([0.6], 80, **EXPERIMENTS)
    cut = samples["condition"].isin(["thinking-off", "wording-1"]) & (samples["item_id"] > "i0039")
    samples.loc[cut, ["status", "choice"]] = "truncated", ""
    text = said(evidence_of(trials, samples, items))
    assert "in what is left, which gets no verdict" in text["thinking_off"]
    for part in ("thinking_off", "wordings"):
        assert re.search(r"has no token count for 4\d of 80 items, mostly as `trunc", text[part])
        assert not re.search("significant|falls|rises", text[part])


def test_answers_without_counts_are_still_judged():
    trials, samples, items = simulated([0.6], 240)
    text = said(evidence_of(trials, samples.assign(thinking_tokens=np.nan), items))
    assert "less accurate on the items that were missed by sim-a" in text["errors"]


def test_the_ensemble_says_whom_it_leaves_out():
    trials, samples, items = simulated([0.5, 0.5, 0.5], 40)
    samples.loc[samples["model"] == "sim-c", "status"] = "truncated"
    text = said(evidence_of(trials, samples, items))
    assert "The ensemble, a mean of 2 models without sim-c, has r" in text["opening"]
    assert not text["consensus"]


def test_the_methods_name_what_was_done_and_no_more():
    trials, samples, items = simulated([0.5, 0.5], 80, runs=[5])
    whole = said(evidence_of(trials, samples, items, covariates=["source"]))["methods"]
    done = ("Williams", "ensemble", "consensus", "McNemar", "effort", "REML", "resamples", "Holm")
    assert [word for word in done if word not in whole] == []
    assert "on log prompt length, source and block," in whole

    means = trials.groupby("item_id", as_index=False)["rt_ms"].mean()
    one = samples.query("model == 'sim-b'")[["item_id", "thinking_tokens"]]
    bare = said(evidence_of(means, one))["methods"]
    assert [word for word in (*done, "ceiling", "block", "participants who") if word in bare] == []
    assert "with no covariate" in bare


def test_published_figures_say_that_they_are_of_another_task():
    evidence = evidence_of(*simulated([0.5], 20))
    for view in published.views(evidence).values():
        assert "of another task than this study's" in view.caption
