"""Seeded simulations: the statistics find what was planted, as often as they claim to.

`STUDIES=1000 pytest -s` on this file prints the figures of a larger run.
"""

import os

import numpy as np
import pytest

from thinkcost.analysis.methods import METHODS, PAPER, ROBUST
from thinkcost.analysis.simulation import population, power
from thinkcost.analysis.simulation.population import Population
from thinkcost.analysis.stats import Responses
from thinkcost.analysis.stats.ceiling import fitted_ceiling, split_half_ceiling
from thinkcost.analysis.stats.correlation import partial_correlation
from thinkcost.analysis.stats.covariates import Covariates
from thinkcost.analysis.stats.differences import heterogeneity, williams
from thinkcost.analysis.stats.estimates import group_means, mcnemar, within_item_slope
from thinkcost.analysis.stats.mixed import fit_mixed
from thinkcost.analysis.stats.resampling import converged_at, convergence_curve, runs_needed
from thinkcost.analysis.stats.speeds import fit_speeds

STUDIES = int(os.environ.get("STUDIES", "200"))
BLOCKS = np.arange(160) // 40
# A cost that holds this much of the effort which slows participants, and noise for the rest.
SHARED = 0.6


def draw(rng, design="balanced", blocks=BLOCKS):
    """The paper's design; or twelve trials an item, from participants with few or with one."""
    items = Population.draw(blocks, rng.normal(size=len(blocks)), rng)
    if design == "balanced":
        return items, items.people(30, rng)[0]
    item = rng.permutation(np.tile(np.arange(len(blocks)), 12))
    item = item[np.argsort(blocks[item], kind="stable")]
    trials = rng.choice(
        [1, 2, 10], len(item), p=[0.8, 0.1, 0.1] if design == "sparse" else [1, 0, 0]
    )
    person = np.repeat(np.arange(len(item)), trials)[: len(item)]
    ln_rt = items.ln_rt[item] + rng.normal(0, population.SPEED, len(item))[person]
    ln_rt += rng.normal(0, population.NOISE, len(item))
    return items, Responses(person, item, np.exp(ln_rt), len(blocks))


def given(items, method=ROBUST):
    return Covariates([items.length], items.blocks if method.robust else None)


def assert_rate(name, hits, expected):
    """Within three standard errors."""
    print(f"{name}: {np.mean(hits):.1%}")
    assert abs(np.mean(hits) - expected) < 3 * np.sqrt(expected * (1 - expected) / len(hits)), name


def assert_unbiased(name, estimates, truth, slack):
    print(f"{name}: mean {np.mean(estimates):.3f}, truth {truth:.3f}")
    error = np.std(estimates) / np.sqrt(len(estimates))
    assert abs(np.mean(estimates) - truth) < 3 * error + slack, name


@pytest.fixture(scope="module")
def studies():
    """The paper's design, many times: each study's population and human costs by method."""
    rng = np.random.default_rng(1)
    drawn = [(*one, fit_speeds(one[1])) for one in (draw(rng) for _ in range(STUDIES))]
    return [(items, {m: m.ln_rt(*fit) for m in METHODS}) for items, *fit in drawn]


@pytest.fixture
def rng():
    return np.random.default_rng(2)


def alignments(studies, method, model):
    return [
        partial_correlation(human[method], model(items), given(items, method))
        for items, human in studies
    ]


@pytest.mark.parametrize("design", ["balanced", "sparse", "one_trial"])
def test_r_the_ceiling_and_the_mixed_model_are_calibrated(design, rng):
    true, ceilings, found, null, mixed, mixed_null = ([] for _ in range(6))
    for _ in range(STUDIES):
        items, rts = draw(rng, design)
        speeds, covariates = fit_speeds(rts), given(items)
        human = speeds.item_means(rts)
        noise = rng.normal(size=(2, 160))
        cost = 0.2 * items.length + SHARED * items.effort + np.sqrt(1 - SHARED**2) * noise[0]
        idle = items.length + noise[1] + rng.normal(size=4)[BLOCKS]
        true.append(partial_correlation(human, items.effort, covariates).r ** 2)
        ceilings.append(fitted_ceiling(rts, speeds, covariates))
        found.append(partial_correlation(human, cost, covariates))
        null.append(partial_correlation(human, idle, covariates).p < 0.05)
        mixed.append(fit_mixed(rts, speeds, cost, covariates))
        mixed_null.append(fit_mixed(rts, speeds, idle, covariates).p < 0.05)

    print(f"\n{design}")
    reliability = np.mean(true)
    r, slope = SHARED * np.sqrt(reliability), SHARED * population.EFFORT
    for name, fits, field, truth, slack in (
        ("ceiling", ceilings, "reliability", reliability, 0.008),
        ("r", found, "r", r, 0.003),
        ("mixed slope", mixed, "slope", slope, 0),
    ):
        assert_unbiased(name, [getattr(fit, field) for fit in fits], truth, slack)
        assert_rate(f"{name} covered", [fit.ci_low < truth < fit.ci_high for fit in fits], 0.95)
    assert_rate("false positives of r", null, 0.05)
    assert_rate("false positives of the mixed model", mixed_null, 0.05)


@pytest.mark.parametrize("planted", [0.2, 0.55])
def test_the_papers_method_recovers_the_planted_r(studies, rng, planted):
    found = alignments(studies, PAPER, lambda items: items.greedy(planted, rng))
    assert_unbiased("paper r", [result.r for result in found], planted, 0.003)
    assert_rate("covered", [result.ci_low < planted < result.ci_high for result in found], 0.95)


def test_drift_between_blocks_fools_only_the_papers_method(studies, rng):
    def drifting(_items):
        return rng.normal(0, 0.3, 4)[BLOCKS] + rng.normal(0, 0.4, 160)

    paper, robust = (
        [result.p < 0.05 for result in alignments(studies * 3, method, drifting)]
        for method in METHODS
    )
    assert_rate("robust false positives", robust, 0.05)
    print(f"paper: {np.mean(paper):.1%}")
    assert np.mean(paper) > 0.09


def test_tests_of_differences_hold_their_level(studies, rng):
    models, groups, changes = [], [], []
    for items, human in studies * 2:
        a, b = items.greedy(0.33, rng), items.greedy(0.33, rng)
        models.append(williams(human[ROBUST], a, b, given(items)))
        within = [np.where(block == BLOCKS, a, np.nan) for block in range(4)]
        groups.append(
            heterogeneity([partial_correlation(human[ROBUST], a, given(items)) for a in within])
        )
        changes.append(mcnemar(*1.0 * items.answers(2, rng, 0.7)).change)
    assert_rate("Williams", [result.p < 0.05 for result in models], 0.05)
    assert_rate("Zou", [result.ci_low < 0 < result.ci_high for result in models], 0.95)
    assert_rate("groups", [result.p < 0.05 for result in groups], 0.05)
    assert np.mean([result.ci_low < 0 for result in groups]) > 0.93
    assert_rate("Bonett and Price", [one.ci_low < 0 < one.ci_high for one in changes], 0.95)


def test_wrong_answers_are_no_slower_within_items_for_the_slow_being_less_skilled(rng):
    found = []
    for _ in range(STUDIES):
        _, rts = draw(rng)
        slowness = group_means(rts.person, np.log(rts.value), 120)
        wrong = rng.random(len(rts.item)) < 0.2 + 0.2 * (slowness - slowness.mean())[rts.person]
        found.append(within_item_slope(rts.item, 1.0 * wrong, fit_speeds(rts).adjusted(rts)))
    assert_rate("within items", [result.p < 0.05 for result in found], 0.05)


def curve(study, method, ln_tokens, rng):
    items, human = study
    tokens, counts = np.exp(ln_tokens), np.ones(ln_tokens.shape)
    return convergence_curve(
        human[method], tokens, counts, given(items, method), rng, replace=method.robust, draws=300
    )


@pytest.mark.parametrize("runs", [5, 10, 25, 50])
def test_pure_noise_never_converges_under_robust(studies, rng, runs):
    for study in studies[:15]:
        assert converged_at(curve(study, ROBUST, rng.normal(0, 0.3, (runs, 160)), rng)) is None


def test_pure_noise_converges_under_the_papers_method(studies, rng):
    assert converged_at(curve(studies[0], PAPER, rng.normal(0, 0.3, (150, 160)), rng))


def test_the_projected_runs_are_about_those_that_converge(studies, rng):
    projected, reached = [], []
    for study in studies[:7]:
        ln_tokens = study[0].sampled(0.41, 150, rng)
        projected.append(runs_needed(curve(study, ROBUST, ln_tokens[:25], rng)[-1]))
        reached.append(converged_at(curve(study, ROBUST, ln_tokens, rng)) or 150)
    assert np.median(projected) == pytest.approx(np.median(reached), rel=0.3)


def test_the_population_looks_like_the_published_study(rng):
    items = Population.draw(np.arange(2000) // 40, rng.normal(size=2000), rng)
    rts, right = items.people(30, rng)
    speeds = fit_speeds(rts)
    paper = split_half_ceiling(rts, np.arange(1500) // 30, rng).reliability
    robust = fitted_ceiling(rts, speeds, given(items)).reliability
    assert (paper, robust) == pytest.approx((0.86, 0.83), abs=0.02)
    by_length = partial_correlation(PAPER.ln_rt(rts, speeds), items.length)
    assert by_length.r == pytest.approx(0.67, abs=0.03)
    assert right.mean() == pytest.approx(0.79, abs=0.015)
    panel = items.answers(8, rng)
    assert panel.mean() == pytest.approx(0.89, abs=0.015)
    accuracy = group_means(rts.item, right.astype(float), 2000)
    assert partial_correlation(panel.mean(axis=0), accuracy).r == pytest.approx(0.6, abs=0.07)


def test_power_grows_with_items_more_than_with_participants():
    plan = power.PowerQuestion([160, 320], [30, 60], [2], 40, r=0.327, other_r=0.197, studies=500)
    found = power.power(plan, seed=1)["power_difference"]
    assert list(found[:3]) == pytest.approx([0.45, 0.5, 0.75], abs=0.07)


def test_powers_short_cut_agrees_with_studies_of_single_trials(studies, rng):
    plan = power.PowerQuestion([160], [30], [10], 40, r=0.2, other_r=0, studies=2000)
    (row,) = power.power(plan, seed=1).itertuples()
    greedy = alignments(studies, ROBUST, lambda items: items.greedy(0.2, rng))
    assert_unbiased("r", [one.r for one in greedy], row.r, 0.003)
    assert_unbiased("width", [one.ci_high - one.ci_low for one in greedy], row.ci_width, 0.001)
    assert_unbiased("power", [one.p < 0.05 for one in greedy], row.power_r, 0.02)
    widths = [
        curve(study, ROBUST, study[0].sampled(0.2, 10, rng), rng)[-1].width
        for study in studies[:25]
    ]
    assert row.run_width == pytest.approx(np.mean(widths), rel=0.2)
    assert row.ceiling == pytest.approx(0.825, abs=0.01)
