"""Thinking tokens against their rivals."""

import numpy as np
import pandas as pd
import pingouin
import pytest

from studydb.errors import StudyError
from tests.analysis.support import one, planted, read, rows_for, store, with_columns
from thinkcost.analysis import analyze
from thinkcost.analysis.methods import ROBUST
from thinkcost.analysis.plain import from_frames
from thinkcost.analysis.predictors import rivals
from thinkcost.analysis.tables.predictors import predictors
from thinkcost.analysis.verdicts import Judge


def table_of(data):
    return predictors(data, Judge(data), {})


@pytest.mark.parametrize(
    ("tokens", "rival", "finding"),
    [(0.15, 0, "tokens"), (0, 0.15, "predictor"), (0.15, -0.15, "both"), (0, 0, "neither")],
)
def test_what_was_planted_is_found(tokens, rival, finding):
    data = from_frames(*planted(tokens, rival, seed=3), predictors=["rival"])
    assert one(table_of(data).frame(), predictor="rival").finding == finding


def test_a_rival_that_nearly_equals_the_tokens_shares_their_effect():
    trials, samples, items = planted(0.15)
    twin = np.log(samples.thinking_tokens) + np.random.default_rng(0).normal(0, 0.01, len(items))
    data = from_frames(trials, samples, items.assign(twin=twin), predictors=["twin"])
    assert one(table_of(data).frame(), predictor="twin").finding == "shared"


def test_the_three_correlations_are_pingouins_on_the_items_that_have_the_rival():
    trials, samples, items = planted(0.1, 0.1)
    items.loc[:9, "rival"], items.loc[10:19, "rival"] = np.nan, 0
    data = from_frames(trials, samples, items, predictors=["rival"])
    row, (model,) = one(table_of(data).frame(), predictor="rival"), data.conditions
    given = pd.get_dummies(data.items.block, prefix="b", drop_first=True, dtype=float)
    given["length"] = model.length
    points = given.assign(rt=data.ln_rt(ROBUST), tokens=model.ln_tokens, rival=data.items.rival)
    for ours, x, also in (
        ((row.r, row.ci_low, row.ci_high), "rival", []),
        ([getattr(row, f"tokens_given_predictor{e}") for e in ENDS], "tokens", ["rival"]),
        ([getattr(row, f"predictor_given_tokens{e}") for e in ENDS], "rival", ["tokens"]),
    ):
        theirs = pingouin.partial_corr(points.dropna(), "rt", x, [*given, *also]).iloc[0]
        assert ours[0] == pytest.approx(theirs["r"])
        assert ours[1:] == pytest.approx(theirs.filter(like="CI").item(), abs=0.006)
    assert row.n_items == 150


ENDS = ("", "_low", "_high")


def test_a_rival_that_most_items_lack_gets_no_finding():
    trials, samples, items = planted(0.15)
    items.loc[::2, "rival"] = np.nan
    row = one(
        table_of(from_frames(trials, samples, items, predictors=["rival"])).frame(), model="m1"
    )
    assert (row.finding, row.verdict) == ("withheld", "withheld")


def test_a_forward_pass_counts_only_beside_samples_of_its_own_version():
    trials, samples, items = planted(0, 0.15)
    data = from_frames(trials, samples.assign(version="v1"), items)
    measures = items[["item_id"]].assign(model="m1", version="v1", value=items.rival)
    measures = pd.concat(
        [
            measures.assign(measure="surprisal"),
            measures.assign(measure="option_entropy", version="v0"),
        ]
    )
    row = one(table_of(with_columns(data, measures=measures)).frame(), model="m1")
    assert (row.predictor, row.source, row.finding) == ("surprisal", "forward_pass", "predictor")


def test_runs_give_their_disagreement_and_the_mean_of_an_imported_column():
    trials, samples, items = planted(count=40)
    runs = [samples.assign(run=n, condition="sampled", choice="A") for n in (1, 2, 3, 4)]
    runs[0].loc[:1, "choice"], runs[1].loc[0, "choice"] = "B", "B"
    data = from_frames(trials, pd.concat(runs, ignore_index=True), items)
    data = with_columns(
        data,
        samples=data.frames.samples.assign(logprob=-1.0 * data.frames.samples.run),
        sample_attributes=("logprob",),
        settings={"predictors": ["disagreement", "logprob", "surprisal"]},
    )
    disagreement, logprob = rivals(data, data.conditions[0], {})
    assert list(disagreement.values[:3]) == [0.5, 0.25, 0]
    assert set(logprob.values) == {-2.5}
    assert ("`surprisal`", "", "no model has that measure") in table_of(data).omitted


def test_backtracking_is_counted_in_stored_traces_without_being_asked_for(make_study):
    study = make_study(blocks=1, block_size=30)
    trials, samples = rows_for(study, models=["m1"])
    waits = (np.log(trials.groupby("item_id").rt_ms.mean()).rank() // 3).astype(int)
    trace = [f"The waiter checked. {'Wait, no. ' * n}" for n in samples.item_id.map(waits)]
    store(study, trials, samples.assign(trace=trace))
    row = one(analyze(study).tables["predictors"], model="m1")
    assert (row.predictor, row.r > 0.85, row.predictor_p_holm < 0.001) == (
        "backtracking",
        True,
        True,
    )


def test_the_command_takes_predictors_and_suggests_a_near_name(make_study, cli, monkeypatch):
    monkeypatch.setattr("thinkcost.analysis.figures.FIGURES", {})
    study = make_study(blocks=1, block_size=20)
    store(study, *rows_for(study, runs=4))
    cli("-C", study.folder, "analyze", "--predictor", "disagreement")
    assert set(read(study.folder / "report", "predictors").condition) == {"sampled"}
    refusal = cli("-C", study.folder, "analyze", "--predictor", "suprisal", fails=True).output
    assert "Did you mean `surprisal`?" in refusal


def test_text_is_no_predictor():
    trials, samples, items = planted(count=40)
    with pytest.raises(StudyError, match="not all its values are numbers"):
        table_of(from_frames(trials, samples, items.assign(genre="tale"), predictors=["genre"]))
