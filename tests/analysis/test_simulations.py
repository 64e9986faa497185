"""Seeded simulations: the statistics find what was planted, as often as they claim to."""

import numpy as np
import pytest

from thinkcost.analysis.methods import METHODS, PAPER, ROBUST
from thinkcost.analysis.simulation import power
from thinkcost.analysis.simulation.population import Population
from thinkcost.analysis.stats.correlation import partial_correlation, williams
from thinkcost.analysis.stats.estimates import group_means, within_item_slope
from thinkcost.analysis.stats.resampling import converged_at, convergence_curve, runs_needed

STUDIES = 1000
BLOCKS = np.arange(160) // 40
# Robust costs hold less of people's noise: their reliability is 0.83, against 0.745.
RELIABILITY = 0.146**2 / (0.146**2 + (0.36**2 + 0.08**2 * 0.74) / 30)


def draw(rng, blocks=BLOCKS):
    population = Population.draw(blocks, rng.normal(size=len(blocks)), rng)
    return population, *population.people(30, rng)


@pytest.fixture(scope="module")
def studies():
    """The paper's design, many times: each study's population and people's costs by method."""
    rng = np.random.default_rng(1)
    drawn = (draw(rng) for _ in range(STUDIES))
    return [(items, {m: m.human_cost(rts) for m in METHODS}) for items, rts, _ in drawn]


@pytest.fixture
def rng():
    return np.random.default_rng(2)


def alignments(studies, method, model):
    return [
        partial_correlation(human[method], model(items), method.covariates(BLOCKS, items.length))
        for items, human in studies
    ]


@pytest.mark.parametrize("planted", [0.2, 0.55])
def test_planted_correlations_are_recovered_and_covered(studies, rng, planted):
    for method, truth in ((PAPER, planted), (ROBUST, planted * np.sqrt(RELIABILITY / 0.745))):
        found = alignments(studies, method, lambda items: items.greedy(planted, rng))
        mean = np.mean([result.r for result in found])
        covered = np.mean([result.ci_low < truth < result.ci_high for result in found])
        print(f"{method.name}: truth {truth:.3f}, mean r {mean:.3f}, covered {covered:.1%}")
        assert mean == pytest.approx(truth, abs=0.012)
        assert covered == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_a_model_that_tracks_only_length_is_rarely_significant(studies, rng, method):
    found = alignments(studies, method, lambda items: items.length + rng.normal(0, 0.4, 160))
    rate = np.mean([result.p < 0.05 for result in found])
    print(f"{method.name}: false positives {rate:.1%}")
    assert rate == pytest.approx(0.05, abs=0.02)


def test_drift_between_blocks_fools_only_the_papers_method(studies, rng):
    def drifting(_items):
        return rng.normal(0, 0.3, 4)[BLOCKS] + rng.normal(0, 0.4, 160)

    paper, robust = (
        np.mean([result.p < 0.05 for result in alignments(studies, method, drifting)])
        for method in METHODS
    )
    print(f"false positives: paper {paper:.1%}, robust {robust:.1%}")
    assert robust == pytest.approx(0.05, abs=0.02)
    assert paper > 0.09


def test_williams_and_zou_hold_their_level_for_equal_models(studies, rng):
    found = [
        williams(
            human[ROBUST],
            items.greedy(0.33, rng),
            items.greedy(0.33, rng),
            ROBUST.covariates(BLOCKS, items.length),
        )
        for items, human in studies
    ]
    assert np.mean([result.p < 0.05 for result in found]) == pytest.approx(0.05, abs=0.02)
    covered = np.mean([result.ci_low < 0 < result.ci_high for result in found])
    assert covered == pytest.approx(0.95, abs=0.02)


def curve(study, method, ln_tokens, rng):
    items, human = study
    covariates = method.covariates(BLOCKS, items.length)
    tokens, counts = np.exp(ln_tokens), np.ones(ln_tokens.shape)
    return convergence_curve(
        human[method], tokens, counts, covariates, rng, replace=method.robust, draws=300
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


def test_the_ceilings_interval_covers_its_reliability(rng):
    found = []
    for _ in range(300):
        items, rts, _ = draw(rng)
        covariates = ROBUST.covariates(BLOCKS, items.length)
        found.append(ROBUST.ceiling(rts, np.arange(120) // 30, covariates, rng, 50))
    covered = np.mean([result.ci_low < RELIABILITY < result.ci_high for result in found])
    print(f"ceiling: covered {covered:.1%}")
    assert covered == pytest.approx(0.95, abs=0.035)


def test_the_population_looks_like_the_published_study(rng):
    blocks = np.arange(4000) // 40
    items, rts, right = draw(rng, blocks)
    groups, covariates = np.arange(3000) // 30, ROBUST.covariates(blocks, items.length)
    paper, robust = (m.ceiling(rts, groups, covariates, rng, 20).reliability for m in METHODS)
    assert (paper, robust) == pytest.approx((0.86, 0.83), abs=0.02)
    assert partial_correlation(PAPER.human_cost(rts), items.length).r == pytest.approx(
        0.67, abs=0.03
    )
    assert right.mean() == pytest.approx(0.79, abs=0.01)
    panel = items.answers(8, rng)
    assert panel.mean() == pytest.approx(0.89, abs=0.01)
    accuracy = group_means(rts.item, right.astype(float), 4000)
    assert partial_correlation(panel.mean(axis=0), accuracy).r == pytest.approx(0.6, abs=0.07)
    # Hard items are slow and often wrong, but on one item a wrong answer is no slower.
    slope = within_item_slope(rts.item, 1.0 - right, np.log(rts.value))
    assert slope.slope == pytest.approx(0, abs=0.015)


def test_power_grows_with_items_more_than_with_people():
    def chance(items, people):
        plan = power.Plan([items], [people], [2], 40, r=0.327, other_r=0.197, studies=300)
        return power.power(plan, seed=1)["power_difference"].item()

    found = [chance(160, 30), chance(160, 60), chance(320, 30)]
    assert found == pytest.approx([0.45, 0.5, 0.75], abs=0.09)
