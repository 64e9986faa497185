"""`analyze`, `simulate` and `power` as an analyst uses them."""

from dataclasses import replace

import pandas as pd
import pytest

import thinkcost
from studydb import frames
from studydb.db import meta
from studydb.design.items import correct_item, main_items
from studydb.study import Study
from tests.analysis.report.support import page_text
from tests.analysis.support import computed, read, rows_for, store, table_bytes
from tests.support.needs import shared_data
from tests.support.studies import configure, filler_items
from thinkcost.analysis import analyze, figures
from thinkcost.analysis.figures import files as figure_files


@pytest.fixture
def study(make_study):
    return make_study(blocks=2, block_size=12)


@pytest.fixture(autouse=True)
def _no_figures(monkeypatch):
    monkeypatch.setattr(figures, "FIGURES", {})


def test_the_same_data_give_the_same_bytes_also_after_export_and_import(study, cli, tmp_path):
    cli("-C", study.folder, "simulate", "--people", 9, "--runs", 5)
    cli("-C", study.folder, "analyze")
    first = table_bytes(study.folder / "report")
    cli("-C", study.folder, "analyze")
    assert table_bytes(study.folder / "report") == first

    cli("-C", study.folder, "export", tmp_path / "out", "--with-text")
    file = {p.name.split("table-")[1].split("_")[0]: p for p in tmp_path.glob("out/data/*.csv")}
    copy = tmp_path / "copy"
    cli("init", copy, "--items", file["items"])
    cli("-C", copy, "import", "humans", file["trials"])
    cli("-C", copy, "import", "models", file["samples"])
    cli("-C", copy, "analyze")
    assert table_bytes(copy / "report") == first


def test_a_failure_leaves_the_old_report_whole(study, cli, monkeypatch):
    cli("-C", study.folder, "analyze")
    before = sorted(study.folder.rglob("*")), table_bytes(study.folder / "report")

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(figure_files, "write", full_disk)
    store(study, *rows_for(study))
    assert "No space" in cli("-C", study.folder, "analyze", fails=True).output
    assert (sorted(study.folder.rglob("*")), table_bytes(study.folder / "report")) == before


def test_a_users_own_files_are_never_replaced(study, cli):
    folder = study.folder / "report"
    (folder / "drafts").mkdir(parents=True)
    for name in ("index.html", "drafts/index.html"):
        (folder / name).write_text("mine")
    assert "not a thinkcost report" in cli("-C", study.folder, "analyze", fails=True).output
    assert (folder / "index.html").read_text() == "mine"
    (folder / "index.html").unlink()
    for _ in range(2):
        cli("-C", study.folder, "analyze")
    assert (folder / "drafts/index.html").read_text() == "mine"


def test_a_report_in_the_studys_own_folder_leaves_the_database_in_place(study):
    before = (study.folder / "study.db").stat().st_ino
    for _ in range(2):
        analyze(study).write(study.folder)
    assert (study.folder / "study.db").stat().st_ino == before
    assert not list(study.folder.glob(".draft*"))


def test_a_variant_is_written_beside_the_report_with_what_changed(study, cli):
    trials, samples = rows_for(study)
    trials.loc[trials.index[trials.participant_id == "p1-0"][:2], "rt_ms"] = [70_000, 400]
    store(study, trials, samples)
    strict = {"exclusions": {"max_rt_ms": 60_000}, "models": ["m1"], "blocks": [1]}
    configure(study, exclusions={"min_rt_ms": 500}, variants={"strict": strict})
    cli("-C", study.folder, "analyze")
    main = table_bytes(study.folder / "report")

    assert "24 → 12" in cli("-C", study.folder, "analyze", "--variant", "strict").output
    assert table_bytes(study.folder / "report") == main
    folder = study.folder / "report-strict"
    row = read(folder, "changes").query("model == 'm1' and method == 'robust'").iloc[0]
    assert (row.n_trials_main, row.n_trials_variant) == (191, 94)
    for side, written in (("main", study.folder / "report"), ("variant", folder)):
        ours = read(written, "alignment").query("model == 'm1' and method == 'robust'")
        assert row[f"r_{side}"] == ours.r.item()
    page = page_text(folder / "index.html")
    assert "Variant “strict”" in page
    assert "trials under 500 ms (n = 1) or over 60 s (n = 1)" in page
    assert "It sets max_rt_ms to 60,000; keeps only model m1; keeps only block 1." in page
    assert "covers 12 of the study's 24 items" in page
    latex = (folder / "tables/alignment.tex").read_text(encoding="utf-8")
    assert "\\label{tab:strict-alignment}" in latex
    assert "Variant ``strict''" in latex
    assert set(read(folder, "alignment").variant) == {"strict"}


def test_a_variant_tells_first_of_a_changed_verdict(study, cli):
    trials, samples = rows_for(study)
    late = trials.item_id[trials.participant_id == "p2-0"]
    turned = (samples.model == "m1") & samples.item_id.isin(late)
    samples.loc[turned, "thinking_tokens"] = 160_000 // samples.thinking_tokens
    store(study, trials, samples)
    configure(study, variants={"early": {"blocks": [1]}})
    lines = cli("-C", study.folder, "analyze", "--variant", "early").output.splitlines()
    headline = next(n for n, line in enumerate(lines) if line.startswith("Variant “early”: "))
    changed = "This variant changes the verdict for m1 (from not significant to significant)."
    assert lines[headline + 1] == changed


@pytest.mark.parametrize(
    ("variants", "name", "message"),
    [
        ({"a": {}}, "b", "no [variants.b]. It has: a."),
        ({"a": {"models": ["m9"]}}, "a", "`m9`, which has no samples"),
        ({"a": {"blocks": [7]}}, "a", "block 7"),
        ({"../a": {}}, "../a", "only letters"),
    ],
)
def test_a_faulty_variant_is_refused_by_name(study, cli, variants, name, message):
    configure(study, variants=variants)
    assert message in cli("-C", study.folder, "analyze", "--variant", name, fails=True).output


def test_mixed_versions_stop_the_analysis_until_one_is_chosen_or_all_are_pooled(study, cli):
    trials, samples = rows_for(study)
    again = samples[samples.model == "m1"].iloc[:20].assign(version="bbb222")
    failed = samples.assign(version="ccc333", status="error", choice="")
    store(study, trials, pd.concat([samples.assign(version="aaa111"), again, failed]))

    refusal = cli("-C", study.folder, "analyze", fails=True).output
    assert "m1, greedy: aaa111 (24 samples" in refusal
    assert "m1, greedy: bbb222 (20 samples" in refusal
    assert "m2" not in refusal
    assert "`ddd`" in cli("-C", study.folder, "analyze", "--use-version", "ddd", fails=True).output
    for options, expected in (
        (["--use-version", "bbb"], [20, 24]),
        (["--pool-versions"], [44, 24]),
    ):
        cli("-C", study.folder, "analyze", *options)
        assert list(read(study.folder / "report", "models").n_samples) == expected
    assert "were pooled" in (study.folder / "report/index.html").read_text(encoding="utf-8")


def test_trials_of_a_corrected_item_stop_the_analysis_until_pooled_or_dropped(study, cli):
    store(study, *rows_for(study))
    with study.write() as db:
        item = main_items(db)[0]
        correct_item(db, replace(item, options=("Pears explain it.", "Other.")))
    refusal = cli("-C", study.folder, "analyze", fails=True).output
    assert f"8 trials saw an older version of a corrected item ({item.item_id})" in refusal
    for answer, kept in (("pool", 192), ("drop", 184)):
        counts = computed(study, old_trials=answer)["counts"].set_index(["level", "outcome"]).n
        assert counts["trials", "kept"] == kept
    assert counts["trials", "old_version"] == 8


def test_pooled_trials_are_scored_by_the_mended_key(study):
    trials, samples = rows_for(study)
    with study.read() as db:
        item = main_items(db)[0]
    other = "AB"[item.answer == "A"]
    trials.loc[trials.item_id == item.item_id, "choice"] = other
    store(study, trials, samples)
    with study.write() as db:
        correct_item(db, replace(item, answer=other))
    row = computed(study, old_trials="pool")["items"].set_index("item_id").loc[item.item_id]
    assert (row.human_accuracy, row.disputed) == (1, False)
    assert frames.load(study, everything=True).trials.query("old_version").correct.all()


def test_a_variants_blocks_may_lack_a_model(study, cli):
    trials, samples = rows_for(study)
    second = samples.item_id.isin(trials.item_id[trials.participant_id == "p2-0"])
    store(study, trials, samples[~second | (samples.model == "m1")])
    configure(study, variants={"late": {"blocks": [2]}})
    models = analyze(study, variant="late").tables["models"]
    assert models[["model", "n_samples"]].to_numpy().tolist() == [["m1", 12]]


def test_simulate_plants_the_chosen_effects(make_study, cli):
    study = make_study(blocks=15)
    cli("-C", study.folder, "simulate", "--r", 0.7, "--r", 0, "--r", -0.4, "--runs", 0)
    results = computed(study)
    rows = results["alignment"].query("method == 'paper' and condition == 'greedy'")
    assert list(rows.r[:3]) == pytest.approx([0.7, 0, -0.4], abs=0.1)
    assert set(results["exclusions"].rule) == {"too_fast", "away"}
    assert results["blocks"].n_kept.median() == 30


def test_simulating_again_replaces_and_clearing_keeps_real_samples(make_study, database_url, cli):
    study = make_study(blocks=1, block_size=10, database_url=database_url)
    trials, samples = rows_for(study)
    store(study, samples=samples)
    cli("-C", study.folder, "simulate", "--runs", 0)
    cli("-C", study.folder, "simulate", "--people", 4, "--r", 0.5, "--runs", 0)
    assert len(frames.load(study).participants) == 4
    assert "m1 [real model]" in cli("-C", study.folder, "analyze").output

    cli("-C", study.folder, "simulate", "--clear")
    assert set(frames.load(study).samples.model) == {"m1", "m2"}
    store(study, trials)
    assert "real participants" in cli("-C", study.folder, "simulate", fails=True).output
    with study.read() as db:
        assert not meta.is_simulated(db)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["simulate", "--r", "0.95"], "between -0.86 and 0.86"),
        (["simulate", "--r", "nan"], "between -0.86 and 0.86"),
        (["simulate", "--people", "10000000"], "Ask for fewer"),
        (["power", "--other-r", "2"], "between -0.86 and 0.86"),
    ],
)
def test_impossible_plans_are_refused(study, cli, arguments, message):
    assert message in cli("-C", study.folder, *arguments, fails=True).output


def test_power_needs_no_study_and_writes_a_table_and_a_plot(cli, tmp_path):
    design = ["--items", 10, "--items", 80, "--people", 2, "--people", 30, "--runs", 2]
    assert "SIMULATED" in cli("-C", tmp_path, "power", *design, "--studies", 10).output
    table = pd.read_csv(tmp_path / "power/power.csv").set_index(["items", "people"])
    assert table.notna().all(axis=None)
    assert table.ceiling[80, 30] > table.ceiling[80, 2]
    assert table.ci_width[80, 30] < table.ci_width[10, 30]
    assert (tmp_path / "power/power.pdf").read_bytes().startswith(b"%PDF")


def test_by_and_covariate_apply_to_one_report(make_study, cli):
    items = [
        replace(item, block=1, attributes={"set": ("old", "new")[n % 2], "rarity": n * 7.0 % 5})
        for n, item in enumerate(filler_items(30))
    ]
    study = make_study(items)
    store(study, *rows_for(study))
    output = cli("-C", study.folder, "analyze", "--by", "set", "--covariate", "rarity").output
    assert "Alignment by set" in output
    assert set(read(study.folder / "report-with-rarity", "groups").group) == {"old", "new"}
    assert "log prompt length and rarity" in page_text(
        study.folder / "report-with-rarity/index.html"
    )
    assert not (study.folder / "report").exists()
    assert "`colour`" in cli("-C", study.folder, "analyze", "--by", "colour", fails=True).output


def test_open_studies_are_compared_under_the_rules_that_they_have_now(make_study):
    studies = [make_study(blocks=1, block_size=12) for _ in range(2)]
    for study in studies:
        store(study, *rows_for(study, people=3))
    with thinkcost.open(studies[0].folder) as first:
        configure(studies[0], exclusions={"min_rt_ms": 9000})
        summary = thinkcost.compare(first, studies[1].folder).tables["group_summary"]
    assert summary.n_trials[0] < summary.n_trials[1] == 36


def test_compare_sets_studies_side_by_side(make_study, cli, tmp_path):
    studies = [make_study(blocks=1, block_size=size) for size in (20, 25)]
    for seed, study in enumerate(studies):
        store(study, *rows_for(study, seed=seed))
    output = cli("-C", tmp_path, "compare", "study1", "study2").output
    assert "In both studies, at least one model thought longer" in output
    groups = read(tmp_path / "comparison", "groups").set_index(["group", "model", "method"]).r
    for study in studies:
        own = analyze(study).tables["alignment"].set_index(["model", "method"]).r
        assert groups[study.folder.name].to_dict() == pytest.approx(own.to_dict())
    assert "In study2: We took the trials of 8 participants" in page_text(
        tmp_path / "comparison/index.html"
    )
    twice = cli("-C", tmp_path, "compare", "study1", "study1", fails=True).output
    assert "at least two studies" in twice

    of_m1 = rows_for(studies[1], models=["m1"])[1]
    store(studies[1], samples=of_m1.assign(condition="only-here"))
    cli("-C", tmp_path, "compare", "study1", "study2")
    assert "only-here" in set(read(tmp_path / "comparison", "groups").condition)
    assert "needs two groups" not in page_text(tmp_path / "comparison/index.html")

    store(studies[1], samples=of_m1.assign(version="abc123"))
    compare = ("-C", tmp_path, "compare", "study1", "study2")
    assert "In study2: Samples of different versions" in cli(*compare, fails=True).output
    cli(*compare, "--use-version", "abc")


def test_de_vardas_points_go_from_one_file_to_the_published_figure(cli, tmp_path):
    points, folder = shared_data("devarda") / "points.csv", tmp_path / "tasks"
    cli("init", folder, "--items", points)
    cli("-C", folder, "import", "humans", points)
    cli("-C", folder, "import", "models", points, "--model=m", "--column=thinking_tokens=tokens")
    printed = cli("-C", folder, "analyze", "--by", "task").output
    assert "No verdict" in printed
    assert "thought longer" not in printed
    with Study.open(folder) as study:
        configure(study, exclusions={"max_rt_ms": 10**7})
    cli("-C", folder, "analyze", "--by", "task")
    page = page_text(folder / "report/index.html")
    assert "significant in 6 groups, from Logic-ALE (r = 0.89) to H-ARC (0.37)." in page
    assert "where participants were slower, for m (over 6 means, r = 0.99 [" in page
    across = read(folder / "report", "across_groups")
    assert set(across.r_weighted.round(2)) == {0.94}
    assert "with unrecorded decoding" in page
