"""Which conditions and counts enter, and what is done about their noise."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

from benchmarks import calibration
from tests.analysis.support import (
    drawn,
    item_frame,
    one,
    planted,
    read,
    rows_for,
    store,
    tables_of,
    with_columns,
)
from tests.support.studies import configure, filler_items
from thinkcost.analysis import analyze, tables
from thinkcost.analysis.plain import from_frames
from thinkcost.analysis.stats.attenuation import jackknife_variance
from thinkcost.analysis.tables.descriptives import models


def runs_of(samples, runs, sd, seed=0):
    rows = pd.concat([samples.assign(run=n + 1) for n in range(runs)], ignore_index=True)
    noise = np.exp(np.random.default_rng(seed).normal(0, sd, len(rows)))
    return rows.assign(condition="sampled", thinking_tokens=(rows.thinking_tokens * noise).round())


def test_noisy_runs_are_corrected_towards_the_true_alignment():
    trials, samples, items = planted(0.2)
    noisy = runs_of(samples, 4, 0.8)
    noise = runs_of(samples.assign(thinking_tokens=400, model="m2"), 4, 0.8, seed=1)
    found = tables_of(trials, pd.concat([samples, noisy, noise]), items)["alignment"]
    true, row = (
        one(found, model="m1", condition=name, method="robust") for name in ("greedy", "sampled")
    )
    assert row.r_corrected == pytest.approx(row.r / row.reliability**0.5)
    assert row.ci_high < true.r and row.r_corrected_low < true.r < row.r_corrected_high  # noqa: PT018
    assert np.isnan([true.reliability, true.r_corrected]).all()
    unreliable = one(found, model="m2", method="robust")
    assert (unreliable.reliability < 0.3, np.isnan(unreliable.r_corrected)) == (True, True)


def test_the_jackknife_leaves_out_each_run_that_an_item_has():
    tokens = np.array([[100, 200, 50.0], [300, 250, 0], [150, 0, 0]])
    counts = 1.0 * (tokens > 0)
    first, second = 2 * np.var(np.log([225, 125, 200])), np.var(np.log([250, 200]))
    expected = [first, second, (3 * first + 2 * second) / 2]
    assert jackknife_variance(tokens, counts) == pytest.approx(expected)


def test_the_corrected_alignment_is_calibrated():
    found = calibration.corrected_alignment(0.3, 0.5, 300, np.random.default_rng(1))
    assert abs(found.bias) < 0.02
    assert found.rmse_ratio < 1.15
    assert 0.91 < found.coverage < 0.98


def test_a_providers_zero_enters_the_mean_and_a_mean_of_zero_takes_the_lowest():
    trials, samples, items = planted(0.2, count=40)
    rows = runs_of(samples, 5, 0.2).assign(count_source="provider")
    rows["thinking_tokens"] = (rows.thinking_tokens / 64).round() * 64
    rows.loc[rows.item_id.isin(["i0000", "i0001"]) | (rows.index == 2), "thinking_tokens"] = 0
    found = tables_of(trials, rows, items)
    means = rows.groupby("item_id").thinking_tokens.mean()
    assert list(np.exp(found["item_costs"].model_cost)) == pytest.approx(
        list(means.replace(0, means[means > 0].min()))
    )
    row = one(found["models"], model="m1")
    assert (row.n_zero_items, row.n_provider_counts, row.count_step) == (2, 200, 64)
    assert set(found["alignment"].n_items) == {40}
    assert (len(found["convergence"]), len(found["single_runs"])) == (9, 2)
    assert found["alignment"].r_corrected.notna().all()


def test_a_bare_zero_is_an_unknown_count():
    trials, samples, items = planted(count=40)
    samples.loc[0, "thinking_tokens"] = 0
    row = one(models(from_frames(trials, samples, items)).frame(), model="m1")
    assert (row.no_length, row.n_zero_items, row.count_step) == (1, 0, 1)


def test_replies_at_the_cap_count_at_it_when_asked():
    trials, samples, items = planted(0.2, count=40)
    capped = samples.thinking_tokens.rank() > 24
    samples.loc[capped, ["status", "choice", "thinking_tokens"]] = "truncated", "", 990
    samples.loc[capped.idxmax(), ["status", "thinking_tokens"]] = "looped", 70
    data = from_frames(trials, samples, items)
    versions = data.frames.versions.assign(spec=[{"max_tokens": 1000}])
    found = tables.compute(
        with_columns(data, versions=versions, settings={"count_truncated": True})
    )
    counts = np.exp(found["item_costs"].model_cost[capped])
    assert list(counts) == pytest.approx([70] + [1000] * 15)  # that trace ended before the cap
    row, model = one(found["alignment"], method="robust"), one(found["models"], model="m1")
    assert (row.n_items, row.truncated_share, row.verdict) == (40, 0.4, "positive")
    assert (model.accuracy, model.reply_accuracy, model.truncated_counted) == (1, 0.6, True)


def test_each_imported_model_counts_at_its_own_cap():
    trials, samples, items = planted(0.2, count=40)
    samples.loc[0, ["status", "choice", "thinking_tokens"]] = "truncated", "", np.nan
    samples["status"] = samples.status.fillna("answered")
    both = pd.concat([samples, samples.assign(model="m2")], ignore_index=True)
    data = from_frames(trials, both, items)
    versions = data.frames.versions.assign(spec=[{"max_tokens": 1000}, {"max_tokens": 4000}])
    data = with_columns(data, versions=versions, settings={"count_truncated": True})
    assert [model.tokens[0] for model in data.conditions] == [1000, 4000]


def test_a_main_condition_that_is_not_greedy_stands_for_its_model():
    items = item_frame(40)
    trials, samples = drawn(items, r=[0.6, 0.5, 0.4], runs=[3], people=8, thinking_off=True)
    samples = samples[(samples.model != "sim-a") | (samples.condition != "greedy")]
    samples = samples.assign(condition=samples.condition.mask(samples.model == "sim-b", "default"))
    data = from_frames(trials, samples, items)
    versions = data.frames.versions.assign(main=data.frames.versions.condition == "recommended")
    found = tables.compute(with_columns(data, versions=versions))
    mains = ["recommended", "default", "greedy"]
    assert list(found["alignment"].query("headline and method == 'robust'").condition) == mains
    assert list(found["models"].query("main and in_ensemble").condition) == mains
    assert one(found["models"], condition="hot").control == "recommended"
    assert len(found["comparisons"].query("kind == 'models' and method == 'robust'")) == 3
    assert len(found["consensus"]) == 1


def test_a_verdict_that_rests_on_one_item_is_fragile_and_a_sound_one_is_not():
    trials, samples, items = planted(count=40)
    slow = trials.assign(rt_ms=trials.rt_ms * np.where(trials.item_id == "i0004", 6, 1))
    samples.loc[4, "thinking_tokens"] = 30_000
    row = one(tables_of(slow, samples, items)["fragility"], model="m1")
    assert (row.fragile, "ranks" in row.lost.split(", ")) == (True, True)
    row = one(tables_of(*planted(0.3, count=40))["fragility"], model="m1")
    assert (row.fragile, row.n_checks) == (False, 5)


def test_a_budgets_changes_are_tested_against_its_control_as_one_family():
    items = item_frame(120)
    rows = drawn(items, r=[0.6], people=8, budgets=[128, 512, 1024])
    found = tables_of(*rows, items)
    budgets = found["budgets"].query("method == 'robust' and budget > 0")
    assert list(budgets.change_p_holm) == pytest.approx(
        multipletests(budgets.change_p, method="holm")[1]
    )
    row = one(budgets, budget=1024)
    test = one(found["comparisons"], condition_b="budget-1024", method="robust")
    assert (row.r_change, row.r_change_low, row.r_change_p_holm) == pytest.approx(
        (test.r_b - test.r_a, -test.ci_high, test.p_holm)
    )


def test_other_covariates_make_a_variant_and_the_studys_own_do_not(make_study, cli, monkeypatch):
    monkeypatch.setattr("thinkcost.analysis.figures.FIGURES", {})
    items = [
        replace(item, block=1, attributes={"word/rate": n * 7.0 % 5})
        for n, item in enumerate(filler_items(20))
    ]
    study = make_study(items)
    store(study, *rows_for(study))
    cli("-C", study.folder, "analyze", "--covariate", "word/rate")
    changes = read(study.folder / "report-with-word_rate", "changes")
    assert (changes.r_change != 0).all()
    assert set(changes.variant) == {"with-word_rate"}
    assert not (study.folder / "report").exists()
    configure(study, analysis={"covariates": ["word/rate"]})
    assert analyze(study, covariates=["word/rate"]).variant == ""
