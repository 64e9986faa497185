"""Participants who come by a link, on the real page."""

from studydb.payments.codes import completion_code
from tests.support.participant import Player
from tests.webexp.task.test_links import POOL

ONE_PLACE = {"design": {"people_per_block": 1}, "server": {"margin": 0}}


def test_only_the_browser_that_started_can_go_on_with_an_id(make_site, page, elsewhere):
    site = make_site(recruiting=POOL, **ONE_PLACE)
    player = Player(page, site.url, {"id": "12345"}).arrive().answer(2)
    site.trials(2)
    stranger = Player(elsewhere(), site.url, {"id": "12345"}).open().page
    assert stranger.inner_text("h1") == "You have opened this study before"
    assert player.come_back().next_trial()["position"] == 2
    assert page.url == player.url


def test_a_lost_reply_to_consent_locks_nobody_out(make_site, page):
    site = make_site(recruiting=POOL)
    page.route("**/api/join", lambda route: (route.fetch(), route.abort()), times=1)
    Player(page, site.url, {"id": "12345"}).open().consent()
    assert [person.visits for person in site.people()] == [2]


def test_a_reload_goes_on_where_storage_is_blocked(make_site, page):
    site = make_site(recruiting=POOL)
    page.add_init_script("Object.defineProperty(window, 'localStorage', {get() { throw 1; }})")
    player = Player(page, site.url, {"id": "12345"}).arrive().answer(1)
    site.trials(1)
    page.reload()
    assert player.check_keys().next_trial()["position"] == 1


def test_an_unfinished_task_on_a_shared_computer_is_gone_on_with_or_left(make_site, page):
    site = make_site(recruiting={"source": "link"}, **ONE_PLACE)
    player = Player(page, site.url, {}).arrive().answer(1)
    site.trials(1)
    player.open().page.click("#unfinished [value=go-on]")
    page.route("**/api/save", lambda route: route.abort())
    assert player.check_keys().answer(2).seen[-1]["position"] == 2
    player.next_trial()

    page.on("dialog", lambda warning: warning.accept())
    player.open().on("unfinished")
    page.unroute("**/api/save")
    page.click("#unfinished [value=anew]")
    code = player.consent().check().check_keys().answer().finish()
    assert code == completion_code(site.study, "completed")
    assert [person.status for person in site.people()] == ["started", "completed"]
    assert len(site.trials()) == 3 + 4
    assert page.evaluate("localStorage.length") == 0
