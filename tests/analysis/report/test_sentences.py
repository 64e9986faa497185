"""The sentences say what the tables hold, and what was planted."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.analysis.report.support import EXPERIMENTS, evidence_of, said, simulated
from thinkcost.analysis import figures
from thinkcost.analysis.figures.style import FILLED
from thinkcost.analysis.report import sentences
from thinkcost.analysis.report.sentences import opening
from thinkcost.analysis.report.views import published

NAME = r"sim-[a-z](?: \([a-z][\w-]*\))?"
NUMBER = r"−?\d\.\d\d"
HALF_A_DIGIT = 0.0051


def number(text):
    return float(text.replace("−", "-"))


def robust(evidence, table):
    rows = evidence.tables[table]
    rows = rows[rows["method"] == "robust"] if "method" in rows else rows
    names = rows["model"].where(
        rows["condition"] == "greedy", rows["model"] + " (" + rows["condition"] + ")"
    )
    return rows.set_index(names)


def check_claims(lines, rows, column="r"):
    """Each name stands under the verdict that its own p and sign give it. Returns the names."""
    named = []
    for line in (" ".join(line.split()) for line in lines):
        found = re.findall(rf"({NAME})(?: \((?:\w+ = )?|, with r = )({NUMBER})", line)
        if not found:
            continue
        own = rows.loc[[name for name, _ in found]]
        assert list(own[column]) == pytest.approx([number(v) for _, v in found], abs=HALF_A_DIGIT)
        if "not significant" in line:
            assert (own["p_holm"] >= 0.05).all()
            above, below = (
                re.search(rf"rule out.* {way} ({NUMBER})", line) for way in ("above", "below")
            )
            assert own["ci_high"].max() <= (number(above[1]) if above else 0) + HALF_A_DIGIT
            assert own["ci_low"].min() >= (number(below[1]) if below else 0) - HALF_A_DIGIT
            clears_zero = (own["ci_low"] * own["ci_high"] > 0).any()
            assert clears_zero == ("allowed for" in line)
        else:
            sign = -1 if re.search("negative|quicker", line) else 1
            assert ((own["p_holm"] < 0.05) & (sign * own[column] > 0)).all()
        named += list(own.index)
    return named


@st.composite
def odd_studies(draw):
    alignments = draw(
        st.lists(st.sampled_from([-0.6, -0.25, 0, 0.25, 0.4, 0.8]), min_size=1, max_size=5)
    )
    seed, n_items = draw(st.integers(0, 10**6)), draw(st.sampled_from([6, 25, 70]))
    trials, samples, items = simulated(
        alignments,
        n_items,
        draw(st.sampled_from([(), (2,)])),
        draw(st.sampled_from([1, 3, 12])),
        seed,
    )
    rng, first = np.random.default_rng(seed), samples["model"] == "sim-a"
    oddity = draw(st.sampled_from(["none", "no greedy", "truncated", "slow", "sparse", "no ids"]))
    if oddity == "no greedy":
        samples = samples[~first | (samples["condition"] != "greedy")]
    if oddity == "truncated":
        samples.loc[first & (rng.random(len(samples)) < 0.5), "status"] = "truncated"
    if oddity == "slow":
        trials["rt_ms"] *= 9
    if oddity == "sparse":
        trials = trials.sample(frac=0.3, random_state=seed)
    if oddity == "no ids":
        trials = trials.drop(columns=["participant_id", "choice"])
    return evidence_of(trials, samples, items, by=draw(st.sampled_from([None, "source"])))


@pytest.mark.filterwarnings("error")
@settings(max_examples=30)
@given(odd_studies())
def test_no_sentence_contradicts_its_tables(evidence):
    text, answers = said(evidence), sentences.answers(evidence)
    assert not re.search(r"\bnan\b|\bNone\b|–|\{|\}", " ".join(text.values()))
    plotted = robust(evidence, "alignment").query("headline")
    judged = plotted[plotted["verdict"] != "withheld"]
    significant = judged[judged["p_holm"] < 0.05]
    lines = [line for line in opening.opening(evidence) if line.startswith("Alignment is")]
    assert sorted(check_claims(lines, judged)) == sorted(judged.index)
    assert all(name in text["opening"] for name in plotted.index)

    longer, less = (significant.index[way * significant["r"] > 0] for way in (1, -1))
    headline = text["headline"]
    if significant.empty:
        start = (
            "The data do not show"
            if len(judged)
            else "No verdict"
            if len(plotted)
            else "Alignment cannot"
        )
        assert headline.startswith(start)
    else:
        who, way = re.match(r"(.*?) thought (longer|less)", headline).groups()
        meant = longer if way == "longer" else less
        assert (way == "longer") == bool(len(longer))
        assert ("thought less" in headline) == bool(len(less))
        counts = (
            f"{len(meant)} of {len(plotted)} ",
            f"All {len(meant)} ",
            "Both " * (len(meant) == 2) or "?",
        )
        assert sorted(re.findall(NAME, who)) == sorted(meant) or who.startswith(counts)

    if cap := re.search(rf"caps r at about ({NUMBER})", text["opening"]):
        assert plotted["r"].abs().max() <= number(cap[1]) + HALF_A_DIGIT
    if share := re.search(rf"so ({NAME}) explains (\d+)%", text["opening"]):
        assert share[1] in longer
        assert int(share[2]) == round(100 * plotted["share"][share[1]]) <= 100

    for table, column in (("mixed", "slope"), ("surface", "r")):
        rows = robust(evidence, table)
        named = check_claims(answers[table], rows, column)
        assert set(named) == set(rows.index) & set(judged.index)
        same = (rows["verdict"][named] == judged["verdict"][named]).all()
        assert ("stays the same" in text[table]) == bool(named and same)
    groups = robust(evidence, "groups")
    for line in answers["groups"]:
        if group := re.match(r"In (\w+), alignment", line):
            check_claims(re.split(r"(?<=\.) ", line), groups[groups["group"] == group[1]])
    pairs = evidence.tables["comparisons"].query("method == 'robust' and kind == 'models'")
    for high, lows in re.findall(rf"({NAME}) aligns more than (.*?)\.(?: |$)", text["pairs"]):
        for low in re.findall(NAME, lows):
            (row,) = pairs[pairs[["model_a", "model_b"]].isin([high, low]).all(axis=1)].itertuples()
            assert row.p_holm < 0.05
            assert (row.difference > 0) == (row.model_a == high)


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


def test_the_ensemble_says_whom_it_leaves_out():
    trials, samples, items = simulated([0.5, 0.5, 0.5], 40)
    samples.loc[samples["model"] == "sim-c", "status"] = "truncated"
    text = said(evidence_of(trials, samples, items))
    assert "The ensemble, a mean of 2 models without sim-c, has r" in text["opening"]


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
