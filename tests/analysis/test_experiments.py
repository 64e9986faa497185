"""Wordings, thinking off and budgets, and the simulation that rehearses them."""

import numpy as np
import pandas as pd
import pingouin
import pytest

import thinkcost
from studydb import frames
from studydb.design.items import Item
from studydb.participants.places import places
from tests.analysis import support
from tests.analysis.support import drawn, item_frame, one, tables_of
from thinkcost.analysis.simulation.simulate import Experiments, draw

EXPERIMENTS = {"wordings": 2, "thinking_off": True, "budgets": [32, 128, 512, 30_000]}
ITEMS = item_frame(160)


@pytest.fixture(scope="module")
def rows():
    return drawn(ITEMS, seed=4, **EXPERIMENTS)


@pytest.fixture(scope="module")
def planted(rows):
    return tables_of(*rows, ITEMS)


def test_planted_effects_are_found(planted):
    robust = {name: t[t.method == "robust"] for name, t in planted.items() if "method" in t}
    assert list(robust["wordings"].verdict) == ["positive", "positive", "unclear"]
    summary = one(robust["wording_summary"])
    assert (summary.n_wordings, summary.n_positive, summary.n_different) == (3, 2, 1)
    assert one(robust["comparisons"], kind="thinking_off").verdict == "positive"
    assert one(planted["thinking"]).change_high < 0
    budgets = robust["budgets"]
    assert list(budgets.budget.fillna(0)) == [*EXPERIMENTS["budgets"], 0]
    assert budgets.accuracy.is_monotonic_increasing
    assert budgets.change_p.iloc[0] < 0.001
    assert one(robust["tokens_needed"]).verdict == "positive"


def test_nothing_is_found_where_nothing_was_planted():
    found = tables_of(*drawn(ITEMS, seed=4, **EXPERIMENTS, effect=False), ITEMS)
    summary = one(found["wording_summary"], method="robust")
    assert (summary.n_positive, summary.n_different) == (3, 0)
    assert one(found["comparisons"], kind="thinking_off", method="robust").verdict == "unclear"
    assert one(found["thinking"]).p > 0.05
    assert set(found["budgets"].change.dropna()) == {0}
    need = one(found["tokens_needed"], method="robust")
    assert (need.n_always, need.verdict) == (need.n_items, "")


def test_the_reliability_of_a_count_is_the_mean_r_between_wordings(planted):
    costs = planted["item_costs"].query("model == 'sim-a'")
    wide = costs.pivot(index="item_id", columns="condition", values="model_cost")
    wide["length"] = costs.groupby("item_id").length.mean()
    pairs = [("greedy", "wording-1"), ("greedy", "wording-2"), ("wording-1", "wording-2")]
    r = [pingouin.partial_corr(wide, a, b, "length")["r"].item() for a, b in pairs]
    assert one(planted["wording_summary"], method="paper").reliability == pytest.approx(np.mean(r))


def test_traces_at_the_budget_count_at_its_length(rows, planted):
    own = rows[1].query("condition == 'budget-512'")
    row = one(planted["budgets"], budget=512, method="paper")
    assert (row.n_items, row.reached_share) == (160, (own.thinking_tokens == 512).mean())
    assert 0 < row.reached_share < 1
    # A server's text is counted without the line breaks at its ends.
    cut = rows[1].thinking_tokens == rows[1].thinking_budget
    served = rows[1].assign(
        thinking_tokens=rows[1].thinking_tokens - 2 * cut, count_source="tokenizer"
    )
    again = tables_of(rows[0], served.query("condition in ['greedy', 'budget-32']"), ITEMS)
    assert one(again["budgets"], budget=32, method="paper").reached_share == 1
    assert "budget-32" not in set(again["alignment"].condition)


def test_one_short_trace_among_those_at_the_budget_gives_no_alignment(rows):
    samples = rows[1].query("condition in ['greedy', 'budget-32'] and model == 'sim-a'").copy()
    samples.loc[samples.query("condition == 'budget-32'").index[0], "thinking_tokens"] = 12
    assert set(tables_of(rows[0], samples, ITEMS)["alignment"].condition) == {"greedy"}


def test_a_lucky_guess_under_a_small_budget_is_not_what_an_item_needs():
    items = item_frame(8, answer="A", context="The same.")
    trials = items[["item_id"]].assign(rt_s=[1, 2, 3, 4, 5, 6, 7, 8])
    answers = {16: "AABBAB-A", 64: "AAAABBBA", None: "AAAAAAAB"}
    samples = pd.concat(
        items[["item_id"]].assign(
            condition=f"b{budget}" if budget else "greedy",
            thinking_budget=budget,
            thinking_tokens=budget or 100,
            choice=[choice.strip("-") for choice in choices],
        )
        for budget, choices in answers.items()
    )
    need = one(tables_of(trials, samples, items)["tokens_needed"], method="robust")
    assert (need.n_items, need.n_always, need.n_never) == (7, 2, 1)
    expected = pd.DataFrame({"rt": range(7), "need": [0, 0, 1, 1, 2, 2, 2]}).corr("spearman")
    assert need.r == pytest.approx(expected.rt.need)


def test_experiments_change_no_result_of_the_other_conditions():
    trials, samples = draw(ITEMS[:80], [0.5, 0.4], [5], 10, 1, Experiments(**EXPERIMENTS))
    plain = draw(ITEMS[:80], [0.5, 0.4], [5], 10, 1)
    usual = samples.condition.isin(plain[1].condition)
    pd.testing.assert_frame_equal(trials, plain[0])
    pd.testing.assert_frame_equal(samples[usual].reset_index(drop=True), plain[1])

    # Even where they are repeated, state an effort, and come first by name.
    tried = samples[~usual].assign(condition="a-" + samples.condition[~usual], effort="high")
    found = tables_of(trials, pd.concat([plain[1], tried, tried.assign(run=2)]), ITEMS[:80])
    without = tables_of(*plain, ITEMS[:80])
    for name in (
        "effort",
        "effort_test",
        "convergence",
        "within_items",
        "consensus",
        "surface",
        "ceiling",
    ):
        pd.testing.assert_frame_equal(found[name], without[name], obj=name)
    assert (
        set(found["comparisons"].kind)
        > set(without["comparisons"].kind)
        == {"models", "sampled", "effort", "low_high"}
    )
    assert one(found["models"], condition="a-budget-32").also_differs == "temperature"


def test_a_control_is_the_condition_that_differs_least(rows):
    greedy = rows[1].query("model == 'sim-a' and condition == 'greedy'").assign(temperature=0)
    greedy["thinking_tokens"] /= 1000  # within the budgets
    conditions = {
        "warm": {"temperature": 0.6},
        "warm-off": {"temperature": 0.6, "thinking": False},
        "other": {"instructions": "other.md"},
        "other-64": {"instructions": "other.md", "thinking_budget": 64},
        "third-64": {"instructions": "third.md", "thinking_budget": 64},
    }
    samples = [greedy, *(greedy.assign(condition=name, **own) for name, own in conditions.items())]
    models = tables_of(rows[0], pd.concat(samples), ITEMS)["models"].set_index("condition")
    assert list(models.control[list(conditions)]) == ["greedy", "warm", "greedy", "other", "greedy"]
    assert models.also_differs[models.also_differs != ""].to_dict() == {"third-64": "instructions"}


@pytest.mark.parametrize("options", [0, 3, 6])
def test_simulate_fills_a_study_of_any_format_and_clears_it(make_study, cli, options):
    stored = [
        Item(row.item_id, (row.context,), tuple("uvwxyz"[:options]), row.answer, row.block)
        for row in item_frame(40, options).itertuples()
    ]
    study = make_study(stored)
    tried = ["--wordings", 1, "--thinking-off", "--budget", 64, "--people", 12]
    cli("-C", study.folder, "simulate", "--r", 0.5, "--runs", 0, *tried)
    with thinkcost.open(study.folder) as opened:
        found = opened.analyze().tables
    assert set(found["models"].kind) == {"greedy", "effort", "wording", "thinking_off", "budget"}
    assert one(found["descriptives"], measure="accuracy").value == pytest.approx(0.79, abs=0.1)
    trials = frames.load_trials(study)
    assert trials.first_key_ms.notna().all() == (not options)
    assert set(trials.rotation) == set(range(options or 1))

    cli("-C", study.folder, "status")
    cli("-C", study.folder, "simulate", "--clear")
    assert {block.usable for block in places(study)} == {0}
    assert frames.load(study).samples.empty


def test_the_accuracies_of_models_with_thinking_off_are_one_family():
    trials, samples, items = support.planted(count=40)
    off = samples.assign(condition="off", thinking=False)
    slipped = off.assign(
        choice=off.choice.mask(off.index < 6, off.choice.map({"A": "B", "B": "A"}))
    )
    on = samples.assign(thinking=True)
    rows = [on, slipped, on.assign(model="m2"), off.assign(model="m2")]
    row = one(tables_of(trials, pd.concat(rows, ignore_index=True), items)["thinking"], model="m1")
    assert (row.p, row.p_holm, row.verdict) == (2 / 2**6, 4 / 2**6, "unclear")
