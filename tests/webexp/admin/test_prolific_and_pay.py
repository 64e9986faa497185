import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from studydb.operations import background
from studydb.operations.background import Work
from studydb.payments import listings, lists
from tests.webexp.admin.lab import Dashboard, form_of, settle, upload, words
from thinkcost.webexp import routine
from thinkcost.webexp.prolific import sync


def test_spending_shows_the_sum_needs_the_password_and_happens_once(lab, admin):
    assert "Drafted wave 1" in words(admin.post("/prolific/draft", places=3))
    quote = admin.post("/prolific/quote", spending="publish")
    assert "Publish for $8.00?" in words(quote)
    assert "not the password" in words(admin.submit(quote, "/prolific/spend", password="x"))
    assert lab.prolific.start() is None
    admin.submit(quote, "/prolific/spend", password=admin.password)
    lab.recruit().complete()

    stale = admin.post("/prolific/quote", spending="top-up")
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


def test_a_slow_sync_shows_its_progress_to_every_tab_and_runs_once(live, admin, monkeypatch):
    calls, release, real = [], threading.Event(), sync.sync
    monkeypatch.setattr("thinkcost.webexp.admin.forms.QUICK_S", 0)
    monkeypatch.setattr(sync, "sync", lambda *a: calls.append(release.wait(60)) or real(*a))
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


def test_a_bonus_list_is_recorded_once_leaves_the_folder_and_can_be_undone(live, admin):
    quitter, finisher = live.recruit().answer_half().end("RETURNED"), live.recruit().complete()
    admin.post("/prolific/sync")
    assert len(lists.write_lists(live.study)) == 2
    page = admin.get("/admin/pay")
    approvals = admin.get(re.search(r'href="(/admin/pay/approval-list.*?)"', page.text)[1])
    assert approvals.text == f"{finisher.pid}\n"
    page = admin.get("/admin/pay/bonuses")
    bonuses = admin.post("/pay/bonus-list", **form_of(page, "/pay/paid"))
    assert bonuses.text == f"{quitter.pid},1.20\n"

    recorded = admin.submit(page, "/pay/paid")
    assert "Noted 1 bonus as paid, $1.20" in words(recorded)
    assert not list(live.study.folder.glob("payments/bonuses*"))
    assert "Noted 0 bonuses" in words(admin.submit(page, "/pay/paid"))
    assert quitter.label not in live.debts()
    question = admin.submit(recorded, "/pay/undo")
    assert quitter.label not in live.debts()
    admin.submit(question, "/pay/undo")
    assert live.debts()[quitter.label] == ("bonus", 120)


def test_a_submission_that_nears_automatic_approval_is_warned_of(live, admin):
    unfinished = live.recruit().answer_half().submit("NOCODE")
    admin.post("/prolific/sync")
    for page in ("", "launch", "prolific", "pay"):
        assert "approves the first by itself on" in words(admin.get(f"/admin/{page}"))
    assert unfinished.pid in admin.get("/admin/pay/participants?route=review").text

    live.recruit().complete()
    admin.post("/prolific/sync")
    assert "Finishers are waiting" not in words(admin.get("/admin/pay"))
    live.prolific.pass_days(15)
    admin.post("/prolific/sync")
    assert "Finishers are waiting" in words(admin.get("/admin/pay"))
