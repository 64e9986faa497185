"""The sentences say what was planted."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from tests.analysis.report.support import EXPERIMENTS, evidence_of, methods, robust, said, simulated
from tests.analysis.support import planted
from tests.support.needs import shared_data
from thinkcost.analysis import figures
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.figures.style import FILLED
from thinkcost.analysis.plain import from_frames
from thinkcost.analysis.provenance import Provenance
from thinkcost.analysis.report import views
from thinkcost.analysis.report.sentences import opening, rivals
from thinkcost.analysis.tables.alignment import alignment
from thinkcost.analysis.tables.predictors import predictors
from thinkcost.analysis.verdicts import Judge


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
    evidence = evidence_of(*simulated([0.6], 240, **EXPERIMENTS))
    text = said(evidence)
    assert "It changed significantly for sim-a (wording-2)†." in text["wordings"]
    assert "the alignment of sim-a fell from" in text["thinking_off"]
    assert "the accuracy of sim-a fell from" in text["thinking_off"]
    for budget in (128, 512):
        assert f"With a budget of {budget} tokens, the accuracy of sim-a fell" in text["budgets"]
    assert "Participants were slower on the items for which sim-a needed more" in text["budgets"]
    assert "With other instructions, alignment fell in 1 of 2 tests." in text["opening"]
    assert "With thinking off, alignment fell, and accuracy fell." in text["opening"]
    assert "gave other instructions than participants read (2 conditions)" in methods(evidence)


def test_no_effect_is_told_with_what_it_rules_out():
    text = said(evidence_of(*simulated([0.6], 240, **EXPERIMENTS, effect=False)))
    assert "No wording changed it significantly; the data rule out a difference" in text["wordings"]
    for measure in ("alignment", "accuracy"):
        assert f"the {measure} of sim-a did not change significantly" in text["thinking_off"]
    assert text["thinking_off"].count("the data rule out") == 2
    assert "Participants were slower" not in text["budgets"]
    assert not re.search("fell|rose", text["budgets"])
    assert "With thinking off, alignment did not change significantly, and" in text["opening"]


def test_a_budget_is_said_and_drawn_to_differ_only_by_a_test_of_the_difference():
    evidence = evidence_of(*simulated([0.3], 80, seed=1, **EXPERIMENTS, effect=False))
    rows = robust(evidence, "budgets")
    assert {"positive", "unclear"} <= set(rows["verdict"])  # which is no difference
    assert "did not differ significantly from that with none" in said(evidence)["budgets"]
    assert not re.search("was lower|was higher|was significant with", said(evidence)["budgets"])
    axes = figures.whole(evidence, "budgets", "full").figure.axes
    marked = [x.get_ydata() for ax in axes for x in ax.lines if x.get_marker() == "D"]
    assert len(marked) == 2
    assert np.isnan(marked).all()


@pytest.mark.parametrize(
    ("tokens", "rival", "finding", "in_brief"),
    [
        (
            True,
            False,
            "thinking tokens predicted response time beyond rival, which",
            "beyond rival",
        ),
        (
            False,
            True,
            "rival predicted response time beyond thinking tokens, which",
            "thinking tokens added nothing significant to rival",
        ),
        (True, True, "thinking tokens and rival each predicted response time", "beyond rival"),
        (False, False, "neither thinking tokens nor rival significantly", "not significant"),
    ],
)
def test_a_planted_rival_or_token_effect_gets_its_sentence(tokens, rival, finding, in_brief):
    told = Counter()
    for seed in range(10):  # each test errs in one study of twenty
        data = from_frames(
            *planted(0.15 * tokens, 0.15 * rival, seed, people=4), predictors="rival"
        )
        judge = Judge(data)
        found = {"alignment": alignment(data, judge, []), "predictors": predictors(data, judge, {})}
        evidence = Evidence(data, {n: table.frame() for n, table in found.items()}, Provenance())
        told["finding"] += finding in " ".join(rivals.findings(evidence))
        told["in brief"] += in_brief in " ".join(opening.opening(evidence))
    assert min(told.values()) >= 7
    (row,) = evidence.rows("predictors")
    (ax,) = figures.whole(evidence, "predictors", "full").figure.axes
    drawn = [line.get_xdata()[0] for line in ax.lines if line.get_marker() in ("D", "o", "s")]
    assert drawn == [row.r, row.tokens_given_predictor, row.predictor_given_tokens]


def test_tokens_that_add_in_the_wrong_direction_are_not_said_to_add_nothing():
    text = said(evidence_of(*planted(tokens=-0.3), predictors="rival"))["predictors"]
    assert text.startswith("For m1, thinking was significantly shorter where participants took")


def test_a_model_is_not_said_to_beat_a_rival_that_it_was_not_tested_against():
    trials, samples, items = planted(tokens=0.3)
    noise = np.random.default_rng(2).normal(size=len(samples))
    samples = pd.concat([samples.assign(entropy=noise), samples.assign(model="m2")])
    both = said(evidence_of(trials, samples, items, predictors=["rival", "entropy"]))
    assert "beyond each rival that could be measured for the model" in both["opening"]
    alone = samples.query("model == 'm1'")
    one = said(evidence_of(trials, alone, items, predictors=["rival", "entropy"]))
    assert "beyond each of 2 rivals" in one["opening"]


def test_the_first_screen_says_that_the_real_syllogisms_verdict_is_fragile():
    folder = shared_data("syllogisms")
    trials, samples, items = (
        pd.read_csv(folder / f"{n}.csv") for n in ("trials", "samples", "items")
    )
    text = said(evidence_of(trials.rename(columns={"rt": "rt_s"}), samples, items))
    assert text["headline"].endswith("took longer, but the finding is fragile.")
    assert "was fragile: it lost its significance" in text["opening"]


def test_a_verdict_that_rests_on_a_few_items_is_fragile_and_a_firm_one_is_not():
    trials, samples, items = simulated([0.0, 0.8], 80)
    samples = samples.query("condition == 'greedy'").copy()
    slow = ["i0001", "i0002", "i0003"]
    trials.loc[trials["item_id"].isin(slow), "rt_ms"] *= 3
    odd = samples["item_id"].isin(slow) & (samples["model"] == "sim-a")
    samples.loc[odd, "thinking_tokens"] *= 40
    text = said(evidence_of(trials, samples, items))
    assert re.search("alignment of sim-a was fragile: it lost .*on ranks", text["opening"])
    assert "fragile" not in text["headline"]


def test_many_models_are_counted_and_not_listed():
    evidence = evidence_of(*simulated([0.7] * 13 + [0.0] * 12, 80, people=6))
    text = said(evidence)
    assert re.search(r"Alignment was significant for \d+ models, from sim-", text["opening"])
    lines = [*text.values(), methods(evidence)]
    sentences = [sentence for line in lines for sentence in line.split(". ")]
    assert max(len(set(re.findall(r"sim-\w", sentence))) for sentence in sentences) <= 5


def test_several_runs_give_a_corrected_alignment_on_the_first_screen():
    trials, samples, items = simulated([0.6], 120, runs=[8])
    evidence = evidence_of(trials, samples.query("condition == 'recommended'"), items)
    (row,) = evidence.headline
    told = f"Corrected for the noise between runs, alignment was r = {row.r_corrected:.2f} ["
    assert told in said(evidence)["opening"]
    assert "Corrected r" in views.all_views(evidence)["alignment"].headers
    assert "greedy" not in methods(evidence)


def test_arbitrary_groups_give_no_finding_and_no_number_across_them():
    trials, samples, items = simulated([0.0], 400, seed=2)
    items["arbitrary"] = [f"g{n % 20}" for n in range(400)]
    evidence = evidence_of(trials, samples.query("condition == 'greedy'"), items, by="arbitrary")
    assert (robust(evidence, "groups")["p"] < 0.05).any()
    text = said(evidence)
    assert "no alignment was significant in any of the 20 groups" in text["opening"]
    assert text["across_groups"].endswith("nothing for thinking tokens to follow.")
    texts = figures.whole(evidence, "across_groups", "full").texts
    assert not [one for one in texts if "r =" in one.get_text()]


def test_groups_that_differ_in_both_measures_get_an_answer_with_intervals():
    trials, samples, items = simulated([0.0], 120)
    fresh = items["item_id"][items["source"] == "fresh"]
    trials.loc[trials["item_id"].isin(fresh), "rt_ms"] *= 2
    samples.loc[samples["item_id"].isin(fresh), "thinking_tokens"] *= 3
    text = said(evidence_of(trials, samples, items, by="source"))["across_groups"]
    assert "Thinking was longer in the groups where participants were slower" in text
    assert re.search(r"\(\d\.\d\d \[.*\] times as many tokens in fresh as in", text)
    assert "This is not alignment" in text
    assert "r =" not in text


def test_groups_of_participants_are_shown_with_their_ceilings_and_their_test():
    trials, samples, items = simulated([0.7], 80, people=20)
    trials["pressure"] = np.where(pd.factorize(trials["participant_id"])[0] % 4, "none", "high")
    evidence = evidence_of(trials, samples.query("condition == 'greedy'"), items, by="pressure")
    text = said(evidence)
    assert "pool all participants. By pressure, alignment was significant" in text["opening"]
    assert "did not differ significantly" in text["group_differences"]
    assert "permuting their labels, among each block's participants" in methods(evidence)
    assert "Noise ceiling" in views.all_views(evidence)["groups"].headers
    assert "across_groups" not in figures.available(evidence)


def test_counts_that_cannot_be_checked_are_coarse_or_are_zero_are_told():
    trials, samples, items = simulated([0.6, 0.6], 80)
    samples = samples.query("condition == 'greedy' and status == 'answered'").copy()
    closed = samples["model"] == "sim-a"
    samples["count_source"] = np.where(closed, "provider", "ids")
    samples.loc[closed, "thinking_tokens"] = 64 * (1 + samples["thinking_tokens"] // 64)
    samples.loc[samples.index[closed][:3], "thinking_tokens"] = 0
    evidence = evidence_of(trials, samples, items)
    for text in (said(evidence)["warnings"], methods(evidence)):
        assert "The token counts of sim-a are the provider's own, and cannot be checked" in text
        assert "sim-a come in steps of 64 tokens" in text
        assert "sim-a did not think at all on 3 of the items" in text


def test_groups_that_differ_are_told_apart_from_those_that_do_not():
    trials, aligned, items = simulated([0.8, 0.8], 240)
    fresh = aligned["item_id"].isin(items["item_id"][items["source"] == "fresh"])
    spoilt = fresh & (aligned["model"] == "sim-a")
    aligned.loc[spoilt, "thinking_tokens"] = aligned["thinking_tokens"][spoilt].to_numpy()[::-1]
    text = said(evidence_of(trials, aligned, items, by="source"))
    assert re.search(r"For sim-a, [^;]* It was not significant in fresh", text["groups"])
    assert re.search(
        r"For sim-a the groups differed .* and \S+ in fresh", text["group_differences"]
    )
    assert "did not differ significantly for sim-b; the data rule out" in text["group_differences"]


def test_the_methods_give_each_group_its_number_of_kept_participants():
    trials, samples, items = simulated([0.8], 40, people=10)
    people = trials["participant_id"].unique()
    trials["arm"] = np.where(trials["participant_id"].isin(people[:4]), "rushed", "calm")
    trials.loc[trials["participant_id"] == people[0], "rt_ms"] = 310  # too fast, like the 11th
    text = methods(evidence_of(trials, samples, items, by="arm"))
    assert "The groups were calm (n = 6) and rushed (n = 3)." in text


def test_a_group_that_is_a_number_is_named_with_its_column():
    text = said(evidence_of(*simulated([0.8], 80), by="block"))
    assert re.search(r"significant in block 1 \(r = .*\) and block 2 ", text["groups"])


def test_too_little_data_gets_no_verdict_until_the_loss_is_accepted():
    trials, samples, items = simulated([0.7])
    times = trials["rt_ms"].mask(trials["item_id"] > "i0070", 100 * trials["rt_ms"])
    slow = trials.assign(rt_ms=times).drop(columns="participant_id")
    text = said(evidence_of(slow, samples, items))
    assert text["headline"].startswith("No verdict")
    assert "`exclusions.max_rt_ms` (now 120,000)" in text["opening"]
    assert not re.search("significant|thought|tended to", " ".join(text.values()))
    text = said(evidence_of(slow, samples, items, max_excluded_share=1))
    assert text["headline"].startswith("sim-a thought longer")
    assert "were lost to exclusions" in text["opening"]


def test_a_deadline_that_cuts_off_many_trials_leaves_no_verdict():
    trials, samples, items = simulated([0.7])
    cut = trials.assign(rt_ms=trials["rt_ms"].clip(upper=trials["rt_ms"].quantile(0.6)))
    evidence = evidence_of(cut, samples, items)
    text = said(evidence)
    assert text["headline"].startswith("No verdict")
    assert "mostly under the rule `timeout`" in text["opening"]
    assert "trials whose times piled up at one value" in methods(evidence)


def test_a_condition_with_too_little_left_gets_the_reason_in_place_of_a_verdict():
    trials, samples, items = simulated([0.6], 80, **EXPERIMENTS)
    cut = samples["condition"].isin(["thinking-off", "wording-1"]) & (samples["item_id"] > "i0039")
    samples.loc[cut, ["status", "choice"]] = "truncated", ""
    text = said(evidence_of(trials, samples, items))
    assert "in the data that remained, which get no verdict" in text["thinking_off"]
    for part in ("thinking_off", "wordings"):
        assert re.search(r"had no token count for 4\d of 80 items, mostly as `trunc", text[part])
        assert not re.search("significant|fell|rose", text[part])


def test_answers_without_counts_are_still_judged():
    trials, samples, items = simulated([0.6], 240)
    text = said(evidence_of(trials, samples.assign(thinking_tokens=np.nan), items))
    assert "less accurate on the items missed by sim-a" in text["errors"]


def test_the_ensemble_says_whom_it_leaves_out():
    trials, samples, items = simulated([0.5, 0.5, 0.5], 40)
    samples.loc[samples["model"] == "sim-c", "status"] = "truncated"
    text = said(evidence_of(trials, samples, items))
    assert "The ensemble, a mean of 2 models without sim-c, had r" in text["opening"]
    assert not text["consensus"]


def test_the_methods_name_what_was_done_and_no_more():
    trials, samples, items = simulated([0.5, 0.5], 80, runs=[5])
    whole = methods(evidence_of(trials, samples, items, covariates=["source"]))
    done = (
        "Williams",
        "ensemble",
        "share of models",
        "McNemar",
        "effort",
        "REML",
        "resamples",
        "Holm",
    )
    assert [word for word in done if word not in whole] == []
    assert "on log prompt length, source and block." in whole

    means = trials.groupby("item_id", as_index=False)["rt_ms"].mean()
    one = samples.query("model == 'sim-b'")[["item_id", "thinking_tokens"]]
    bare = methods(evidence_of(means, one))
    assert [word for word in (*done, "ceiling", "block", "participants who") if word in bare] == []
    assert "with no covariate" in bare


def test_published_figures_are_shown_only_for_art():
    evidence = evidence_of(*simulated([0.5], 20))
    assert "published" not in views.all_views(evidence)
    evidence.provenance = Provenance(source={"items": "ART's test split"})
    assert {"published", "published_models"} <= views.all_views(evidence).keys()
    assert "test split of the ART data set (Bhagavatula et al., 2020)" in methods(evidence)
