"""The page says only what is true, whatever another tab or the network has done."""

import pytest
from playwright.sync_api import expect
from sqlalchemy import delete, true

from studydb.db import tables as t
from studydb.design.items import Item
from studydb.participants import state
from studydb.payments import pay
from studydb.payments.codes import completion_code
from tests.support.participant import Player

PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}


def withdraw(page):
    page.click("#withdraw")
    page.click("button[value=withdraw]")


@pytest.mark.parametrize("way", ["reconnecting", "reloading", "file"])
def test_a_withdrawal_while_offline_is_confirmed_only_once_it_arrives_with_the_answers(
    site, page, player, way, cli, tmp_path
):
    player.arrive().answer(1)
    site.trials(1)
    page.route("**/api/*", lambda route: route.abort())
    player.answer(2).next_trial()
    page.clock.install()
    withdraw(page)
    player.on("withdrawing")
    page.clock.fast_forward(15_000)
    player.on("withdrawing .trouble")
    assert "will not be used" not in page.inner_text("main")

    if way == "file":
        with page.expect_download() as download:
            page.click("#withdrawing [download]")
        download.value.save_as(tmp_path / "answers.json")
        said = cli("-C", site.study.folder, "recover", tmp_path / "answers.json").output
        assert "They have withdrawn" in said
    else:
        if way == "reloading":
            page.on("dialog", lambda warning: warning.accept())
            page.goto(f"{site.url}/healthz")
        page.unroute("**/api/*")
        if way == "reloading":
            player.open()
        assert player.code() == completion_code(site.study, "no_consent")
        assert "will not be used" in page.inner_text("main")
        assert page.evaluate("localStorage.length") == 0
    assert (site.people()[0].status, len(site.trials())) == ("withdrawn", 3)


def test_someone_who_was_erased_is_not_told_that_the_server_is_down(site, page, player):
    player.arrive().answer()
    site.trials(4)
    with state.writing(site.study) as writer:
        writer.db.execute(delete(t.submissions))
        writer.remove(true())
    assert player.comment().on("problem").page.inner_text("#problem h1") == "This link doesn't work"


def test_a_tab_stops_once_they_have_withdrawn_elsewhere(site, player):
    player.arrive().next_trial()
    site.newcomer(player.link).join().withdraw()
    assert player.press().code() == completion_code(site.study, "no_consent")
    assert "You have withdrawn" in player.page.inner_text("main")


@pytest.mark.parametrize(
    ("answered", "status", "said"),
    [(1, "withdrawn", "You have withdrawn"), (4, "completed", "You have finished")],
)
def test_refusing_after_consenting_in_another_tab(site, page, player, answered, status, said):
    player.open().on("consent")
    site.newcomer(player.link).arrive().answer(answered)
    page.click("[value=decline]")
    shown = player.on("ending").page.inner_text("main")
    assert (said in shown, "kept nothing" in shown) == (True, False)
    assert site.people()[0].status == status


def test_a_right_answer_passes_after_a_wrong_one_in_another_tab(site, player):
    player.open().consent()
    assert not site.newcomer(player.link).join().post("check", attempt=1, choice=1)["passed"]
    player.check().on("key-check:visible, #second-try:visible, #superseded:visible")
    assert (site.people()[0].check_passed, site.people()[0].check_tries) == (True, 2)


def test_a_window_gets_one_verdict_before_consent_and_after_a_reload(make_site, page):
    wide = "WWWW MMMM " * 9  # far wider than its length suggests
    site = make_site([Item(f"w{n}", (wide, wide), ("Yes", "No"), "A", 1) for n in range(2)])
    page.set_viewport_size({"width": 1093, "height": 300})
    player = Player(page, site.url).open().on("enlarge")
    for height in range(400, 800, 20):
        page.set_viewport_size({"width": 1093, "height": height})
        page.evaluate("new Promise(requestAnimationFrame)")
        if page.is_visible("#consent"):
            break
    player.consent().check().check_keys().answer(1)
    player.open().on("enlarge:visible, #key-check:visible")
    assert page.is_visible("#key-check")


def test_coming_back_on_a_phone_reopens_the_place_until_they_work_again(site, player, elsewhere):
    player.arrive().answer(1).next_trial()
    site.trials(1)
    phone = Player(elsewhere(**PHONE), site.url, player.link).open()
    assert phone.code() == completion_code(site.study, "incompatible_device")
    assert site.taken() == [0]
    player.press()
    site.trials(2)
    assert site.taken() == [1]
    assert player.answer().finish() == phone.open().code()


def test_reloading_on_the_comment_screen_skips_no_debrief(site, page, player, elsewhere):
    player.arrive().answer().on("comment")
    site.trials(4)
    other = Player(elsewhere(), site.url, player.link).open().on("ending")
    expect(other.page.locator("#debrief-again h1")).to_be_visible()
    assert player.open().finish("Hard.") == other.code()
    assert site.people()[0].comment == "Hard."
    assert not any(trial.seen_before for trial in site.trials())


def test_whoever_withdraws_is_told_of_the_pay_that_they_are_owed(site, page, player):
    player.arrive().answer(1).next_trial()
    page.click("#withdraw")
    assert "still be paid" in page.inner_text("#withdraw-dialog")
    page.click("button[value=withdraw]")
    assert "still be paid" in player.on("ending").page.inner_text("#ending")
    assert len(pay.owed(site.study)) == 1


def test_an_outage_at_the_comprehension_check_comes_with_advice(page, player):
    player.open().consent()
    page.route("**/api/check", lambda route: route.abort())
    page.clock.install()
    player.check()
    page.clock.fast_forward(3_000)
    assert "message the researcher" in player.on("slow").page.inner_text("#slow")
    page.unroute("**/api/check")
    page.clock.fast_forward(10_000)
    player.on("key-check")
