"""The tables that the reference study does not cover, against the same sums done the slow way."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pingouin
import pytest
from scipy import stats
from sqlalchemy import update

from studydb import frames
from studydb.db import tables as t
from studydb.io.imports import bulk
from tests.analysis.support import computed, one, rows_for, store
from tests.support.studies import configure
from thinkcost.analysis import live, tables
from thinkcost.analysis.dataset import Dataset


@pytest.fixture
def study(make_study):
    return make_study(blocks=2, block_size=20)


def test_each_sensitivity_check_matches_pingouin(study):
    trials, samples = rows_for(study, runs=5)
    samples.loc[::17, ["status", "choice", "thinking_tokens"]] = "truncated", "", 9000
    store(study, trials, samples)
    with study.write() as db:
        db.execute(update(t.participants).filter_by(label="p1-0").values(flags=["webdriver"]))
    items = frames.load(study).items.set_index("item_id")
    trials["right"] = trials.choice == trials.item_id.map(items.answer)
    runs = samples[samples.condition == "sampled"]
    done = runs[runs.status == "answered"]

    def ln_mean(rows, name):
        return np.log(rows.groupby("item_id")[name].mean())

    costs = pd.DataFrame(
        {
            "rt": ln_mean(trials, "rt_ms"),
            "right_rt": ln_mean(trials[trials.right], "rt_ms"),
            "unflagged_rt": ln_mean(trials[trials.participant_id != "p1-0"], "rt_ms"),
            "tokens": ln_mean(done, "thinking_tokens"),
            "right_tokens": ln_mean(
                done[done.choice == done.item_id.map(items.answer)], "thinking_tokens"
            ),
            "all_tokens": ln_mean(runs, "thinking_tokens"),
            "centre": np.log(done.thinking_tokens).groupby(done.item_id).mean(),
            "spread": np.log(done.thinking_tokens).groupby(done.item_id).std(),
            "prompt": ln_mean(runs, "prompt_tokens"),
            "words": np.log(items.word_count),
            "accuracy": trials.groupby("item_id").right.mean(),
        }
    )
    checks = {
        "ranks": ("rt", "tokens", "prompt"),
        "word_count": ("rt", "tokens", "words"),
        "human_correct": ("right_rt", "tokens", "prompt"),
        "both_correct": ("right_rt", "right_tokens", "prompt"),
        "truncated_kept": ("rt", "all_tokens", "prompt"),
        "unflagged": ("unflagged_rt", "tokens", "prompt"),
        "accuracy_covariate": ("rt", "tokens", ["prompt", "accuracy"]),
    }
    results = computed(study)
    for check, arguments in checks.items():
        method = "spearman" if check == "ranks" else "pearson"
        theirs = pingouin.partial_corr(costs, *arguments, method=method).iloc[0]
        ours = one(results["sensitivity"], condition="sampled", method="paper", check=check)
        assert (ours.n_items, ours.r) == pytest.approx((theirs["n"], theirs["r"])), check

    ours = one(results["single_runs"], method="paper")
    spread = pingouin.partial_corr(costs, "rt", "spread", ["prompt", "centre"])
    assert ours.spread_r == pytest.approx(spread["r"].item())
    singles = [
        pingouin.partial_corr(
            costs.assign(run=ln_mean(run, "thinking_tokens")), "rt", "run", "prompt"
        )
        for _, run in done.groupby("run")
    ]
    assert ours.single_run_r == pytest.approx(pd.concat(singles)["r"].mean())


def test_effort_compares_low_with_high_on_the_hardest_third(study):
    trials, samples = rows_for(study, models=["m1"], runs=2)
    answer = frames.load(study).items.set_index("item_id").answer
    accuracy = (trials.choice == trials.item_id.map(answer)).groupby(trials.item_id).mean()
    hardest = accuracy.index[accuracy <= accuracy.quantile(1 / 3)]
    greedy = samples[samples.condition == "greedy"]
    key = greedy.item_id.map(answer)
    slips = key.mask(greedy.item_id.isin(hardest[:6]), key.map({"A": "B", "B": "A"}))
    levels = [
        samples.assign(effort="medium"),
        greedy.assign(condition="brief", effort="low", choice=slips, thinking_tokens=50),
        greedy.assign(condition="high", choice=key),
    ]
    results = computed(store(study, trials, pd.concat(levels)))

    assert list(results["effort"].condition.unique()) == ["brief", "greedy", "high"]
    low = one(results["effort"], effort="low", third="hardest")
    assert (low.n_items, low.accuracy) == pytest.approx((len(hardest), 1 - 6 / len(hardest)))
    assert low.mean_tokens == pytest.approx(50)
    test = one(results["effort_test"], model="m1")
    assert (test.only_low_right, test.only_high_right, test.p) == (0, 6, pytest.approx(2 / 2**6))


def test_size_and_holm_are_over_the_greedy_models(study):
    sizes = {"a": 7, "b": 70, "c": 1.5, "d": 70, "e": 400}
    configure(study, analysis={"parameters": sizes})
    results = computed(store(study, *rows_for(study, models=list(sizes), runs=2)))
    rows = results["alignment"].query("method == 'robust'")
    greedy = rows.query("condition == 'greedy' and model != 'ensemble'")
    assert list(greedy.p_holm) == pytest.approx(
        pingouin.multicomp(greedy.p, method="holm")[1], abs=0
    )
    assert list(rows.model[rows.headline]) == list(sizes)
    size = one(results["model_size"], method="robust")
    assert size.rho == pytest.approx(stats.spearmanr(list(sizes.values()), greedy.r).statistic)
    ceiling = one(results["ceiling"], method="robust").reliability
    shown = rows.dropna(subset="share")
    assert len(shown) >= 5
    assert list(shown.share) == pytest.approx(list(shown.r**2 / ceiling))


def test_a_tied_vote_leaves_its_item_out_but_keeps_its_cost(study):
    trials, samples = rows_for(study, runs=2)
    sampled = samples.condition == "sampled"
    tied = samples.item_id.isin(samples.item_id[:3]) & (samples.run == 2)
    samples.loc[sampled, "choice"] = np.where(tied, "B", "A")[sampled]
    results = computed(store(study, trials, samples))
    assert one(results["errors"], condition="sampled").n_items == 37
    assert one(results["alignment"], condition="sampled", method="robust").n_items == 40


def test_a_half_run_model_does_not_shift_the_panel_length(study):
    trials, samples = rows_for(study)
    samples.loc[samples.model == "m2", "prompt_tokens"] *= 3
    results = computed(store(study, trials, samples.iloc[:-15]))
    items = results["items"]
    assert list(items.panel_length) == pytest.approx(list(np.log(50 + items.word_count)))


def test_an_unfinished_run_is_not_drawn_for_convergence(study):
    trials, samples = rows_for(study, runs=7)
    results = computed(store(study, trials, samples.iloc[:-25]))
    assert one(results["converged"], method="robust").runs == 6
    assert dict(results["convergence"].groupby("method").k.max()) == {"paper": 5, "robust": 6}


def test_a_run_in_one_of_both_orders_is_unfinished(study):
    trials, samples = rows_for(study, runs=6)
    swapped = samples[(samples.condition == "sampled") & (samples.run < 6)].assign(rotation=1)
    results = computed(store(study, trials, pd.concat([samples.assign(rotation=0), swapped])))
    assert one(results["converged"], method="robust").runs == 5


def test_effort_is_not_tested_across_temperatures(study):
    trials, samples = rows_for(study, models=["m1"])
    store(study, trials)
    for condition, effort, heat in (("low", "low", 0), ("a", "high", 1), ("b", "high", 0)):
        with study.write() as db:
            spec = {"m1": {"effort": effort, "temperature": heat}}
            bulk.store_samples(db, samples.assign(condition=condition), "imported", spec)
        if condition == "a":
            assert "temperature" in one(computed(study)["omitted"], table="effort_test").reason
    results = computed(study)
    assert list(results["effort"].condition.unique()) == ["low", "b"]
    assert len(results["effort_test"]) == 1


def test_words_stand_in_for_prompt_counts_that_are_missing(study):
    trials, samples = rows_for(study)
    samples["prompt_tokens"] = samples.prompt_tokens.mask(samples.index == 0)
    results = computed(store(study, trials, samples))
    assert list(results["models"].length_covariate) == ["word_count", "prompt_tokens"]
    assert set(results["alignment"].n_items) == {40}


def test_the_order_of_rows_changes_no_bit(study):
    loaded = frames.load(store(study, *rows_for(study, people=7, runs=5)))
    names = ("items", "participants", "trials", "samples", "versions")
    shuffled = {name: getattr(loaded, name).sample(frac=1, random_state=1) for name in names}
    before, after = (tables.compute(Dataset(f)) for f in (loaded, replace(loaded, **shuffled)))
    for name, table in before.items():
        pd.testing.assert_frame_equal(table, after[name], check_exact=True)


def test_live_reliability_is_near_the_reports_and_none_without_people(study):
    assert live.reliability(frames.load_trials(study)) is None
    trials, _ = rows_for(study)
    store(study, trials[trials.participant_id == "p1-0"])
    assert live.reliability(frames.load_trials(study)) is None
    store(study, trials[trials.participant_id != "p1-0"])
    ceiling = one(computed(study)["ceiling"], method="robust").reliability
    assert live.reliability(frames.load_trials(study)) == pytest.approx(ceiling, abs=0.01)
