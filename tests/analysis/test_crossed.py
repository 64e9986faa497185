"""The fits by REML, against the same sums done with dense matrices."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from tests.analysis.support import one, tables_of
from tests.support.needs import shared_data
from thinkcost.analysis.stats import Responses, Undefined
from thinkcost.analysis.stats.ceiling import fitted_ceiling
from thinkcost.analysis.stats.covariates import Covariates, project
from thinkcost.analysis.stats.mixed import fit_mixed
from thinkcost.analysis.stats.speeds import fit_speeds

ITEMS = 45


def dummies(levels):
    return pd.get_dummies(levels).to_numpy(float)


def reml(y, x, *factors):
    """Fixed effects, their covariance, and the SDs of each factor and of the residual."""

    def fit(sds):
        v = np.eye(len(y)) + sum(sd**2 * z @ z.T for sd, z in zip(sds, factors, strict=True))
        weighted = np.linalg.solve(v, np.column_stack([x, y]))
        information, df = x.T @ weighted[:, :-1], len(y) - x.shape[1]
        beta = np.linalg.solve(information, x.T @ weighted[:, -1])
        variance = (y - x @ beta) @ weighted[:, -1] / df
        deviance = np.linalg.slogdet(v)[1] + np.linalg.slogdet(information)[1]
        return (
            deviance + df * np.log(variance),
            beta,
            variance * np.linalg.inv(information),
            variance,
        )

    sds = np.abs(minimize(lambda sds: fit(sds)[0], [0.7] * len(factors), tol=1e-5).x)
    _, beta, covariance, variance = fit(sds)
    return beta, covariance, np.sqrt(variance) * np.append(sds, 1)


def design(people, item_sd=0.3, speed_sd=0.3):
    rng = np.random.default_rng(people)
    item = np.append(np.arange(ITEMS), rng.integers(ITEMS, size=135))
    person = np.unique(rng.integers(people, size=len(item)), return_inverse=True)[1]
    cost, length, own = rng.normal(size=(3, ITEMS))
    y = (0.2 * cost + item_sd * own)[item] + rng.normal(0, speed_sd, people)[person]
    return Responses(person, item, np.exp(y + rng.normal(0, 0.3, len(y))), ITEMS), cost, length


@pytest.mark.parametrize("people", [8, 90], ids=["items absorbed", "participants absorbed"])
def test_costs_and_their_noise_are_those_of_items_as_fixed_effects(people):
    rts, _, length = design(people)
    costs, covariance, _ = reml(np.log(rts.value), dummies(rts.item), dummies(rts.person))
    speeds = fit_speeds(rts)
    assert speeds.item_means(rts) == pytest.approx(costs, abs=1e-5)

    blocks, some = np.arange(ITEMS) % 3, np.arange(ITEMS) > 15
    x = np.column_stack([length, dummies(blocks)])[some]
    noise = np.trace((np.eye(len(x)) - x @ np.linalg.pinv(x)) @ covariance[some][:, some])
    space = project([np.where(some, costs, np.nan)], Covariates([length], blocks))
    assert speeds.noise(space) == pytest.approx(noise, rel=1e-4)


@pytest.mark.parametrize(
    ("people", "blocks", "sds"),
    [(8, 2, (0.3, 0.3)), (90, 15, (0.3, 0.3)), (9, 15, (0, 0.3)), (30, 1, (3, 0)), (20, 1, (0, 5))],
)
def test_the_mixed_model_is_that_of_two_crossed_intercepts(people, blocks, sds):
    rts, cost, length = design(people, *sds)
    block = np.arange(ITEMS) % blocks
    x = np.column_stack([cost, length, dummies(block)])[rts.item]
    beta, covariance, sds = reml(np.log(rts.value), x, dummies(rts.person), dummies(rts.item))
    fit = fit_mixed(rts, fit_speeds(rts), cost, Covariates([length], block))
    assert (fit.slope, fit.se) == pytest.approx((beta[0], covariance[0, 0] ** 0.5), abs=1e-4)
    assert (fit.sd_participant, fit.sd_item, fit.sd_residual) == pytest.approx(sds, abs=1e-3)
    assert fit.df == ITEMS - blocks - 2


def test_times_without_noise_give_exact_costs_and_no_mixed_model():
    rts, cost, length = design(8)
    rts = rts._replace(value=np.exp(length[rts.item] + 0.1 * rts.person))
    speeds = fit_speeds(rts)
    assert np.ptp(speeds.item_means(rts) - length) < 1e-4
    with pytest.raises(Undefined, match="exactly"):
        fit_mixed(rts, speeds, cost, Covariates())


def test_with_one_trial_each_nobody_has_a_speed():
    rts, cost, _ = design(8)
    rts = rts._replace(person=np.arange(len(rts.item)))
    speeds = fit_speeds(rts)
    assert not speeds.of_trial.any()
    x = np.column_stack([cost, np.ones(ITEMS)])[rts.item]
    beta, _, sds = reml(np.log(rts.value), x, dummies(rts.item))
    fit = fit_mixed(rts, speeds, cost, Covariates())
    assert (fit.slope, fit.sd_item, fit.sd_residual) == pytest.approx((beta[0], *sds), abs=1e-4)
    assert np.isnan(fit.sd_participant)


def test_participants_with_few_items_leave_those_items_their_effects():
    """On a real design, tokens that equal each item's true effect align as far as noise allows."""
    trials, rng = pd.read_csv(shared_data("garden-path") / "trials.csv"), np.random.default_rng(1)
    (item, ids), person = pd.factorize(trials.item_id), pd.factorize(trials.participant_id)[0]
    effect = rng.normal(0, 0.3, len(ids))
    ln_rt = (
        8 + effect[item] + rng.normal(0, 0.28, len(item))[person] + rng.normal(0, 0.36, len(item))
    )
    samples = pd.DataFrame({"item_id": ids, "thinking_tokens": np.exp(6 + effect)})
    found = tables_of(trials.assign(rt_ms=np.exp(ln_rt)), samples)
    paper, robust = found["alignment"].r
    assert robust > paper > 0.88
    assert one(found["ceiling"], method="robust").reliability == pytest.approx(robust**2, abs=0.02)


@given(
    st.lists(
        st.tuples(st.integers(0, 4), st.integers(0, 5), st.sampled_from([1, 2, 4, 9])), max_size=30
    )
)
def test_odd_designs_give_numbers_or_a_reason(trials):
    person, item, rt = np.array(trials, np.intp).reshape(-1, 3).T
    rts = Responses(np.unique(person, return_inverse=True)[1], item, 1.0 * rt, 6)
    speeds = fit_speeds(rts)
    assert np.isfinite(speeds.item_means(rts)[item]).all()
    for compute in (
        lambda: fitted_ceiling(rts, speeds, Covariates())[:3],
        lambda: fit_mixed(rts, speeds, np.arange(6.0) ** 2, Covariates())[:8],
    ):
        try:
            assert np.isfinite(compute()).all()
        except Undefined as reason:
            assert str(reason)  # noqa: PT017
