"""No answer is lost between the browser and the database."""

from playwright.sync_api import expect

from studydb.payments import pay
from studydb.payments.codes import completion_code
from tests.support.participant import Player


def test_no_code_or_link_shows_until_a_slow_last_save_is_through(site, page, player):
    def hold_answers(route):
        held.append(route) if route.request.post_data_json["answers"] else route.continue_()

    player.arrive().answer(3)
    site.trials(3)
    held = []
    page.route("**/api/save", hold_answers)
    player.answer()
    page.clock.install()
    player.comment().on("saving")
    page.clock.fast_forward(10_000)

    code = completion_code(site.study, "completed")
    assert code not in page.content()
    assert page.get_attribute("#code-link", "href") is None
    assert len(site.trials()) == 3
    held[0].continue_()
    page.click("#debrief button")
    assert player.code() == code
    assert len(site.trials()) == 4


def test_closing_the_tab_as_the_code_shows_leaves_the_person_complete(site, page, player):
    player.take_part(comment="All fine.")
    page.close()
    (person,) = site.people()
    assert (person.status, person.comment) == ("completed", "All fine.")


def test_going_offline_then_500s_then_a_reload_gives_exactly_forty_rows(make_site, page):
    site = make_site(block_size=40)
    player = Player(page, site.url).arrive().answer(9)
    site.trials(9)
    page.context.set_offline(True)
    player.answer(11)  # the task goes on without waiting
    page.route("**/api/save", lambda route: route.fulfill(status=500, body="Oops"))
    page.context.set_offline(False)
    player.answer(3)
    assert len(site.trials()) == 9

    page.on("dialog", lambda warning: warning.accept())
    player.come_back()
    page.unroute("**/api/save")
    assert player.next_trial()["position"] == 23
    player.press().answer().finish()
    assert [trial.position for trial in site.trials()] == list(range(42))
    assert sum(trial.phase == "main" for trial in site.trials()) == 40


def test_a_server_that_stays_down_gets_the_answers_as_a_file(site, page, player, cli, tmp_path):
    player.arrive().answer(1)
    site.trials(1)
    page.route("**/api/*", lambda route: route.abort())
    player.answer()
    page.clock.install()
    player.comment("It hung.").on("saving")
    page.clock.fast_forward(15_000)
    expect(page.locator("#saving .trouble")).to_contain_text("NOCODE")
    with page.expect_download() as download:
        page.click("#saving [download]")
    download.value.save_as(tmp_path / "answers.json")

    result = cli("-C", site.study.folder, "recover", tmp_path / "answers.json")
    assert "Added 3 trials" in result.output
    (person,) = site.people()
    assert (person.status, person.comment) == ("completed", "It hung.")
    (debt,) = pay.owed(site.study)
    assert debt.cents == site.study.settings.prolific.reward_cents


def test_a_browser_that_blocks_cookies_and_storage_finishes_all_the_same(site, page, player):
    page.add_init_script("""for (const name of ["localStorage", "sessionStorage", "indexedDB"]) {
      Object.defineProperty(window, name, {get() { throw new DOMException("", "SecurityError") }});
    }""")
    assert player.take_part() == completion_code(site.study, "completed")
    assert len(site.trials()) == 4
    assert page.context.cookies() == []


def test_nothing_is_left_in_the_browser_after_the_end(page, player):
    player.arrive().answer(2).next_trial()
    assert page.evaluate("localStorage.length") > 0
    player.press().answer().finish()
    assert page.evaluate("localStorage.length") == 0


def test_with_two_tabs_the_first_answer_stands_and_the_older_tab_stops(site, page, player):
    player.arrive().next_trial()
    newer = Player(page.context.new_page(), site.url, player.link).come_back()
    newer.next_trial()
    newer.press("right")
    site.trials(1)

    page.bring_to_front()
    player.press("left").on("superseded")
    newer.page.bring_to_front()
    newer.answer().finish()
    assert [trial.position for trial in site.trials()] == [0, 1, 2, 3]
    assert site.trials()[0].key == "p"
    assert [person.status for person in site.people()] == ["completed"]
