"""The page and its files, for a simulated study that also holds one real model with odd text."""

import re
from dataclasses import replace
from datetime import timedelta

import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from sqlalchemy import update

from studydb.db import tables as t
from studydb.db.tables.base import now
from studydb.design.blocks import open_blocks
from tests.analysis.support import assert_no_bare_nan, read, rows_for, store
from tests.support.studies import configure, filler_items, new_study
from thinkcost.analysis import analyze, figures
from thinkcost.analysis.report import explorer, findings
from thinkcost.analysis.simulation import simulate

MARKUP = "</script><img src=x onerror=alert(1)>"
MODEL = r"=$\bad_[red]%<i>&" + "long" * 45


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    items = [replace(item, block=1) for item in filler_items(40)]
    items[0] = replace(items[0], context=(MARKUP,))
    with new_study(tmp_path_factory.mktemp("report") / "study", items) as study:
        open_blocks(study, [1])
        configure(study, exclusions={"min_rt_ms": 250})
        simulate.simulate(study, [0.6, 0.5, 0.3, 0.1], [6], people=20, seed=1)
        store(study, samples=rows_for(study, models=[MODEL])[1].assign(count_source="provider"))
        with study.write() as db:
            trace = MARKUP + "hm " * 5000 + "so it is A"
            db.execute(update(t.samples).filter_by(count_source="provider").values(trace=trace))
            last = db.scalar(t.item_versions.select().filter_by(item_id="i0039"))
            db.execute(update(t.trials).filter_by(item_version=last).values(correct=False))
        return analyze(study).write(study.folder / "report").parent


@pytest.fixture
def opened(page, folder):
    faults = []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", faults.append)
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request))
    page.goto((folder / "index.html").as_uri())
    yield page
    assert not faults


def test_every_output_says_that_it_is_simulated(folder):
    for name in figures.FIGURES:
        assert "SIMULATED DATA" in (folder / f"figures/{name}.svg").read_text(encoding="utf-8")
        assert (folder / f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
    for path in folder.glob("tables/*.tex"):
        assert "SIMULATED DATA" in path.read_text(encoding="utf-8")
    for path in folder.glob("tables/*.csv"):
        assert pd.read_csv(path)["simulated"].all()
    assert_no_bare_nan(folder)


def test_a_models_name_stays_text_in_latex_and_in_a_spreadsheet(folder):
    latex = (folder / "tables/alignment.tex").read_text(encoding="utf-8")
    assert r"=\$\textbackslash{}bad\_{[}red{]}\%$<$i$>$\&" in latex
    assert f"'{MODEL}" in set(read(folder, "alignment").model)


def test_the_page_opens_with_the_finding_and_what_qualifies_it(opened, folder):
    rows = read(folder, "alignment").query("method == 'robust' and p_holm.notna()")
    found, best = (rows.p_holm < 0.05).sum(), rows.loc[rows.r.idxmax()]
    top = " ".join(opened.locator("#finding").inner_text().split())
    assert f"{found} of 5 models thought longer where people took longer." in top
    assert f"highest for {best.model}: r = {best.r:.2f} [" in top
    assert f"all models but {MODEL}, whose replies are real" in top
    assert f"could not be checked: 40 samples of {MODEL}" in top
    assert "departs from its frozen design" in top
    assert "min_rt_ms" in opened.locator("#provenance").inner_text()
    assert "trials under 250 ms" in opened.locator("#methods").inner_text()


def test_a_point_opens_its_item_with_times_and_traces_as_text(opened):
    dialog = opened.locator("dialog")
    opened.locator("#figure-residuals [data-item='39']").first.click()  # the last is on top
    assert "Item i0039" in dialog.inner_text()
    opened.keyboard.press("Escape")
    opened.evaluate("location.hash = 'item-0'")  # as the points of the SVG files link
    dialog.wait_for()
    assert MARKUP in dialog.inner_text()
    assert dialog.locator(".strip i").count() == int(
        opened.locator("tr[data-item='0'] td").nth(4).inner_text()
    )
    dialog.locator("summary").click()
    trace = dialog.locator("pre").inner_text()
    assert re.fullmatch(rf"{re.escape(MARKUP)}hm .* characters left out .* so it is A", trace, re.S)
    assert opened.locator("img").count() == 0


def test_the_item_table_sorts_and_finds_disputed_keys(opened):
    rows = opened.locator("#item-table tbody tr:visible")
    for descending in (False, True):
        opened.get_by_role("button", name="Median RT").click()
        seconds = [float(text) for text in rows.locator("td:nth-child(6)").all_inner_texts()]
        assert seconds == sorted(seconds, reverse=descending)
    opened.get_by_label("Only disputed").check()
    assert "i0039" in rows.locator("button").all_inner_texts()
    assert rows.count() < 5
    opened.get_by_label("Find").fill("story 39")
    rows.get_by_role("button").press("Enter")
    assert "Berries explain story 39." in opened.locator("dialog").inner_text()


def test_the_page_fits_a_laptop_and_passes_axe(opened):
    opened.evaluate("document.querySelectorAll('details').forEach((d) => { d.open = true; })")
    too_wide = "(nodes) => nodes.filter((n) => n.scrollWidth > n.clientWidth + 1).length"
    assert opened.locator("html, .scroll").evaluate_all(too_wide) == 0
    # Contrast is one rule for all cells, and checking thousands of them takes long.
    opened.evaluate(
        "document.querySelectorAll('tbody tr:nth-child(n+4), svg').forEach((n) => n.remove())"
    )
    results = Axe().run(opened)
    assert not results.violations_count, results.generate_report()


@pytest.mark.parametrize(
    ("power", "verdict"),
    [
        (1, "Both models thought longer where people took longer."),
        (-1, "Both models thought less where people took longer."),
        (0, "The data do not show that either of the models thought longer"),
    ],
)
def test_the_headline_follows_the_data(make_study, power, verdict):
    study = make_study(blocks=1)
    trials, samples = rows_for(study)
    unrelated = rows_for(study, seed=1)[1].thinking_tokens
    tokens = 400 * (samples.thinking_tokens / 400) ** power if power else unrelated
    store(study, trials, samples.assign(thinking_tokens=tokens.round()))
    assert findings.headline(analyze(study).evidence).startswith(verdict)


def test_the_page_tells_of_both_orders_unfinished_runs_and_a_model_never_greedy(
    make_study, monkeypatch
):
    monkeypatch.setattr(figures, "FIGURES", {})
    study = make_study(blocks=1, block_size=20)
    trials, samples = rows_for(study, runs=3)
    samples.loc[samples.condition == "sampled", "model"] = "m3"
    swapped = samples[samples.model == "m1"].assign(swapped=True, thinking_tokens=1)
    store(study, trials, pd.concat([samples.iloc[:-5].assign(swapped=False), swapped]))
    results, path = analyze(study).evidence, analyze(study).write(study.folder / "report")
    page = " ".join(path.read_text(encoding="utf-8").split())
    assert "Both models with a greedy alignment thought longer" in page
    assert "greedy alignment is highest" in page
    assert "m1 and m2 do not differ significantly" in page
    assert "we sampled m3 (sampled) 2 to 3 times." in page
    assert "in both orders to m1;" in page
    shown = [sample for item in explorer.details(results) for sample in item["samples"]]
    assert min(tokens for _, tokens, *_ in shown) > 1


def test_the_page_tells_of_recruited_people_what_was_done(make_study, monkeypatch):
    monkeypatch.setattr(figures, "FIGURES", {})
    study = make_study(blocks=1, block_size=10)
    store(study, *rows_for(study))
    visit = {"started_at": now() - timedelta(minutes=9), "finished_at": now(), "planned": 10}
    with study.write() as db:
        db.execute(update(t.participants).values(kind="prolific", **visit))
        db.execute(update(t.participants).filter_by(label="p1-0").values(set_aside="a cousin"))
        db.execute(t.participants.insert().values(label="x", kind="prolific", status="declined"))
    page = " ".join(
        analyze(study).write(study.folder / "report").read_text(encoding="utf-8").split()
    )
    assert "Of 8 people who answered, 7 are kept. Another 1 arrived and answered no item." in page
    assert "a median of 9.0 minutes (n = 7)" in page
    assert "answers from 8 people recruited through Prolific" in page
    assert "cousin" not in page
    assert "Simulated" not in page
