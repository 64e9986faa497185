"""Groups of items, studies, participants and trials."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from benchmarks import calibration
from studydb.errors import StudyError
from tests.analysis.support import assert_no_bare_nan, one, planted, with_columns
from thinkcost.analysis import align, tables
from thinkcost.analysis.dataset import Dataset
from thinkcost.analysis.methods import ROBUST
from thinkcost.analysis.plain import from_frames
from thinkcost.analysis.selection import combine
from thinkcost.analysis.stats import ceiling
from thinkcost.analysis.tables.alignment import ceiling_of_task
from thinkcost.analysis.tables.groups import group_tables


@pytest.fixture(autouse=True)
def few_splits(monkeypatch):
    monkeypatch.setattr(ceiling, "FEWEST_SPLITS", 20)
    monkeypatch.setattr(ceiling, "MOST_SPLITS", 20)


def robust(data):
    found = {name: table.frame() for name, table in group_tables(data, None).items()}
    return {name: t[t.method == "robust"] if "method" in t else t for name, t in found.items()}


def test_one_lucky_group_of_twenty_is_no_finding():
    trials, samples, items = planted(seed=3)
    groups = robust(from_frames(trials, samples, items.assign(lot=items.index // 8), by="lot"))
    groups = groups["groups"]
    assert groups.p.min() < 0.05
    assert list(groups.p_holm) == pytest.approx(multipletests(groups.p, method="holm")[1])
    assert set(groups.verdict) == {"unclear"}


def test_studies_side_by_side_share_a_family_and_say_which_is_simulated():
    studies = {name: from_frames(*planted(0.1, seed=n, count=40)) for n, name in enumerate("abc")}
    studies["c"] = Dataset(replace(studies["c"].frames, simulated=True))
    found = tables.compute(combine(studies))
    groups = found["groups"].query("method == 'robust'")
    assert list(groups.p_holm) == pytest.approx(multipletests(groups.p, method="holm")[1])
    assert list(found["group_summary"].simulated) == [False, False, True]
    assert list(found["group_summary"].ceiling_r ** 2) == pytest.approx(
        list(found["group_summary"].ceiling)
    )
    assert list(found["group_models"].reply_accuracy) == [1, 1, 1]
    points = found["group_costs"].query("group == 'b'")
    assert points.human_residual.corr(points.model_residual) == pytest.approx(groups.r.iloc[1])


def test_a_tasks_ceiling_is_the_same_whichever_models_ran():
    trials, samples, items = planted(0.15, count=40)
    wordy = samples.assign(prompt_tokens=samples.thinking_tokens)
    few, other = (from_frames(trials, rows, items) for rows in (samples[:12], wordy))
    alone = one(tables.compute(few)["ceiling"], method="robust").reliability
    assert ceiling_of_task(few) == ceiling_of_task(other) == pytest.approx(alone**0.5)


def test_arbitrary_halves_leave_a_model_nothing_to_follow():
    trials, samples, items = planted(0.15)
    data = from_frames(trials, samples, items.assign(half=items.index % 2), by="half")
    row = one(robust(data)["across_groups"], model="m1")
    assert (row.times_differ, row.verdict, np.isnan(row.r_means)) == (False, "unclear", True)
    slowest, quickest = (data.groups[n].ln_rt(ROBUST) for n in (row.slowest, row.quickest))
    welch = stats.ttest_ind(slowest, quickest, equal_var=False).confidence_interval()
    assert (row.rt_ratio_low, row.rt_ratio_high) == pytest.approx(np.exp(welch))


@pytest.mark.parametrize("groups", [2, 6])
def test_a_model_that_thinks_longer_in_the_slower_groups_follows_them(groups):
    trials, samples, items = planted(0.2)
    level = samples.thinking_tokens.rank(method="first").sub(1) * groups // len(items)
    data = from_frames(trials, samples, items.assign(level=level), by="level")
    row = one(robust(data)["across_groups"], model="m1")
    assert (row.slowest, row.quickest, row.verdict) == (str(groups - 1), "0", "positive")
    if groups == 6:
        means = [
            (group.ln_rt(ROBUST).mean(), group.conditions[0].ln_tokens.mean())
            for group in data.groups.values()
        ]
        theirs = stats.pearsonr(*zip(*means, strict=True))
        assert (row.r_means, row.p, row.r_means_low) == pytest.approx(
            (*theirs, theirs.confidence_interval().low)
        )


def test_many_groups_of_two_items_give_a_ratio_without_an_endless_interval(tmp_path, monkeypatch):
    monkeypatch.setattr("thinkcost.analysis.figures.FIGURES", {})
    trials, samples, items = planted(0.2, count=40)
    samples.loc[::2, "thinking_tokens"] *= 3
    results = align(trials, samples, items.assign(pair=items.index // 2), by="pair")
    row = one(results.tables["across_groups"], method="robust")
    assert row.tokens_ratio > 1
    assert np.isnan([row.tokens_ratio_low, row.tokens_ratio_high]).all()
    assert_no_bare_nan(results.write(tmp_path).parent)


def by_participants(data, values):
    people = data.frames.participants
    return with_columns(
        data,
        participants=people.assign(
            kept=values(people.participant_id.str.split("-").str[1].map(int))
        ),
        participant_attributes=("kept",),
        settings={"by": "kept"},
    )


def test_a_small_group_of_participants_has_a_lower_r_and_ceiling_but_does_not_differ():
    data = from_frames(*planted(0.15, people=27))
    found = robust(by_participants(data, lambda number: np.where(number < 3, "few", "many")))
    (few, many), summary = found["groups"].r, found["group_summary"]
    assert (few < many - 0.08, list(summary.n_people)) == (True, [12, 96])
    assert summary.ceiling_r[0] < summary.ceiling_r[1]
    row = one(found["group_differences"], model="m1")
    assert (row.test, row.differs, row.ci_low < 0 < row.ci_high) == ("permutation", False, True)
    assert abs(row.expected_difference) > 0.08
    assert found["across_groups"].empty


def hurried(trials, which):
    """Under time pressure, responses are quick and have nothing to do with the item."""
    noise = np.exp(np.random.default_rng(0).normal(8.5, 0.3, len(trials)))
    return trials.assign(rt_ms=trials.rt_ms.mask(which, noise))


def test_participants_under_time_pressure_differ_and_match_their_own_study():
    trials, samples, items = planted(0.15)
    pressed = trials.participant_id.str.split("-").str[1].map(int) < 4
    trials = hurried(trials, pressed)
    data = by_participants(from_frames(trials, samples, items), lambda number: 1.0 * (number < 4))
    found = robust(data)
    row = one(found["group_differences"], model="m1")
    assert (row.differs, row.highest, row.lowest) == (True, "0", "1")
    alone = from_frames(trials[pressed], samples, items)
    assert one(found["groups"], group="1").r == pytest.approx(
        alone.align(*alone.conditions, ROBUST).r
    )


def test_trials_under_time_pressure_differ():
    trials, samples, items = planted(0.15, count=80)
    trials = trials.sort_values(["participant_id", "item_id"], ignore_index=True)
    pressed = np.random.default_rng(1).random(len(trials)) < 0.4
    data = from_frames(hurried(trials, pressed), samples, items)
    rows = data.frames.trials.sort_values(["participant_id", "item_id"])
    rows = rows.assign(pace=np.where(pressed, "pressed", "free")).sample(frac=1, random_state=0)
    data = with_columns(data, trials=rows, trial_attributes=("pace",), settings={"by": "pace"})
    row = one(robust(data)["group_differences"], model="m1")
    assert (data.grouped, row.differs, row.lowest) == ("trials", True, "pressed")


def test_an_age_is_split_at_its_median_and_those_without_one_are_counted():
    data = from_frames(*planted(count=40, people=13))
    data = by_participants(data, lambda number: (20.0 + number).where(number < 12))
    assert {name: group.n_people for name, group in data.groups.items()} == {
        "kept ≤ 25.5": 6,
        "kept > 25.5": 6,
    }
    assert group_tables(data, None)["groups"].omitted[0].subject == "40 of the trials"
    with pytest.raises(StudyError, match="Did you mean `kept`"):
        with_columns(data, settings={"by": "kep"})


def test_a_trials_attribute_that_never_varies_within_an_item_groups_the_items():
    data = from_frames(*planted(count=40))
    rows = data.frames.trials.assign(parity=data.frames.trials.item_id.str[-1].map(int) % 2)
    data = with_columns(data, trials=rows, trial_attributes=("parity",), settings={"by": "parity"})
    assert (data.grouped, [len(group.items) for group in data.groups.values()]) == (
        "items",
        [20, 20],
    )


def test_groups_that_do_not_differ_seldom_seem_to():
    rng = np.random.default_rng(1)
    assert calibration.null_groups(20, 8, 100, rng) <= 0.1
    assert calibration.unequal_groups(False, 60, rng) <= 0.12
