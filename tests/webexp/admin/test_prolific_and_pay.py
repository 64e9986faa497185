import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from studydb.operations import background
from studydb.operations.background import Work
from studydb.payments import listings
from tests.support.studies import configure
from tests.webexp.admin.lab import Dashboard, form_of, settle, upload, words
from thinkcost.webexp import routine
from thinkcost.webexp.prolific import publishing, sync
from thinkcost.webexp.prolific.client import Client


def test_spending_shows_the_sum_needs_the_password_and_happens_once(lab, admin):
    assert "Drafted Prolific study 1" in words(admin.post("/prolific/draft", places=3))
    price = admin.post("/prolific/price", spending="publish")
    assert "Publish for $8.00?" in words(price)
    assert "not the password" in words(admin.submit(price, "/prolific/spend", password="x"))
    assert lab.prolific.start() is None
    admin.submit(price, "/prolific/spend", password=admin.password)
    lab.recruit().complete()

    stale = admin.post("/prolific/price", spending="top-up")
    form = form_of(stale, "/prolific/spend") | {"password": admin.password}
    cookie = admin.client.get_cookie(lab.app.config["SESSION_COOKIE_NAME"])

    def click(_):
        tab = lab.app.test_client()
        tab.set_cookie(cookie.key, cookie.value)
        return tab.post("/admin/prolific/spend", data=form).status_code

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(click, range(3))) == [303] * 3
    settle()
    lab.recruit().complete(rt_ms=100)  # which calls for a further place
    assert "Nothing was spent" in words(admin.post("/prolific/spend", **form))
    assert [detail["places"] for _, detail in lab.logged("publish", "top up")] == [3, 4]
    assert "Paused" in words(admin.post("/prolific/pause"))
    assert "Resume…" in words(admin.get("/admin/prolific"))


def test_an_old_button_to_pause_the_pilot_leaves_the_main_study_recruiting(live, admin):
    said = words(admin.post("/prolific/draft", places=4, further="yes", pause="yes"))
    assert "is still recruiting" in said
    assert [study["status"] for study in live.prolific.studies.values()] == ["ACTIVE"]


def test_a_slow_sync_shows_its_progress_to_every_tab_and_runs_once(live, admin, monkeypatch):
    calls, release, real = [], threading.Event(), sync.sync
    monkeypatch.setattr("thinkcost.webexp.admin.forms.QUICK_S", 0)
    monkeypatch.setattr(
        sync, "sync", lambda *a, **k: calls.append(release.wait(60)) or real(*a, **k)
    )
    other = Dashboard(live.app).signed_in(admin.password)
    for tab in (admin, other):
        tab.client.post("/admin/prolific/sync", data={"csrf_token": tab.token()})
        routine.do_what_is_due(live.study)
        said = words(tab.get("/admin/prolific"))
        assert "Syncing…" in said
    assert "an earlier sync is still running" in said
    release.set()
    settle()
    assert len(calls) == 1
    assert "Submissions on Prolific: none yet." in words(admin.get("/admin/prolific"))


def test_a_sync_from_a_terminal_withdraws_the_servers_older_counts(live, admin):
    assert "Submissions on Prolific: none yet." in words(admin.post("/prolific/sync"))
    live.recruit().complete()
    sync.sync(live.study)
    assert "Submissions on Prolific" not in words(admin.get("/admin/prolific"))


def test_it_syncs_by_itself_while_recruiting_and_says_when_that_fails(live, admin, monkeypatch):
    live.recruit().arrive().answer(3).end("RETURNED")
    with ThreadPoolExecutor(4) as workers:
        list(workers.map(routine.do_what_is_due, [live.study] * 4))
    settle()
    assert len(live.logged("sync")) == 1
    assert "1 returned" in words(admin.get("/admin/prolific"))

    monkeypatch.setattr(listings, "SYNC_WHILE_RECRUITING", timedelta(0))
    monkeypatch.setattr(routine, "BETWEEN_SYNCS", timedelta(0))
    monkeypatch.setenv("PROLIFIC_TOKEN", "revoked")
    routine.do_what_is_due(live.study)
    settle()
    assert "The sync failed" in words(admin.get("/admin"))


def test_an_export_is_read_and_no_id_is_stored_with_the_message(live, admin):
    live.recruit().complete()
    idle = live.recruit().submit("NOCODE")
    page = admin.post("/prolific/export", file=upload(live.prolific.export(), "export.csv"))
    assert f"…{idle.pid[-4:]}, code NOCODE" in words(page)
    assert idle.pid not in background.latest(live.study, Work.SYNC).message


def test_the_approval_list_is_made_when_it_is_downloaded(live, admin):
    finisher, returner = live.recruit().complete(), live.recruit().complete()
    admin.post("/prolific/sync")
    link = re.search(r'href="(/admin/pay/approval-list.*?)"', admin.get("/admin/pay").text)[1]
    returner.end("RETURNED")
    admin.post("/prolific/sync")
    assert admin.get(link).text == f"{finisher.pid}\n"


def test_a_submission_that_nears_automatic_approval_is_warned_of(live, admin):
    unfinished = live.recruit().answer_half().submit("NOCODE")
    admin.post("/prolific/sync")
    for page in ("", "launch", "prolific", "pay"):
        assert "approves the first by itself on" in words(admin.get(f"/admin/{page}"))
    assert unfinished.pid in admin.get("/admin/pay/participants?unearned=1").text

    live.recruit().complete()
    admin.post("/prolific/sync")
    assert "Finishers are waiting" not in words(admin.get("/admin/pay"))
    live.prolific.pass_days(15)
    admin.post("/prolific/sync")
    assert "Finishers are waiting" in words(admin.get("/admin/pay"))


def test_the_warning_about_review_leads_to_those_with_no_work_too(live, admin):
    never_came, idle = live.recruit().submit("NOCODE"), live.recruit().arrive().submit("NOCODE")
    admin.post("/prolific/sync")
    link = re.search(r'href="([^"]*)">See who', admin.get("/admin/pay").text)[1]
    said = words(admin.get(link))
    assert idle.pid in said
    assert "1 submission with no record here" in said
    assert f"…{never_came.pid[-4:]}" in said


def test_a_pause_that_failed_at_closing_is_warned_of_and_tried_again(live, admin):
    live.prolific.fail("POST", "transition/")
    assert "NOT paused" in live.run("blocks", "close", "--all")
    for said in (live.run("status"), words(admin.get("/admin/launch"))):
        assert "Prolific study 1 is still recruiting" in said
    routine.do_what_is_due(live.study)
    settle()
    assert live.prolific.start() is None
    assert "still recruiting" not in live.run("status")


@pytest.mark.parametrize("reading", ["listing", "submissions"])
def test_a_sync_does_not_undo_a_pause_that_came_while_it_was_reading(live, monkeypatch, reading):
    read = getattr(Client, reading)

    def read_then_pause(*args):
        found = read(*args)
        monkeypatch.setattr(Client, reading, read)
        publishing.pause(live.study)
        return found

    monkeypatch.setattr(Client, reading, read_then_pause)
    sync.sync(live.study)
    assert [one.status for one in listings.listings(live.study)] == ["PAUSED"]


def test_closing_without_a_token_says_to_pause_on_prolific(lab, monkeypatch):
    monkeypatch.delenv("PROLIFIC_TOKEN")
    assert "pause it there" not in lab.run("blocks", "close", 1)
    assert "pause it there" in lab.run("blocks", "close", 2)


def test_a_study_that_recruits_by_link_meets_no_page_of_prolifics(lab, admin):
    configure(lab.study, recruiting={"source": "link"})
    assert not re.search('href="/admin/(pay|prolific)"', admin.get("/admin/blocks").text)
    assert [admin.get(f"/admin/{page}").status_code for page in ("pay", "prolific")] == [303, 303]
    assert "Prolific" not in lab.run("blocks", "close", "--all")
    for command in ("draft", "publish", "top-up", "link"):
        assert "recruits by link" in lab.run("prolific", command, fails=True)


def test_those_whom_prolific_sent_are_still_paid_after_a_move_to_a_link(live, admin):
    person = live.recruit().complete()
    configure(live.study, recruiting={"source": "link"})
    assert "$2.00 is owed" in words(admin.get("/admin/pay"))
    live.run("prolific", "approve", "--yes")
    assert live.prolific.paid == {person.pid: 200}
