"""Deadlines are never stored as response times, and what the rules will drop is said."""

import numpy as np
import pandas as pd
import pytest

from studydb.design.items import Item
from studydb.io.imports import piles, stored
from tests.support.needs import shared_data
from thinkcost.analysis.plain import from_frames

QUESTIONS = [Item(f"q{n}", (), (), "", 1) for n in range(1, 21)]


@pytest.fixture
def importer(make_importer):
    return make_importer(QUESTIONS)


def trials(times):
    """Twenty for each participant."""
    n = np.arange(len(times))
    return pd.DataFrame(
        {"participant_id": n // 20, "item_id": [f"q{i % 20 + 1}" for i in n], "rt_ms": times}
    )


def pile_in(times):
    rows = trials(times)
    return piles.at_a_limit(rows["rt_ms"], rows["participant_id"], rows["item_id"])


def test_a_column_called_timeout_marks_them(importer):
    rows = "p1,q1,20,False,1,12\np1,q2,60,True,0,1\np1,q3,30,False,1,7\np2,q2,40,False,1,15\n"
    importer("humans", "participant_id,item_id,rt_s,timeout,correct,response\n" + rows)
    assert importer.trials("rt_ms") == [(20_000,), (30_000,), (40_000,)]


def test_a_column_of_time_limits_marks_none(importer):
    importer("humans", "participant_id,item_id,rt_ms,timeout\np1,q1,800,1\np1,q2,1500,2\n")
    assert len(importer.trials()) == 2


def test_times_that_pile_up_are_excluded_whatever_marks_them(importer):
    times = np.random.default_rng(1).lognormal(np.log(40_000), 0.5, 100).round()
    rows = trials(times.clip(max=60_000)).assign(flag=times > 60_000)

    def kept():
        return sorted(time for time, reason in importer.trials("rt_ms", "excluded") if not reason)

    importer("humans", rows.to_csv(index=False), "--deadline=60000")
    assert len(importer.trials()) == (times < 60_000).sum()
    assert "times pile up at 60,000 ms" in importer("humans", rows.to_csv(index=False))
    assert (len(importer.trials()), kept()) == (100, sorted(times[times < 60_000]))
    importer("humans", rows.to_csv(index=False), "--deadline=inf")
    assert len(kept()) == 100


def test_one_groups_deadline_spares_the_other_in_plain_frames_too():
    rng = np.random.default_rng(2)
    times = rng.lognormal(np.log(2500), 0.4, 400)
    late = (times > 3000) & (np.arange(400) < 200)
    rows = trials(np.where(late, rng.uniform(3000, 3016, 400), times).round())
    samples = pd.DataFrame({"item_id": ["q1"], "thinking_tokens": [9]})
    marked = from_frames(rows, samples).frames.trials["excluded"] == "timeout"
    assert marked[late].all()
    assert marked[~late].sum() <= 1
    assert set(from_frames(rows.assign(timeout=False), samples).frames.trials["excluded"]) == {""}


def test_a_real_studys_deadline_is_found():
    rows = pd.read_csv(shared_data("garden-path") / "trials.csv")
    pile = piles.at_a_limit(rows["rt_ms"], rows["participant_id"], rows["item_id"])
    assert pile.min() == 5000
    assert len(pile) > 0.99 * rows["rt_ms"].between(5000, 5020).sum()
    rest = rows.drop(index=pile.index)
    assert piles.at_a_limit(rest["rt_ms"], rest["participant_id"], rest["item_id"]).min() == 6000


@pytest.mark.parametrize("step", [1, 100 / 6, 100, 1000])
def test_ordinary_times_make_no_pile_whatever_the_clock(step):
    rng = np.random.default_rng(3)
    for count in (8, 40, 400, 4000):
        for median in (600, 5000, 60_000):
            times = rng.lognormal(np.log(median), 0.4, count)
            assert pile_in(np.ceil(times / step) * step).empty


@pytest.mark.parametrize("each", [1, 3, 8])
def test_whole_seconds_beside_finer_times_make_no_pile(each):
    rng, n = np.random.default_rng(4), np.arange(200 * each)
    whose, items = pd.Series(n // each), pd.Series(n % 8)
    for median in (2000, 6000, 20_000):
        fine = rng.lognormal(np.log(median), 0.5, len(n)).round()
        coarse = fine.round(-3)
        logged_late = coarse + rng.integers(0, 4, len(n))
        for times in (
            logged_late,
            np.where(n > 0, coarse, 2003),
            np.where(whose % 2, coarse, fine),
        ):
            assert piles.at_a_limit(pd.Series(times), whose, items).empty


@pytest.mark.parametrize("rounded", [np.floor, np.ceil])
def test_whole_seconds_that_stop_short_are_asked_about(importer, rounded):
    times = np.random.default_rng(6).lognormal(np.log(3000), 0.4, 600)
    cut, whole = (1000 * rounded(each / 1000) for each in (times.clip(max=5000), times))
    content = trials(cut).to_csv(index=False)
    assert "give --deadline 5000 if these are time-outs" in importer.refusal("humans", content)
    importer("humans", content, "--deadline=5000")
    assert len(importer.trials()) == (cut < 5000).sum()
    samples = pd.DataFrame({"item_id": ["q1"], "thinking_tokens": [9]})
    for rows in trials(whole), trials(cut).assign(timeout=False):
        assert set(from_frames(rows, samples).frames.trials["excluded"]) <= {"", "anticipation"}


def test_skipped_time_outs_are_counted_once_or_else_not_at_all(importer):
    def counted(rows):
        importer("humans", "participant_id,item_id,rt_ms,correct\n" + rows)
        with importer.study.read() as db:
            return stored.skipped_time_outs(db)

    first = "p1,q1,,\np1,q1,900,1\np1,q2,,\np1,q2,,0\n"  # each item follows a fixation
    assert counted(first) == counted(first) == 1
    grown = first + "p2,q1,800,1\np2,q2,,0\np2,q3,,0\n"
    assert counted(grown) == 3
    assert counted(grown + "p2,q4,700,1\n") is None


def test_time_outs_that_were_taken_out_beforehand_are_not_counted_as_none(importer):
    header = "participant_id,item_id,rt_ms,response,correct\n"
    importer("humans", header + "p1,q1,900,f,1\np1,q2,,,0\n")
    importer("humans", header + "p2,q1,800,f,1\np2,q2,3000,None,0\n", "--where=response!=None")
    with importer.study.read() as db:
        assert stored.skipped_time_outs(db) is None


def test_each_groups_deadline_is_found(importer):
    times = np.random.default_rng(5).lognormal(np.log(3000), 0.4, 400).round()
    deadlines = np.repeat([3000, 4000], 200)
    importer("humans", trials(times.clip(max=deadlines)).to_csv(index=False))
    kept = [time for time, reason in importer.trials("rt_ms", "excluded") if not reason]
    assert sorted(kept) == sorted(times[times < deadlines])


def test_the_advice_on_withheld_responses_gives_the_right_mean(importer):
    content = "participant_id,item_id,rt_ms,response,correct\n"
    content += "p1,q1,400,left,1\np1,q2,2000,None,1\np1,q3,500,right,1\n"
    said = importer.refusal("humans", content)
    assert "--where response!=None" in said
    assert "--column" not in said
    importer("humans", content, "--where", "response!=None")
    assert importer.trials("rt_ms") == [(400,), (500,)]


def test_the_import_says_what_the_rules_drop_from_a_slow_task(importer):
    rows = "p1,q1,20,1\np1,q2,130,1\np1,q3,60,1\np2,q1,25,1\np2,q2,110,1\np2,q3,50,0\n"
    said = importer("humans", "participant_id,item_id,rt_s,correct\n" + rows)
    assert "The rules exclude 3 of the study's 6 trials" in said
    assert "max_rt_ms, 120,000 (away)" in said
