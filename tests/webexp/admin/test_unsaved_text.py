"""What is typed into the editor, in Chromium: never lost, and never saved over another's text."""

import pytest
from playwright.sync_api import expect

from studydb.design.items import main_items
from studydb.operations import password
from tests.support.worker import serving_here
from tests.webexp.admin.test_in_the_browser import Experimenter
from thinkcost.webexp.app import create_app


@pytest.fixture
def me(make_study, page):
    study = make_study(blocks=1, block_size=2)
    with serving_here(create_app(study)) as url:
        me = Experimenter(page, url, password.renew(study))
        me.study = study
        me.go("Texts and settings")
        yield me


def consent(me):
    return (me.study.folder / "consent.md").read_text()


def test_back_and_save_does_not_overwrite_what_another_tab_saved(me):
    other = me.page.context.new_page()
    other.goto(me.page.url)
    me.page.get_by_label("consent.md").fill("Mine.")
    other.get_by_label("consent.md").fill("Theirs.")
    with other.expect_navigation():
        other.get_by_role("button", name="Save").click()
    me.press("Save")
    me.sees("This form is out of date")
    me.page.go_back()
    expect(me.page.get_by_label("consent.md")).to_have_value("Mine.")
    me.press("Save")
    assert consent(me) == "Theirs.\n"
    me.sees("This form is out of date")
    assert "Saved" not in me.page.inner_text("main")
    me.go("Discard it")
    expect(me.page.get_by_label("consent.md")).to_have_value("Theirs.\n")


def test_typed_text_outlasts_another_tab_of_the_editor(me):
    me.go("Pay and places")
    me.page.get_by_label("Reward").fill("4")
    me.go("Question and keys")
    me.page.get_by_label("Name of an option").fill("Story")
    me.press("Save")
    me.go("Pay and places")
    expect(me.page.get_by_label("Reward")).to_have_value("4")
    me.sees("has not been saved yet")
    expect(me.page.locator("#preview")).to_contain_text("$4.00")
    me.press("Save")
    assert (me.study.settings.prolific.reward, me.study.wording.option_label) == (4, "Story")


def test_typed_text_outlasts_being_signed_out(me):
    me.go("Pay and places")
    me.page.get_by_label("Reward").fill("4")
    secret = password.renew(me.study)
    me.press("Save")
    me.page.get_by_label("Password").fill(secret)
    me.press("Sign in")
    expect(me.page.get_by_label("Reward")).to_have_value("4")
    me.press("Save")
    me.sees("Saved in study.toml")
    expect(me.page.locator("[data-unsaved]")).to_be_hidden()
    assert me.study.settings.prolific.reward == 4


def test_a_correction_of_an_item_is_kept_in_the_same_way(me):
    with me.study.read() as db:
        item = main_items(db)[0]
    me.page.goto(f"{me.url}/admin/item?id={item.item_id}")
    me.page.locator("summary").first.click()
    me.page.get_by_label("Option A").fill("Pears.")
    me.press("Review the change")
    me.page.go_back()
    expect(me.page.get_by_label("Option A")).to_have_value("Pears.")
    me.press("Review the change")
    me.press("Correct the item")
    me.sees("now at version 2")
    expect(me.page.locator("[data-unsaved]")).to_be_hidden()
