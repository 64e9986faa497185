"""The flag for a participant who is unlike the others."""

import numpy as np
import pytest

from benchmarks import calibration
from studydb.participants.unlike import unlike_the_others
from tests.analysis.support import one, planted, tables_of


@pytest.fixture
def rows():
    """Three of twenty participants press a random key after 1 to 3 s."""
    trials, samples, items = planted(0.2, count=40, people=20)
    rng, random = np.random.default_rng(1), trials.participant_id.isin(["p1-0", "p1-1", "p1-2"])
    trials.loc[random, "choice"] = rng.choice(["A", "B"], random.sum())
    trials.loc[random, "rt_ms"] = rng.integers(1000, 3000, random.sum())
    correct = trials.choice == trials.item_id.map(items.set_index("item_id").answer)
    return trials.assign(correct=correct, excluded=""), samples, items


def test_random_keys_are_flagged_and_not_excluded(rows):
    found = tables_of(*rows)
    assert list(found["participant_checks"].query("unlike").participant_id) == [
        "p1-0",
        "p1-1",
        "p1-2",
    ]
    assert found["exclusions"].empty
    assert one(found["sensitivity"], check="unflagged", method="robust").verdict == "positive"


def test_times_are_correlated_with_the_other_participants_means(rows):
    trials, _, items = rows
    ln_rt = np.log(trials.pivot_table("rt_ms", "item_id", "participant_id"))
    expected = ln_rt["p1-7"].corr(ln_rt.drop(columns="p1-7").mean(axis=1))
    row = one(unlike_the_others(trials, items), participant_id="p1-7")
    assert (row.rt_r, row.chance, row.n_trials) == (pytest.approx(expected), 0.5, 40)


def test_nobody_is_flagged_where_everyone_is_near_chance_or_nothing_is_scored(rows):
    trials, _, items = rows
    for correct in (np.arange(len(trials)) // 20 % 2 == 0, np.nan):
        assert not unlike_the_others(trials.assign(correct=correct), items).testable.any()
    assert unlike_the_others(trials[:0], items).empty


def test_several_right_options_raise_chance(rows):
    trials, _, items = rows
    items = items.assign(option_c="Perhaps.", option_d="Never.", answer="A|B|C")
    assert set(unlike_the_others(trials, items).chance) == {0.75}


def test_most_random_responders_are_flagged_and_few_honest_ones():
    random, honest = calibration.flagged(20, np.random.default_rng(1))
    assert (random > 0.9, honest < 0.02) == (True, True)
