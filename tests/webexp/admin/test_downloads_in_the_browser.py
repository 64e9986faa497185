"""Reports and exports that the study has moved on from, in Chromium."""

import os
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect

from studydb.design.blocks import close_blocks
from studydb.operations import password
from tests.support.server import serving, wait_until
from tests.support.worker import serving_here
from tests.webexp.admin.lab import participants_in, quick_reports, settle
from tests.webexp.admin.test_in_the_browser import Experimenter

DOWNLOADS = ("report.html", "report.zip", "export.zip")


@pytest.fixture
def people(live):
    return [live.recruit().complete() for _ in range(2)]


@pytest.fixture
def me(live, people, page, monkeypatch):
    quick_reports(monkeypatch)
    close_blocks(live.study, [1, 2])
    with serving_here(live.app) as url:
        yield Experimenter(page, url, password.renew(live.study))


def make_both(me):
    me.go("Results")
    for kind in ("export", "report"):
        me.press(f"Make the {kind}")
        me.sees(f"Download the {kind}")


def handed_out(me):
    """Name those of the dashboard's addresses that give a file."""
    ask = me.page.request.get
    return [one for one in DOWNLOADS if ask(f"{me.url}/admin/results/{one}?interim=1").ok]


def look_up(me, person):
    me.page.goto(f"{me.url}/admin/person?label={person.label}")


def set_aside(me, person):
    look_up(me, person)
    me.page.get_by_label("Reason").fill("Wrote that a friend helped")
    me.press("Set aside")


def tighten_a_rule(me, _person):
    me.go("Texts and settings")
    me.go("All settings")
    box = me.page.get_by_label("study.toml")
    box.fill(box.input_value().replace("min_ms_per_word = 50", "min_ms_per_word = 5000"))
    me.page.get_by_label("Dashboard password").fill(me.secret)
    me.press("Save")
    me.sees("Saved in study.toml")


def erase(me, person):
    look_up(me, person)
    me.page.get_by_label("I know that this can't be undone").check()
    me.press("Erase for good")
    me.sees("The receipt is")


@pytest.mark.parametrize("change", [set_aside, tighten_a_rule])
def test_an_exclusion_or_a_new_rule_has_both_made_afresh(me, people, change):
    make_both(me)
    change(me, people[0])
    me.go("Results")
    assert "Made just now" not in me.page.inner_text("main")
    expect(me.page.get_by_text("The last one is out of date")).to_have_count(2)
    assert handed_out(me) == []
    make_both(me)
    for kind in ("export", "report"):
        assert participants_in(me.download(f"Download the {kind}").read_bytes())[people[0].label]


def test_a_new_finisher_leaves_an_interim_export_that_says_so(me, live, people):
    live.run("blocks", "open", "--all")
    me.go("Results")
    me.press("Make the export")
    me.sees("Download the export")
    live.recruit().complete().end("RETURNED")
    live.run("prolific", "sync")
    me.go("Download the export")
    me.sees("so it is only an interim one")
    live.recruit().complete()
    with me.page.expect_download() as started:
        me.page.get_by_role("link", name="Download the export").press("Enter")
    assert started.value.suggested_filename.startswith("interim-export-")
    assert set(participants_in(started.value.path().read_bytes())) == {p.label for p in people}
    people[0].withdraw()
    assert handed_out(me) == []


def test_a_report_that_an_erasure_overtook_stays_back_while_a_new_one_is_made(
    me, people, monkeypatch
):
    has_read, may_write = threading.Semaphore(0), threading.Semaphore(0)
    quick_reports(monkeypatch, lambda: (has_read.release(), may_write.acquire(timeout=120)))
    me.go("Results")
    me.press("Make the report")
    assert has_read.acquire(timeout=120)
    erase(me, people[0])
    may_write.release()
    settle()
    me.go("Results")
    me.press("Make the report")
    try:
        assert handed_out(me) == []
    finally:
        may_write.release()
    me.sees("Download the report")
    held = participants_in(me.download("Download the report").read_bytes())
    assert set(held) == {person.label for person in people[1:]}


def test_an_export_that_an_erasure_overtook_stays_back_after_a_restart(
    live, people, page, tmp_path, monkeypatch
):
    """The command that the first server started outlives it, and writes what it had read."""
    study, gate = live.study, tmp_path / "gate"
    gate.mkdir()
    monkeypatch.setenv("GATE", str(gate))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("gate")), prepend=os.pathsep)
    with serving(study.folder) as first:
        me = Experimenter(page, first.url, password.renew(study))
        me.go("Results")
        me.press("Make the export")
        try:
            wait_until((gate / "waiting").exists, 120)
            erase(me, people[0])
            first.process.terminate()
            first.process.wait()
        finally:
            (gate / "open").touch()
    with serving(study.folder, port=first.port):
        wait_until((gate / "ended").exists, 120)
        (rows,) = study.folder.glob("exports/dashboard/data/*table-trials*")
        assert people[0].label in rows.read_text()
        me.go("Results")
        assert handed_out(me) == []
