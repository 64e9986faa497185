"""What `analyze` and `align` return, and what the report tells of the study behind it."""

import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import matplotlib
import pandas as pd
import pytest
from sqlalchemy import update

from studydb.db import tables as t
from studydb.db.tables import now
from studydb.design.blocks import close_blocks, open_blocks
from studydb.errors import StudyError
from studydb.models.traces import read_traces
from tests.analysis.report.support import page_text, simulated
from tests.analysis.support import rows_for, store
from tests.support.studies import configure, filler_items
from thinkcost.analysis import align, analyze, figures, provenance


@pytest.fixture(scope="module")
def results():
    return align(*simulated([0.7, 0.6], 30))


@pytest.fixture
def written(monkeypatch, tmp_path):
    """The text of a study's page."""
    monkeypatch.setattr(figures, "FIGURES", {})
    return lambda study: page_text(analyze(study).write(tmp_path / "new/report"))


def test_tables_and_repr_load_neither_matplotlib_nor_jinja():
    script = """
import sys, pandas as pd, thinkcost
rows = pd.DataFrame({"item_id": list("abcde"), "rt_ms": [900, 950, 2e3, 3e3, 4e3]})
results = thinkcost.align(rows, rows.rename(columns={"rt_ms": "thinking_tokens"}) )
print(repr(results), len(results.tables["alignment"]), {"matplotlib", "jinja2"} & {*sys.modules})
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "thought longer where participants took longer" in run.stdout
    assert run.stdout.endswith("> 2 set()\n")


def test_a_figure_has_a_papers_size_and_fonts_whatever_the_users_settings(results, tmp_path):
    with matplotlib.rc_context({"font.size": 20, "pdf.fonttype": 3}):
        full, column = (results.figure("alignment", width) for width in ("full", "column"))
        column.savefig(tmp_path / "a.pdf")
        assert matplotlib.rcParams["font.size"] == 20
    assert (full.get_figwidth(), column.get_figwidth()) == (4.75, 3)
    assert {text.get_fontsize() for text in column.texts} == {7.2}
    assert b"Type3" not in (tmp_path / "a.pdf").read_bytes()
    assert column._repr_png_()[0].startswith(b"\x89PNG")


def test_a_figure_that_the_data_lack_is_refused_with_those_they_have(results):
    with pytest.raises(StudyError, match=r"no figure 'budgets'\. They have: alignment, "):
        results.figure("budgets")
    with pytest.raises(StudyError, match="not 'wide'"):
        results.figure("alignment", "wide")


def test_a_notebook_shows_the_finding_with_its_figure(results):
    results.tables["alignment"]["r"] = 0  # an edit changes nothing but the table
    html = results._repr_html_()
    assert "thought longer where participants took longer" in html
    assert "data:image/svg+xml" in html
    assert "r\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}0.00" not in html


def test_the_terminal_tells_of_groups_and_of_rivals_once():
    trials, samples, items = simulated([0.8], 80)
    items["rarity"] = items.index * 7 % 11
    greedy = samples.query("condition == 'greedy'")
    printed = str(align(trials, greedy, items, by="source", predictors="rarity"))
    for finding in ("pool all items", "groups did not differ", "beyond rarity"):
        assert printed.count(finding) == 1


def test_frames_with_no_rows_give_a_report_that_says_so(tmp_path):
    trials, samples, _ = simulated([0.5], 8)
    page = page_text(align(trials[:0], samples[:0]).write(tmp_path))
    assert "Alignment cannot be estimated yet." in page


def test_looks_are_counted_only_while_a_block_is_open(make_study, database_url, written):
    study = make_study(blocks=1, block_size=8, database_url=database_url)
    store(study, *rows_for(study))
    assert "while a block was open" not in written(study)
    open_blocks(study, [1])
    analyze(study)
    assert "analysed 2 times while a block was open" in written(study)
    close_blocks(study, [1])
    assert "analysed 2 times while a block was open" in written(study)


def test_traces_are_read_whole_or_by_their_ends(make_study, database_url):
    study = make_study(blocks=1, block_size=8, database_url=database_url)
    store(study, samples=rows_for(study)[1].assign(trace="é" * 30 + "-" * 60 + "z" * 10))
    with study.read() as db:
        (whole,), (cut,) = (list(read_traces(db, [1], most=most)) for most in (None, 40))
    assert (len(whole.trace), whole.answer_text) == (100, "")
    assert cut.trace == "é" * 30 + "\n\n[… 60 characters left out …]\n\n" + "z" * 10


def test_the_traces_of_a_page_share_one_allowance(make_study, monkeypatch, tmp_path):
    monkeypatch.setattr(provenance, "ALL_TRACES", 1600)
    monkeypatch.setattr(figures, "FIGURES", {})
    study = make_study(blocks=1, block_size=8)
    store(study, samples=rows_for(study)[1].assign(trace="¤" * 2000))
    assert analyze(study).write(tmp_path / "r").read_text(encoding="utf-8").count("¤") == 800


def test_the_page_tells_of_orders_unfinished_runs_and_a_model_never_greedy(make_study, written):
    study = make_study(blocks=1, block_size=20)
    trials, samples = rows_for(study, runs=3)
    samples.loc[samples.condition == "sampled", "model"] = "m3"
    rotated = samples[samples.model == "m1"].assign(rotation=1)
    store(study, trials, pd.concat([samples.iloc[:-5].assign(rotation=0), rotated]))
    page = written(study)
    assert "m3 (sampled) (r = " in page or "m3 (sampled) (0." in page
    assert "m1 and m2 did not differ significantly" in page
    assert "m3 (sampled) 2 to 3 times per item" in page
    assert "in more than one order to m1," in page


def test_the_page_tells_of_recruited_participants_what_was_done(make_study, written):
    study = make_study(blocks=1, block_size=10)
    store(study, *rows_for(study))
    visit = {"started_at": now() - timedelta(minutes=9), "finished_at": now(), "planned": 10}
    with study.write() as db:
        db.execute(update(t.participants).values(kind="prolific", **visit))
        db.execute(update(t.participants).filter_by(label="p1-0").values(set_aside="a cousin"))
        db.execute(t.participants.insert().values(label="x", kind="prolific", status="declined"))
        ids = dict.fromkeys(["prolific_pid", "person_hash", "submission_hash"], "a" * 24)
        unchecked = {"participant": 2, "offered_cents": 200, "submitted_at": now()}
        db.execute(t.submissions.insert().values(**ids, **unchecked))
    page = written(study)
    assert "were set aside by the experimenter (n = 1)" in page
    assert "Another 1 arrived and answered no item" in page
    assert "a median of 9.0 minutes" in page
    assert "We recruited 8 participants through Prolific" in page
    assert "1 participant has never been checked against Prolific" in page
    assert "cousin" not in page
    assert "a" * 24 not in page
    assert "Simulated" not in page


def test_a_variants_figures_are_marked(make_study):
    study = make_study([replace(item, block=1) for item in filler_items(8)])
    store(study, *rows_for(study))
    configure(study, variants={"one": {"models": ["m1"]}})
    figure = analyze(study, variant="one").figure("alignment")
    assert "Variant “one”" in [text.get_text() for text in figure.texts]
