"""A response time is clean only if the item was seen once, and had the participant's attention."""

from studydb import frames
from tests.support.participant import Player
from tests.support.server import wait_until
from tests.support.studies import configure


def marked(site):
    return [trial.position for trial in site.trials() if trial.seen_before or trial.hidden_ms]


def test_time_in_another_window_is_interrupted_though_the_page_stays_visible(site, page, player):
    # Playwright makes every page believe that it has the focus, so this tells it otherwise.
    set_focus = """(focused) => {
      document.hasFocus = () => focused;
      dispatchEvent(new FocusEvent(focused ? "focus" : "blur"));
    }"""
    configure(site.study, exclusions={"min_ms_per_word": 0, "min_rt_ms": 0})
    player.arrive().next_trial()
    page.evaluate(set_focus, False)
    page.wait_for_timeout(100)
    page.evaluate(set_focus, True)
    player.press().answer().finish()
    assert site.trials()[0].hidden_ms >= 99
    main = frames.load(site.study).trials.query("phase == 'main'").sort_values("position")
    assert list(main["excluded"]) == ["interrupted", ""]


def test_a_trial_during_which_another_browser_opened_the_link_is_marked(site, player, elsewhere):
    player.arrive().answer(1).next_trial()
    site.trials(1)
    Player(elsewhere(), site.url, player.link).open().on("key-check")
    player.press().on("superseded")
    assert marked(site) == [1]


def test_second_viewings_are_marked_once_the_first_browser_is_back(make_site, page, elsewhere):
    site = make_site(block_size=8)
    first = Player(page, site.url).arrive().answer(1)
    site.trials(1)
    page.route("**/api/save", lambda route: route.abort())
    first.answer(5).next_trial()  # 1 to 5 are unsent, and 6 is on screen
    second = Player(elsewhere(), site.url, first.link).come_back().answer(2)
    site.trials(3)
    page.unroute("**/api/save")
    first.on("superseded")
    assert second.answer().finish()
    assert marked(site) == [1, 2, 3, 4, 5, 6]


def test_second_viewings_are_marked_when_the_first_browser_is_reopened_after_the_end(
    site, page, player
):
    page.route("**/api/save", lambda route: route.abort())
    player.arrive().answer(2).next_trial()
    code = site.newcomer(player.link).join().answer().finish()
    page.on("dialog", lambda warning: warning.accept())
    with page.expect_response("**/api/finish"):
        assert player.open().code() == code
    assert marked(site) == [0, 1, 2]


def test_answers_sent_after_a_reload_stay_clean(site, page, player):
    page.route("**/api/save", lambda route: route.abort())
    player.arrive().answer(2).next_trial()
    page.on("dialog", lambda warning: warning.accept())
    player.come_back()
    page.unroute("**/api/save")
    assert player.answer().finish()
    assert marked(site) == [2]


def test_reloading_at_a_pause_marks_no_unseen_item(make_site, page, elsewhere):
    site = make_site(block_size=4, practice=1, exclusions={"min_rt_ms": 10_000})

    def pause_at(player, screen, position):
        player.on(screen)
        wait_until(lambda: site.people()[0].paused_before == position)

    player = Player(page, site.url).arrive().answer(1).on("feedback p:visible")
    page.keyboard.press("Space")
    pause_at(player, "before-block", 1)
    pause_at(player.come_back().answer(3), "slow-down", 4)
    other = Player(elsewhere(), site.url, player.link).come_back()
    assert other.next_trial()["position"] == 4
    wait_until(lambda: site.people()[0].paused_before is None)
    assert player.come_back().answer().finish()
    assert marked(site) == [4]


def test_an_item_shown_offline_after_a_pause_is_still_marked(site, page, player):
    player.arrive().on("before-block")
    wait_until(lambda: site.people()[0].paused_before == 0)
    page.route("**/api/save", lambda route: route.abort())
    player.next_trial()
    player.come_back()
    page.unroute("**/api/save")
    assert player.answer().finish()
    assert marked(site) == [0]
