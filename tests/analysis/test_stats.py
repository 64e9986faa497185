"""The pure statistics, against pingouin, statsmodels and published examples."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pingouin
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import DescrStatsW

from thinkcost.analysis.stats import (
    Responses,
    Undefined,
    ceiling,
    correlation,
    differences,
    estimates,
    resampling,
)
from thinkcost.analysis.stats.covariates import Covariates


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def items(rng):
    """Two costs that share length, block and an effort of their own, with some values missing."""
    length, effort = rng.normal(size=(2, 90))
    block = np.arange(90) % 3
    frame = pd.DataFrame({"length": length, "block": block})
    for name in ("x", "y"):
        frame[name] = 5 + length + 0.5 * block + effort + rng.normal(size=90)
    frame.loc[[3, 40], "x"] = frame.loc[[7], "y"] = np.nan
    return frame.join(pd.get_dummies(block, prefix="b", drop_first=True, dtype=float))


def arguments(items):
    covariates = Covariates([items.length.to_numpy()], items.block.to_numpy())
    return items.x.to_numpy(), items.y.to_numpy(), covariates


def correlated(rng, n, r12, r13, r23):
    """Three series whose sample correlations are exactly those given."""
    noise = rng.normal(size=(n, 3))
    basis, _ = np.linalg.qr(noise - noise.mean(axis=0))
    return np.linalg.cholesky([[1, r12, r13], [r12, 1, r23], [r13, r23, 1]]) @ basis.T


@pytest.mark.parametrize(
    ("ours", "method"),
    [(correlation.partial_correlation, "pearson"), (correlation.rank_correlation, "spearman")],
)
def test_partial_correlation_matches_pingouin(items, ours, method):
    theirs = pingouin.partial_corr(items, "x", "y", ["length", "b_1", "b_2"], method=method).iloc[0]
    result = ours(*arguments(items))
    assert (result.n_items, result.covariates) == (87, 3)
    assert (result.r, result.p) == pytest.approx((theirs["r"], theirs["p_val"]), rel=1e-9)
    assert (result.ci_low, result.ci_high) == pytest.approx(tuple(theirs["CI95"]), abs=0.0051)


def test_a_constant_or_repeated_covariate_costs_no_degree_of_freedom(items):
    x, y, given = arguments(items)
    padded = Covariates([*given.columns, np.full(90, 4.6), 2 * given.columns[0]], given.blocks)
    assert correlation.partial_correlation(x, y, padded) == pytest.approx(
        correlation.partial_correlation(x, y, given)
    )


def test_a_cost_that_is_only_length_has_no_correlation(items):
    x, _, given = arguments(items)
    with pytest.raises(Undefined, match="does not vary"):
        correlation.partial_correlation(x, 3 + 0.1 * given.columns[0], given)


def test_fisher_z_gives_the_published_comparison():
    r1, v3 = (correlation.correlation_test(r, 160, 1) for r in (0.327, 0.197))
    result = differences.fisher_z(r1, v3)
    assert (result.statistic, result.p) == pytest.approx((1.23, 0.217), abs=0.006)


def test_williams_and_zou_match_cocor(rng):
    # The output of R's cocor that the rmcorr package's vignette on comparing correlations prints.
    result = differences.williams(*correlated(rng, 177, 0.8066, 0.2383, 0.2255))
    assert (result.statistic, result.df) == pytest.approx((9.3823, 174), abs=0.002)
    assert (result.ci_low, result.ci_high) == pytest.approx((0.4288, 0.7139), abs=0.0002)


def test_fisher_z_and_zou_match_cocor():
    a, b = correlation.correlation_test(-0.589, 57), correlation.correlation_test(-0.4061, 34)
    result = differences.fisher_z(a, b)
    assert (result.statistic, result.p) == pytest.approx((-1.0885, 0.2764), abs=0.001)
    assert (result.ci_low, result.ci_high) == pytest.approx((-0.5420, 0.1365), abs=0.0002)


def test_the_p_of_a_rank_correlation_counts_orders(rng):
    # Of the 120 orders of five, 5 are within one swap of rising and 5 of falling.
    p = correlation.rank_permutation_p(np.arange(5.0), np.array([1.0, 3, 2, 4, 9]), rng)
    assert p == pytest.approx(10 / 120)


def test_holm_matches_statsmodels(rng):
    p = rng.uniform(0, 0.3, 9)
    assert correlation.holm(p) == pytest.approx(multipletests(p, method="holm")[1])


def test_mean_and_proportion_match_statsmodels(rng):
    values = rng.normal(size=20)
    assert estimates.mean(np.append(values, np.nan))[2:] == pytest.approx(
        DescrStatsW(values).tconfint_mean()
    )
    hits = np.array([1.0] * 17 + [0] * 3 + [np.nan])
    assert estimates.proportion(hits) == pytest.approx(
        (20, 0.85, *sm.stats.proportion_confint(17, 20, method="wilson"))
    )


def test_clustered_mean_matches_statsmodels(rng):
    person = rng.integers(12, size=200)
    right = (rng.random(200) < 0.5 + person / 40).astype(float)
    fit = sm.OLS(right, np.ones(200)).fit(
        cov_type="cluster", cov_kwds={"groups": person}, use_t=True
    )
    expected = (200, fit.params[0], *fit.conf_int()[0])
    assert estimates.clustered_proportion(person, right) == pytest.approx(expected)


def test_mcnemar_matches_statsmodels():
    a = np.array([1.0] * 12 + [0] * 13 + [np.nan])
    b = np.array([1.0] * 10 + [0] * 2 + [1] * 9 + [0] * 4 + [1])
    test = estimates.mcnemar(a, b)
    assert (test.change.n, test.only_a, test.only_b, test.change.value) == (25, 2, 9, 7 / 25)
    assert test.p == pytest.approx(mcnemar([[10, 2], [9, 4]]).pvalue)
    assert estimates.mcnemar(a, a).p == 1


def test_within_item_slope_matches_statsmodels(rng):
    item = np.repeat(np.arange(30), 10)
    wrong = (rng.random(300) < 0.4).astype(float)
    wrong[::10], wrong[1::10] = 0, 1
    cost = rng.normal(size=30)[item] + 0.2 * wrong + rng.normal(size=300)
    result = estimates.within_item_slope(item, wrong, cost)

    dummies = sm.OLS(cost, np.column_stack([wrong, np.eye(30)[item]])).fit()
    assert result.slope == pytest.approx(dummies.params[0])
    frame = pd.DataFrame({"wrong": wrong, "cost": cost})
    frame -= frame.groupby(item).transform("mean")
    within = sm.OLS(frame.cost, sm.add_constant(frame.wrong)).fit(
        cov_type="cluster", cov_kwds={"groups": item}, use_t=True
    )
    assert (result.se, result.p) == pytest.approx((within.bse["wrong"], within.pvalues["wrong"]))
    assert (result.ci_low, result.ci_high) == pytest.approx(tuple(within.conf_int().loc["wrong"]))


def test_the_most_frequent_choice_wins_and_a_tie_is_no_vote():
    item = np.array([0, 0, 1, 1, 1, 1, 2, 3, 3, 3, 3, 3])
    choice = np.array([1, 0, 0, 0, 1, 2, 3, 0, 1, 1, 2, 2])
    winner, share = estimates.plurality(item, choice, 5)
    np.testing.assert_equal(winner, [np.nan, 0, 3, np.nan, np.nan])
    np.testing.assert_equal(share, [0.5, 0.5, np.nan, 0.4, np.nan])


def test_the_share_that_features_explain_matches_statsmodels(items):
    known = items.dropna()
    small, large = (
        sm.OLS(known.x, sm.add_constant(known[["b_1", "b_2", *more]])).fit()
        for more in ([], ["length", "y"])
    )
    x, y, given = arguments(items)
    result = correlation.explained(x, [*given.columns, y], Covariates(blocks=given.blocks))
    expected = (87, 2, 1 - large.ssr / small.ssr, 1 - large.scale / small.scale)
    assert result == pytest.approx((*expected, large.compare_f_test(small)[1]))


def test_two_groups_differ_by_fishers_z_and_more_widen_the_interval():
    a, b, c = (correlation.correlation_test(r, 60, 1) for r in (0.1, 0.5, 0.3))
    pair, two, three = (
        differences.fisher_z(b, a),
        *map(differences.heterogeneity, [[a, b], [a, b, c]]),
    )
    assert (two.statistic, two.p, two.ci_low) == pytest.approx(
        (pair.statistic**2, pair.p, pair.ci_low)
    )
    assert (three.df, three.difference) == pytest.approx((2, 0.4))
    assert three.ci_low < two.ci_low < two.ci_high < three.ci_high


def test_quick_draws_of_runs_give_what_each_draw_would(items, rng):
    x, y, given = arguments(items.sort_values("block"))
    tokens = np.exp(y + rng.normal(0, 0.5, (2, 90)))
    counts = np.isfinite(tokens) & (rng.random((2, 90)) > [[0], [0.1]])
    totals = np.where(counts, tokens, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        costs = np.log([*totals, totals.sum(axis=0) / counts.sum(axis=0)])
    r = [correlation.partial_correlation(x, cost, given).r for cost in costs]
    one, two = resampling.convergence_curve(x, totals, 1.0 * counts, given, rng, replace=True)
    assert (one.low, one.high) == pytest.approx(sorted(r[:2]), abs=1e-5)
    assert (two.low, two.high) == pytest.approx((min(r), max(r)), abs=1e-5)


def test_thirds_keep_ties_together():
    accuracy = np.array([0.1, 0.5, 0.5, 0.5, 0.5, 0.6, 0.9, 1, 1, np.nan])
    np.testing.assert_equal(estimates.thirds(accuracy), [0, 0, 0, 0, 0, 1, 2, 2, 2, np.nan])


def test_halves_of_an_odd_block_differ_by_one_either_way(rng):
    groups = np.array([0] * 7 + [1] * 4)
    halves = ceiling.random_halves(groups, 200, rng)
    assert set(halves[:7].sum(axis=0)) == {3, 4}
    assert set(halves[7:].sum(axis=0)) == {2}
    assert halves.mean(axis=1) == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_row_correlations_equal_the_single_ones(items, rng, missing):
    x, y, given = arguments(items)
    many = y + rng.normal(size=(6, 90))
    many[rng.random(many.shape) < missing] = np.nan
    many[0, (given.blocks == 1) & (missing > 0)] = np.nan
    r, n = resampling.row_correlations(x, many, given)
    single = [correlation.partial_correlation(x, row, given) for row in many]
    assert r == pytest.approx([one.r for one in single])
    assert list(n) == [one.n_items for one in single]


def test_people_who_disagree_give_no_ceiling(rng):
    pattern = rng.normal(size=20)
    responses = Responses(
        np.repeat([0, 1], 20), np.tile(np.arange(20), 2), np.exp(np.append(pattern, -pattern)), 20
    )
    with pytest.raises(Undefined, match="no reliable signal"):
        ceiling.split_half_ceiling(responses, np.zeros(2, int), rng)


def test_converged_is_the_first_narrow_and_steady_step():
    curve = [(0.40, 0.02), (0.45, 0.02), (0.455, 0.04), (0.456, 0.029), (0.456, 0.01)]
    steps = [
        resampling.RunsAveraged(k, r, r, r + width, width) for k, (r, width) in enumerate(curve, 1)
    ]
    assert resampling.converged_at(steps) == 4
    assert resampling.converged_at(steps[:3]) is None
    assert resampling.runs_needed(resampling.RunsAveraged(25, 0.5, 0.47, 0.53, 0.0599)) == 100


@settings(max_examples=150)
@given(
    st.integers(0, 9).flatmap(
        lambda n: arrays(float, (5, n), elements=st.sampled_from([0, 1, 2, 7.5, np.nan]))
    )
)
def test_odd_data_gives_a_number_or_a_reason(values):
    x, a, b, length, block = values
    covariates = Covariates([length], (block == 1).astype(int))
    for compute in (
        lambda: correlation.partial_correlation(x, a, covariates),
        lambda: correlation.rank_correlation(x, a, covariates),
        lambda: differences.williams(x, a, b, covariates)[1:],
    ):
        with suppress(Undefined):
            assert np.isfinite(compute()).all()
