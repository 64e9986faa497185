"""Any design and any lab's data: covariates, groups, formats, and what exclusions leave."""

import numpy as np
import pandas as pd
import pingouin
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from studydb.design.items import Item
from studydb.errors import StudyError
from studydb.settings.analysis import Variant
from tests.analysis.support import drawn, item_frame, one, rows_for, store, tables_of
from tests.support.studies import configure
from thinkcost.analysis import tables
from thinkcost.analysis.methods import ROBUST
from thinkcost.analysis.plain import from_frames
from thinkcost.analysis.selection import combine, load

A = {"model": "sim-a", "condition": "greedy"}


@pytest.fixture(scope="module")
def items():
    rng = np.random.default_rng(0)
    return item_frame(surprisal=rng.normal(size=80), source=rng.choice(["art", "fresh", "web"], 80))


@pytest.fixture(scope="module")
def rows(items):
    return drawn(items)


def points(found, items):
    costs = found["item_costs"].query("model == 'sim-a' and condition == 'greedy'")
    return costs.merge(found["items"][["item_id", "human_cost_paper"]]).merge(items)


def test_attributes_are_held_constant_and_items_without_them_counted(items, rows):
    items = items.assign(surprisal=items.surprisal.mask(items.index < 3))
    items.loc[3, "source"] = None
    found = tables_of(*rows, items, covariates=["surprisal", "source"])
    costs = pd.get_dummies(
        points(found, items).dropna(subset="source"), columns=["source"], dtype=float
    )
    held = ["length", "surprisal", "source_art", "source_web"]
    theirs = pingouin.partial_corr(costs, "human_cost_paper", "model_cost", held).iloc[0]
    ours = one(found["alignment"], **A, method="paper")
    assert (ours.n_items, ours.covariates, ours.r) == pytest.approx((76, 4, theirs["r"]))
    assert one(found["mixed"], **A).df == 76 - 2 - 5
    assert one(found["counts"], level="items", outcome="no_covariate").n == 4


def test_the_surface_baseline_takes_away_an_alignment_that_only_reads_the_form():
    rng = np.random.default_rng(3)
    shared = rng.integers(6, size=80)
    option = [
        " ".join(["same"[:3] + str(n) if n < k else f"own{n}" for n in range(6)]) for k in shared
    ]
    items = item_frame(option_a=" ".join(f"sam{n}" for n in range(6)), option_b=option)
    trials, samples = drawn(items, r=[0, 0.6])
    form = pd.Series(np.exp(0.25 * shared), items.item_id)
    trials["rt_ms"] *= trials.item_id.map(form) / 3
    samples["thinking_tokens"] *= samples.item_id.map(form) ** np.where(
        samples.model == "sim-a", 2, 0
    )
    found = tables_of(trials, samples, items)
    reader, thinker = (one(found["surface"], model=m, method="robust") for m in ("sim-a", "sim-b"))
    assert (reader.r_before > 0.6, reader.verdict, thinker.verdict) == (True, "unclear", "positive")
    assert one(found["surface_fit"], method="robust").r_squared > 0.7


def test_groups_are_aligned_within_and_across(items, rows):
    trials, samples = rows
    fresh = samples.item_id.isin(items.item_id[items.source == "fresh"]) & (
        samples.model == "sim-a"
    )
    tokens = samples.thinking_tokens.mask(fresh, 10**5 // samples.thinking_tokens)
    found = tables_of(trials, samples.assign(thinking_tokens=tokens), items, by="source")
    costs = points(found, items)
    for source, own in costs.groupby("source"):
        theirs = pingouin.partial_corr(own, "human_cost_paper", "model_cost", "length").iloc[0]
        assert one(found["groups"], **A, group=source, method="paper").r == pytest.approx(
            theirs["r"]
        )
    differing = one(found["group_differences"], **A, method="robust")
    assert (differing.differs, differing.lowest, differing.df) == (True, "fresh", 2)
    assert not one(found["group_differences"], model="sim-b", method="robust").differs
    assert np.isnan(one(found["across_groups"], **A, method="paper").r_means)  # three points
    whole = found["items"].set_index("item_id").human_cost_robust
    parts = found["group_costs"]
    assert list(parts.human_cost_robust) == pytest.approx(list(parts.item_id.map(whole)))


def test_studies_side_by_side_keep_their_own_results(items, rows):
    sums = item_frame(40, options=0)
    means = rows[0].groupby("item_id", as_index=False).rt_ms.median()
    studies = {
        "stories": from_frames(*rows, items, covariates=["surprisal"]),
        "sums": from_frames(*drawn(sums, r=[0.3, 0.2, 0.1], seed=2), sums),
        "means": from_frames(means, rows[1][["model", "item_id", "thinking_tokens"]]),
    }
    found = tables.compute(combine(studies))
    for name, data in studies.items():
        own = found["groups"].set_index("group").loc[name].reset_index(drop=True)
        alone, adjusted = tables.compute(data)["alignment"], ["p_holm", "verdict"]
        pd.testing.assert_frame_equal(own.drop(columns=adjusted), alone.drop(columns=adjusted))
    assert list(found["group_summary"].held_constant) == [
        "prompt length, surprisal, block",
        "prompt length, answer length",
        "",
    ]
    assert set(found["across_groups"].model) == {"sim-a", "sim-b"}  # the ensembles differ
    assert "alignment" not in found


def test_a_study_takes_covariates_groups_and_subsets_from_its_settings(make_study):
    stored = [
        Item(
            f"i{n}",
            (f"Story {'very ' * (n % 7)}{n}.",),
            ("Yes", "No"),
            "A",
            1,
            attributes={"source": ["art", "fresh"][n % 2], "year": 2000.0 + n % 3},
        )
        for n in range(36)
    ]
    study = make_study(stored)
    store(study, *rows_for(study))
    configure(study, analysis={"covariates": ["year"], "by": "source"})
    data = load(study)
    assert (data.held_constant(ROBUST), list(data.groups)) == (
        ["prompt length", "year"],
        ["art", "fresh"],
    )
    assert list(load(study, by="year").groups) == ["2000", "2001", "2002"]
    variant = Variant(where={"source": "fresh", "year": [2000, 2001]}, covariates=[])
    part = load(study, variant=variant)
    assert (len(part.items), part.covariates) == (12, ())
    assert set(tables.changes(data, part).n_items_variant) == {12}
    with pytest.raises(StudyError, match=r"no column `yaer`\. Did you mean `year`"):
        load(study, variant=Variant(covariates=["yaer"]))
    with pytest.raises(StudyError, match="`new`, which no item has as its `source`"):
        load(study, variant=Variant(where={"source": "new"}))


def test_no_verdict_is_given_on_a_remnant_unasked(items, rows, make_study):
    slow = rows[0].assign(rt_ms=rows[0].rt_ms * 6)
    found = tables_of(slow, rows[1], items)
    loss = one(found["losses"])
    assert (loss.rule, loss.setting, loss.value) == ("away", "exclusions.max_rt_ms", 120_000)
    for name in ("alignment", "comparisons", "mixed", "surface"):
        assert set(found[name].verdict) == {"withheld"}, name
    accepted = tables_of(slow, rows[1], items, max_excluded_share=1)
    assert not one(accepted["losses"]).withheld
    assert "withheld" not in set(accepted["alignment"].verdict)

    study = make_study(blocks=1, block_size=20)
    store(study, *rows_for(study))
    strict = tables.compute(load(study, variant=Variant(exclusions={"min_rt_ms": 9000})))
    assert not one(strict["losses"]).withheld


def test_failed_requests_and_a_covariate_that_few_have_leave_a_remnant_too(items, rows):
    rare = items.assign(surprisal=items.surprisal.mask(items.index < 40))
    failed = rows[1].assign(status=rows[1].status.mask(rows[1].item_id < "i0040", "error"))
    for rule, found in {
        "no_covariate": tables_of(*rows, rare, covariates=["surprisal"]),
        "error": tables_of(rows[0], failed, items),
    }.items():
        assert set(found["losses"].rule) == {rule}
        assert set(found["alignment"].verdict) == {"withheld"}


def test_a_model_that_mostly_hit_its_cap_has_no_verdict_and_leaves_the_ensemble(items):
    trials, samples = drawn(items, r=[0.6, 0.6, 0.6])
    capped = (samples.model == "sim-c") & (samples.item_id > "i0029")
    found = tables_of(
        trials, samples.assign(status=samples.status.mask(capped, "truncated")), items
    )
    robust = found["alignment"].query("method == 'robust'")
    assert list(robust.verdict) == ["positive", "positive", "withheld", "positive"]
    assert (one(found["losses"]).setting, one(found["losses"]).n_lost) == ("max_tokens", 50)
    assert one(robust, model="ensemble").n_items == 80
    assert list(found["models"].in_ensemble) == [True, True, False]
    assert one(found["omitted"], table="alignment").subject == "sim-c in the ensemble"


def test_a_share_of_the_ceiling_is_given_only_where_it_means_something(items):
    found = tables_of(*drawn(items, r=[0.6, -0.6]), items)["alignment"].query("method == 'robust'")
    assert list(found.share.notna()[:2]) == [True, False]
    trials, samples = drawn(items, r=[0.8], people=3)
    times = np.log(trials.rt_ms).groupby(trials.item_id).mean()
    samples["thinking_tokens"] = samples.item_id.map(np.exp(times)) + samples.thinking_tokens
    assert tables_of(trials, samples, items)["alignment"].share.isna().all()


def test_every_model_is_in_the_headline_and_holm_covers_just_those(items):
    trials, samples = drawn(items, r=[0, 0.7], runs=[2, 2])
    found = tables_of(trials, samples.query("model == 'sim-a' or condition != 'greedy'"), items)
    headline = found["alignment"].query("method == 'robust' and headline")
    assert list(headline.condition) == ["greedy", "hot", "recommended"]
    assert list(headline.p_holm) == pytest.approx(pingouin.multicomp(headline.p, method="holm")[1])


def test_four_options_vote_by_plurality_and_show_a_liking_for_the_first_place():
    items = item_frame(40, options=4, answer="B")
    trials, samples = drawn(items, r=[0.5])
    # Right in two rotations, which is no majority; and in three of the four, the first place.
    turns = [samples.assign(rotation=r, choice=c, status="answered") for r, c in enumerate("ABBD")]
    row = one(tables_of(trials, pd.concat(turns), items)["models"])
    assert (row.accuracy, row.share_a, row.share_first, row.chance_first) == (1, 0.25, 0.75, 0.25)


def test_typed_answers_vote_by_their_value_and_hold_their_length_constant():
    items = item_frame(40, options=0)
    trials, samples = drawn(items, r=[0.5])
    given = [samples.item_id.map(items.set_index("item_id").answer)] * 2 + [
        "1,000",
        "1000",
        "1000.0",
    ]
    runs = [samples.assign(run=run, choice=c, status="answered") for run, c in enumerate(given)]
    found = tables_of(trials, pd.concat(runs), items)
    assert (one(found["models"]).accuracy, one(found["models"]).n_choices) == (0, 0)
    assert set(found["alignment"].covariates) == {2}
    first_key = tables_of(trials.assign(rt_ms=trials.first_key_ms), samples, items)["alignment"]
    check = found["sensitivity"].query("check == 'first_key'")
    assert list(check.r) == pytest.approx(list(first_key.r), abs=0.01)


def test_what_bare_data_cannot_give_is_left_out_with_the_reason(rows):
    found = tables_of(
        rows[0][["item_id", "rt_ms"]], rows[1][["model", "item_id", "thinking_tokens"]]
    )
    assert set(found["alignment"].covariates) == {0}
    assert set(found["models"].length_covariate) == {"none"}
    assert (len(found["ceiling"]), len(found["mixed"])) == (2, 2)
    assert set(found["models"].condition) == {"imported"}
    assert (len(found["comparisons"]), found["models"].in_ensemble.all()) == (2, True)
    assert "people" not in set(found["counts"].level)
    reasons = found["omitted"].groupby("table").reason.first()
    assert reasons["errors"] == "the trials do not say which answers were correct"
    assert reasons["surface"] == "the items have no text"
    assert not {"effort", "wordings", "budgets", "groups", "convergence"} & set(reasons.index)


@pytest.mark.parametrize(
    ("frame", "change", "message"),
    [
        (
            0,
            lambda f: f.rename(columns={"rt_ms": "rt"}),
            "has no column rt_ms. Its columns",
        ),
        (
            0,
            lambda f: f.assign(rt_ms="slow"),
            "row 0: column 'rt_ms' holds 'slow', which is not a n",
        ),
        (0, lambda f: f.assign(correct="Paris"), "'Paris', which is not a score"),
        (0, lambda f: f.assign(choice="q"), "holds 'q', but it must be"),
        (0, lambda f: f.assign(item_id="x"), "'x', which is not one of the items"),
        (0, lambda f: f.to_dict(), "must be a pandas DataFrame, not dict"),
        (1, lambda f: f.assign(model="m"), "row 0 too, with other values"),
        (1, lambda f: f.assign(status="ok"), "'ok', but it must be one of answered"),
        (1, lambda f: f.assign(temperature=f.index), "temperature differs from the earlier rows"),
        (1, lambda f: f.assign(version=f.index % 2), "two versions of sim-a, greedy"),
        (2, lambda f: f.assign(block=f.block - 1), "'i0000', which is in no block from 1 up"),
        (2, lambda f: pd.concat([f, f]), "row 80: .* 'i0000', which appears twice"),
    ],
)
def test_plain_frames_that_are_wrong_say_where(items, rows, frame, change, message):
    frames = [*rows, items]
    frames[frame] = change(frames[frame])
    with pytest.raises(StudyError, match=message):
        from_frames(*frames)


def test_a_time_out_in_plain_frames_is_no_answer(items, rows):
    trials, samples = rows
    late = trials.index % 10 == 0
    timed_out = trials.assign(
        choice=trials.choice.mask(late), rt_ms=trials.rt_ms.mask(late, 30_000)
    )
    data = from_frames(timed_out, samples, items)
    assert len(data.trials) == (~late).sum()
    assert 30_000 not in set(data.trials.rt_ms)
    with pytest.raises(StudyError, match="scored as correct"):
        from_frames(timed_out.assign(correct=True), samples, items)


def test_plain_frames_spell_things_as_an_import_may(items, rows):
    trials, samples = rows
    spelled = samples.rename(columns={"thinking_tokens": "reasoning_tokens"}).assign(
        status=samples.status.replace("answered", "stop"),
        condition=np.where(samples.index % 2, "Greedy", "greedy"),
    )
    ours, theirs = (from_frames(trials, each, items).frames.samples for each in (samples, spelled))
    pd.testing.assert_frame_equal(ours, theirs)


def test_a_column_of_plain_frames_can_describe_participants_trials_or_samples(items, rows):
    trials, samples = rows
    trials = trials.assign(group=trials.participant_id.str[-1:] < "5", half=trials.index % 2)
    found = from_frames(trials, samples.assign(depth=samples.index), items, by="group").frames
    assert (found.participant_attributes, found.sample_attributes) == (("group",), ("depth",))
    assert from_frames(trials, samples, items, by="half").frames.trial_attributes == ("half",)


def test_choices_in_plain_frames_are_read_one_way_throughout(items, rows):
    trials, samples = rows
    numbered = trials.assign(choice=trials.choice.map({"A": 1, "B": 2}))
    data = from_frames(numbered, samples, items.assign(option_a="2", option_b="5"))
    assert list(data.trials.choice) == list(trials.choice)


def test_without_items_the_trials_own_blocks_count_only_if_they_are_the_items(items, rows):
    trials, samples = rows[0].merge(items[["item_id", "block"]]), rows[1]
    from_zero = from_frames(trials.assign(block=trials.block - 1), samples)
    assert list(from_zero.blocks) == list(items.block)
    grouped = from_frames(trials, samples.merge(items[["item_id", "source"]]), by="source")
    assert list(grouped.items.source) == list(items.source)
    assert set(from_frames(trials.assign(block=trials.index % 3), samples).blocks) == {1}


def test_plain_frames_as_analysts_hold_them_give_the_same_results(items, rows):
    trials, samples = rows
    words = trials.choice.map({"A": "it is a.", "B": "It is B."})
    trials = trials.assign(item_id=trials.item_id.str[1:].astype(float), choice=words)
    trials = trials.assign(rt_s=trials.pop("rt_ms") / 1000, excluded=False)
    trials = pd.concat([trials, trials[:5].assign(rt_s=np.nan)]).astype(
        {"participant_id": "category"}
    )
    samples = samples.assign(item_id=samples.item_id.str[1:].astype(int)).convert_dtypes()
    indexed = items.assign(item_id=items.index.astype(str), block="b" + items.block.astype(str))
    found = tables_of(trials, samples.drop(columns=["run", "status"]), indexed.set_index("item_id"))
    clean = tables_of(*rows, items)
    for name in ("alignment", "errors", "mixed", "counts"):
        pd.testing.assert_frame_equal(found[name], clean[name], rtol=1e-4)


@settings(max_examples=12)
@given(st.data())
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_odd_studies_give_every_table_with_no_infinite_value(data):
    count, options = data.draw(st.sampled_from([1, 5, 12])), data.draw(st.sampled_from([0, 2, 5]))
    items = item_frame(count, options, block_size=6, kind=np.arange(count) // 7)
    experiments = {"wordings": 1, "thinking_off": True, "budgets": [1, 300]}
    frames = [*drawn(items, runs=[2], people=data.draw(st.integers(1, 3)), **experiments), items]
    optional = {
        "participant_id",
        "choice",
        "prompt_tokens",
        "status",
        "context",
        "word_count",
        "block",
    }
    dropped = data.draw(st.sets(st.sampled_from(sorted(optional))))
    for n in (0, 1):
        frames[n] = frames[n].sample(
            frac=data.draw(st.sampled_from([0, 0.3, 1, 1])), random_state=1
        )
    if data.draw(st.booleans()):
        frames[0] = frames[0].assign(rt_ms=5000)
    frames = [frame.drop(columns=list(dropped), errors="ignore") for frame in frames]
    found = tables_of(*frames, by="kind", covariates=data.draw(st.sampled_from([[], ["kind"]])))
    assert len(found) == 39
    for name, table in found.items():
        assert not np.isinf(table.select_dtypes(float)).any(axis=None), name
