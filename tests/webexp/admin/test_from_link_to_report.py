"""Whole studies without Prolific, in Chromium: from the link to the dashboard and the report."""

import html
import random
import re

import pytest

from studydb.design.blocks import close_blocks
from studydb.operations import password
from tests.support.participant import Player, side_at
from tests.support.sona import sona
from tests.webexp.admin.lab import Dashboard, settle, words
from tests.webexp.task.conftest import make_site  # noqa: F401

QUICK = {"min_ms_per_word": 0, "min_rt_ms": 0}
# The page then sees each key `window.late` ms after it was pressed, and no sign of automation.
DISGUISE = """{
  const real = Object.getOwnPropertyDescriptor(Event.prototype, "timeStamp").get;
  Object.defineProperty(KeyboardEvent.prototype, "timeStamp", {
    get() { return real.call(this) + (window.late ?? 0); },
  });
  Object.defineProperty(Navigator.prototype, "webdriver", {get: () => false});
}"""


@pytest.fixture
def make_pool(make_site):  # noqa: F811
    """Gives a served study with its dashboard as `admin`."""

    def make(recruiting, **options):
        site = make_site(recruiting={"source": "link", **recruiting}, **options)
        site.admin = Dashboard(site.app).signed_in(password.renew(site.study))
        return site

    return make


def take_part(player, age):
    player.consent().check().check_keys().answer().on("comment")
    player.page.fill("#question-age", str(age))
    player.page.check("#question-gender [value=Woman]")
    return player.finish()


def report_of(site):
    close_blocks(site.study, [1])
    site.admin.post("/results/report")
    with site.admin.get("/admin/results/report.html") as reply:
        assert reply.status_code == 200, words(site.admin.get("/admin/results"))
        return html.unescape(reply.text)


def test_students_go_from_sona_to_their_credit_and_into_the_report(make_pool, browser, cli):
    with sona() as pool:
        site = make_pool(
            {"name": "SONA", "id_parameter": "id", "completion_url": pool.completion_url},
            exclusions=QUICK,
        )
        address = cli("-C", site.study.folder, "link").stdout.strip()
        query = address.partition("/?")[2].replace("{id}", "%SURVEY_CODE%")
        pool.study_url = f"{site.url}/?{query}"
        for code, age in ("48213", 19), ("77", 23):
            with browser.new_context() as context:
                player = Player(page := context.new_page(), site.url)
                page.goto(f"{pool.url}/take_part?survey_code={code}")
                assert take_part(player, age) is None
                if pool.credited:  # the first waits to be sent back, and the second doesn't
                    page.click("#code-link")
                page.get_by_text("credit successfully granted").wait_for()
        assert pool.credited == ["48213", "77"]

    assert "48213" in words(site.admin.get("/admin/link"))
    report = report_of(site)
    assert re.search("recruited[^.]* SONA", report)
    assert "M = 21.0 years" in report
    assert "prolific" not in report.lower()


def test_three_participants_follow_one_another_on_one_computer(make_pool, page):
    site = make_pool({}, exclusions=QUICK)
    player = Player(page, site.url, {}).open()
    assert take_part(player, 20)
    page.click("#next button")
    assert take_part(player, 30)
    assert take_part(player.open(), 40)  # as from a bookmark

    listed = words(site.admin.get("/admin/people"))
    assert [one.label in listed for one in site.people()] == [True] * 3
    assert "M = 30.0 years, SD = 10.0" in report_of(site)


def test_scripts_that_press_random_keys_are_flagged_and_the_report_says_so(make_pool, page):
    site = make_pool({}, block_size=24)

    def story(trial):
        return int(re.search(r"\d+|$", trial["context"][0]["text"])[0] or 0)

    def at_random(script):
        def side(trial):
            chance = random.Random(f"{script} {story(trial)}")
            page.evaluate("(ms) => (window.late = ms)", chance.uniform(1000, 3000))
            return side_at(chance.randrange(2))

        return side

    for _ in range(12):
        site.newcomer({}).take_part(
            study=site.study, accuracy=1, rt_ms=lambda trial: 3000 + 900 * (story(trial) % 7)
        )
    page.add_init_script(DISGUISE)
    player = Player(page, site.url, {})
    for script in range(3):
        player.take_part(side=at_random(script))

    site.admin.get("/admin/")  # which starts the check in the background
    settle()
    flagged = words(site.admin.get("/admin/people?group=flagged"))
    assert [one.label in flagged for one in site.people()] == [False] * 12 + [True] * 3
    assert not any(one.flags or one.verdict for one in site.people())
    assert re.search(r"for random responding \(.*?\), and flagged 3\.", report_of(site))
