"""An experimenter who takes detours on the Prolific and Pay pages, in Chromium."""

import pytest
from playwright.sync_api import expect

from studydb.operations import password
from tests.support.studies import configure
from tests.support.worker import serving_here
from tests.webexp.admin.test_in_the_browser import Experimenter


@pytest.fixture
def me(lab, page):
    with serving_here(lab.app) as url:
        yield Experimenter(page, url, password.renew(lab.study))


def test_a_list_that_was_paid_in_one_tab_is_refused_in_another(by_hand, me, prolific):
    by_hand.publish_by_hand(4)
    person = by_hand.recruit().answer_half().end("RETURNED")
    by_hand.read_export(prolific.export())
    me.go("Pay")
    me.press("Make the bonus list")
    other = me.page.context.new_page()
    other.clock.install()
    other.clock.pause_at(4e9)  # so that it doesn't bring itself up to date
    other.goto(me.page.url)
    assert me.download("Download").read_text() == f"{person.pid},1.20\n"
    me.press("I have paid these")
    other.get_by_role("link", name="Download").press("Enter")
    expect(other.locator("main")).to_contain_text("is paid already. Don't pay it.")

    configure(by_hand.study, prolific={"currency": "GBP"})
    me.go("Pay")
    me.sees("$1.20")
    assert "£" not in me.page.inner_text("main")


def test_the_draft_follows_the_settings_the_places_and_the_pilot(lab, me, prolific):
    lab.run("blocks", "close", "--all")
    me.go("Prolific")
    me.page.get_by_label("Places").fill("60")
    me.press("Draft the study")
    me.sees("Drafted")
    lab.run("blocks", "open", 1, "--pilot")
    configure(lab.study, prolific={"countries": ["United Kingdom"], "minutes": 12, "title": "New"})
    me.go("Prolific")
    me.sees("changes to the title, the minutes, the countries and the places")
    me.press("Publish…")
    me.sees("It recruits for a pilot, which no analysis uses: 5 places")
    me.go("Not now")
    me.page.get_by_label("Places").fill("3")
    me.spend("Publish", "$8.00")
    me.sees("is published")
    (study,) = prolific.studies.values()
    assert (study["name"], study["estimated_completion_time"]) == ("New", 12)
    assert (study["total_available_places"], study["filters"][0]["selected_values"]) == (3, ["0"])

    lab.recruit().complete()
    lab.run("prolific", "sync")
    lab.run("blocks", "open", "--all")
    me.go("Prolific")
    me.sees("give a new study 4 places")
    me.press("Pause the pilot and draft a new study")
    me.sees("Drafted Prolific study 2")


def test_closing_pauses_prolific_and_resuming_prices_what_is_left(lab, me, prolific):
    lab.launch(5)
    (study,) = prolific.studies.values()
    for _ in range(4):
        lab.recruit().complete()
    me.go("Launch")
    me.page.evaluate("document.querySelector('#close').open = true")
    me.press("Close blocks 1 and 2")
    me.go("Prolific")
    me.sees("Paused the recruiting")
    assert study["status"] == "PAUSED"
    lab.run("blocks", "open", "--all")
    me.press("Resume…")
    me.sees("Resume for up to $2.67?")


def test_a_token_is_checked_when_it_is_saved_and_can_be_removed(by_hand, me, prolific):
    env = by_hand.study.folder / ".env"
    before = env.read_text()
    for token, said in (("wrong", "wasn't saved"), (prolific.env["PROLIFIC_TOKEN"], "accepts")):
        assert env.read_text() == before
        me.go("Prolific")
        me.page.get_by_label("API token").fill(token)
        me.page.get_by_label("Dashboard password").fill(me.secret)
        me.press("Save the token")
        me.sees(said)
    me.page.get_by_text("Replace or remove the API token").click()
    me.page.get_by_label("Dashboard password").last.fill(me.secret)
    me.press("Remove the token")
    me.sees("Connect Prolific")
    assert env.read_text() == before
