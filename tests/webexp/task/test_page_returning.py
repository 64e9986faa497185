"""Coming back, and sharing a browser."""

from studydb.participants.tokens import token_for
from studydb.payments.codes import completion_code
from tests.support.participant import PREVIEW, Player


def test_a_second_id_and_a_second_study_in_one_browser_each_start_fresh(make_site, page):
    first, second = make_site(), make_site()
    finisher = Player(page, first.url)
    code = finisher.take_part()

    ids = {name: value for name, value in finisher.link.items() if name != "key"}
    for site, link in ((first, None), (second, ids)):
        player = Player(page, site.url, link).open().on("consent")
        assert code not in page.content()
        assert player.consent().check().check_keys().next_trial()["position"] == 0
    assert (len(first.trials()), len(second.trials())) == (4, 0)


def test_reopening_at_trial_17_goes_on_there_in_any_browser(make_site, browser, page):
    site = make_site(block_size=20)
    player = Player(page, site.url).arrive().answer(16)
    on_screen = player.next_trial()
    site.trials(16)
    assert player.come_back().next_trial() == on_screen
    on_screen = player.press().next_trial()
    site.trials(17)

    with browser.new_context() as elsewhere:
        again = Player(elsewhere.new_page(), site.url, player.link).come_back()
        assert again.next_trial() == on_screen
        code = again.press().answer().finish()
    assert [trial.position for trial in site.trials() if trial.seen_before] == [16, 17]
    assert player.open().code() == code == completion_code(site.study, "completed")
    assert len(site.people()) == 1


def test_reloading_at_the_instructions_marks_no_item_and_gives_no_third_try(site, player):
    player.open().consent().check(1).on("second-try")
    player.open().on("instructions").page.click("#to-check button")
    player.on("second-try").check().check_keys().answer(1)
    assert not site.trials(1)[0].seen_before


def test_back_then_forward_asks_no_item_twice(site, page, player):
    page.goto(f"{site.url}/healthz")
    player.arrive().answer(2).next_trial()
    site.trials(2)
    page.go_back()
    page.go_forward()
    again = Player(page, site.url, player.link).check_keys().answer()
    assert [trial["position"] for trial in again.seen] == [2, 3]
    assert [trial.seen_before for trial in site.trials(4)] == [False, False, True, False]


def test_a_resume_link_goes_on_where_the_person_was(site, page):
    participant = site.newcomer().arrive().answer(3)
    link = {"resume": token_for(site.study, participant.label)}
    assert Player(page, site.url, link).come_back().next_trial()["position"] == 3


def test_a_preview_says_so_survives_a_reload_and_ends_without_a_code(site, page):
    player = Player(page, site.url, PREVIEW).open()
    assert "unpaid preview" in page.inner_text("#consent")
    player.consent().check().check_keys().answer(1)
    site.trials(1)
    page.reload()
    assert player.check_keys().answer().finish() is None
    assert [person.kind for person in site.people()] == ["preview"]
