"""The page and its files, for a simulated study that also holds one real model with odd text."""

import re
import subprocess
from dataclasses import replace

import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from sqlalchemy import update

from studydb.db import tables as t
from studydb.design.blocks import open_blocks
from tests.analysis.support import assert_no_bare_nan, read, rows_for, store
from tests.support.needs import program
from tests.support.studies import configure, filler_items, new_study
from thinkcost.analysis import analyze
from thinkcost.analysis.simulation import simulate

MARKUP = "</script><img src=x onerror=alert(1)>"
MODEL = r"=$\bad_[red]%<i>&" + "long" * 45


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    items = [replace(item, block=1, attributes={"set": "old"}) for item in filler_items(40)]
    items[0] = replace(items[0], context=(MARKUP,))
    items[3] = replace(items[3], context=("```\n1  2\n\n3  4\n```", "The end."))
    items[1] = replace(items[1], options=("Ants", "Bees", "Cats", "Dogs"), answer="D")
    items[2] = replace(items[2], options=(), answer="12|twelve", attributes={"set": "fresh"})
    with new_study(tmp_path_factory.mktemp("report") / "study", items) as study:
        configure(study, task={"keys": list("dfjk")})
        open_blocks(study, [1])
        configure(study, exclusions={"min_rt_ms": 250})
        simulate.simulate(study, [0.8, 0.7, 0.6, 0], [], people=20, seed=1)
        store(study, samples=rows_for(study, models=[MODEL])[1].assign(count_source="provider"))
        with study.write() as db:
            trace = MARKUP + "hm " * 5000 + "so it is A"
            db.execute(update(t.samples).filter_by(count_source="provider").values(trace=trace))
            last = db.scalar(t.item_versions.select().filter_by(item_id="i0039"))
            db.execute(update(t.trials).filter_by(item_version=last).values(correct=False))
        results = analyze(study)
    return results.write(study.folder / "report").parent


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
    drawings = list(folder.glob("figures/*.svg"))
    assert {"alignment", "residuals", "errors"} <= {path.stem for path in drawings}
    for path in [*drawings, *folder.glob("tables/*.tex")]:
        assert "SIMULATED DATA" in path.read_text(encoding="utf-8")
    for path in folder.glob("tables/*.csv"):
        assert pd.read_csv(path)["simulated"].all()
    assert_no_bare_nan(folder)


def test_the_page_opens_with_the_finding_and_what_qualifies_it(opened, folder):
    rows = read(folder, "alignment").query("method == 'robust' and headline")
    top = " ".join(opened.locator("#finding").inner_text().split())
    assert "thought longer where participants took longer." in opened.locator("h1").inner_text()
    assert all(f"{row.r:.2f}" in top for row in rows.itertuples() if row.r > 0)
    assert f"but the replies of {MODEL} are real" in top
    assert f"token counts of {MODEL} [real model] are the provider's own" in top
    assert "departs from its frozen design" in top
    assert "<span" not in opened.locator("main").inner_text()
    methods = opened.locator("#methods").inner_text()
    assert "min_rt_ms changed" in methods
    assert "trials under 250 ms" in methods
    assert "38 with 2 options, 1 with 4 options and 1 with a typed answer" in methods
    assert not {"Groups", "Thinking"} & {*opened.locator("nav a").all_inner_texts()}


def test_a_point_or_row_opens_its_item_in_any_format_with_traces_as_text(opened, folder):
    dialog = opened.locator("dialog")

    def shown(target):
        opened.keyboard.press("Escape")
        target.dispatch_event("click")
        return dialog.inner_text()

    panel = opened.locator("#figure-residuals [data-items]").nth(1)
    assert "Item i0039" in shown(panel.locator("use").last)
    second = read(folder, "alignment").query("method == 'robust' and headline").nlargest(2, "r")
    assert dialog.locator(".chosen b").inner_text() == second["model"].iloc[1]
    assert dialog.locator(".sample").count() == len(read(folder, "models"))
    text = shown(opened.locator("tr[data-item='1']"))
    assert "Observation 1: Story 1" in text
    assert "Which hypothesis" in text
    assert "Hypothesis C: Cats" in text
    assert "Hypothesis D (correct): Dogs" in text
    text = shown(opened.locator("tr[data-item='2']"))
    assert "Correct answer: 12 or twelve" in text
    assert "set: fresh" in text
    assert "Observation 2: The end." in shown(opened.locator("tr[data-item='3']"))
    assert dialog.locator("p pre").inner_text() == "1  2\n\n3  4"
    assert MARKUP in shown(opened.locator("tr[data-item='0']"))
    trials = opened.locator("tr[data-item='0'] td").nth(3).inner_text()
    assert dialog.locator(".strip i").count() == int(trials)
    trace = dialog.locator(".chosen pre").inner_text()
    assert re.fullmatch(rf"{re.escape(MARKUP)}hm .* characters left out .* so it is A", trace, re.S)
    assert opened.locator("img").count() == 0


def test_the_item_table_sorts_by_tokens_and_finds_disputed_answers(opened, folder):
    rows = opened.locator("#item-table tbody tr:visible")
    opened.get_by_label("Tokens of").select_option("sim-b")
    costs = read(folder, "item_costs").query("model == 'sim-b'").dropna(subset="model_cost")
    for ascending in (True, False):
        opened.get_by_role("button", name="Tokens").click()
        first = costs.sort_values("model_cost", ascending=ascending).item_id.iloc[0]
        assert rows.locator("button").first.inner_text() == first
    opened.get_by_label("Only disputed").check()
    assert "i0039" in rows.locator("button").all_inner_texts()
    assert rows.count() < 5
    opened.get_by_label("Find").fill("story 39")
    rows.get_by_role("button").press("Enter")
    assert "Berries explain story 39." in opened.locator("dialog").inner_text()


def test_the_print_is_whole_whatever_was_searched_or_folded(opened, tmp_path):
    opened.get_by_label("Find").fill("story 39")
    opened.pdf(path=tmp_path / "print.pdf", format="A4")
    command = [program("pdftotext"), "-layout", tmp_path / "print.pdf", "-"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert all(f"i{n:04}" in text for n in range(40))
    assert len(re.findall(r"sim-b +(on ranks|with word count as)", text)) == 2


def test_the_page_fits_a_phone_and_a_laptop_and_passes_axe(opened):
    too_wide = "(all) => all.filter((n) => n.scrollWidth > n.clientWidth + 1).map(n => n.ariaLabel)"
    opened.evaluate("document.querySelectorAll('details').forEach((d) => { d.open = true; })")
    opened.set_viewport_size({"width": 360, "height": 700})
    assert opened.locator("html, #figure-alignment > div").evaluate_all(too_wide) == []
    opened.set_viewport_size({"width": 1280, "height": 800})
    assert opened.locator("html, .scroll").evaluate_all(too_wide) == []
    # Contrast is one rule for all cells, and checking thousands of them takes long.
    opened.evaluate(
        "document.querySelectorAll('tbody tr:nth-child(n+4), svg').forEach((n) => n.remove())"
    )
    results = Axe().run(opened)
    assert not results.violations_count, results.generate_report()
