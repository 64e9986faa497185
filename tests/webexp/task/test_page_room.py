"""Every item fits the window, or the task waits."""

from dataclasses import replace

import pytest

from studydb import frames
from studydb.design.items import Item
from studydb.design.wording import prompt
from studydb.participants.screen import fits_a_laptop
from studydb.payments.codes import completion_code
from tests.support.participant import Player, place_of, right_side
from tests.webexp.task.formats import sums, task

LAPTOP = {"width": 1366, "height": 624}  # what a maximised browser leaves of 1366×768
GRID = "  a | b\n-+-  <i>\n1   2  ."


def all_on_screen(page, selector):
    boxes = [part.bounding_box() for part in page.locator(selector).all()]
    return boxes and all(0 <= box["y"] <= LAPTOP["height"] - box["height"] for box in boxes)


def test_nine_options_fit_a_laptop_and_several_may_be_right(make_site, page):
    items = [replace(item, context=("One line.", *item.context)) for item in sums(9)]
    items[0] = replace(items[0], answer="A|C")
    site = make_site(items, task=task(9) | {"context_labels": ["Premise 1", "Premise 2"]})
    assert fits_a_laptop(site.study)
    page.set_viewport_size(LAPTOP)
    player = Player(page, site.url).open().consent().check().on("key-check")
    assert all_on_screen(page, "#key-check .option")

    practice = player.check_keys().next_trial()
    player.press((place_of(right_side(site.study, practice)) + 2) % 9).on("feedback-right")
    assert page.locator("#stage .answer").count() == 2
    assert all_on_screen(page, "#stage .line, #stage .option, #feedback-right")
    assert player.answer(side=lambda trial: right_side(site.study, trial)).finish()
    assert [trial.correct for trial in site.trials()] == [True] * 5


@pytest.mark.parametrize(("rows", "fits"), [(17, True), (20, False)])
def test_the_estimate_of_what_fits_a_laptop_agrees_with_the_page(make_site, page, rows, fits):
    grid = "\n".join(["```", *["0 1 0 1"] * rows, "```"])
    site = make_site([Item("tall", (grid,), ("Yes", "No"), "A", 1)], task=task(2))
    page.set_viewport_size(LAPTOP)
    player = Player(page, site.url).open().on("enlarge:visible, #consent:visible")
    assert page.is_visible("#consent") == fits_a_laptop(site.study) == fits
    if not fits:
        page.click("#enlarge button")
        assert player.code() == completion_code(site.study, "incompatible_device")
        assert page.inner_text("#ending h1:visible") == "This screen is too small for the study"


def test_the_task_waits_while_the_window_is_too_small_and_that_trial_is_interrupted(
    make_site, page
):
    site = make_site(exclusions={"min_ms_per_word": 0, "min_rt_ms": 0})
    player = Player(page, site.url).arrive()
    player.next_trial()
    page.set_viewport_size({"width": 1280, "height": 300})
    player.on("too-small").page.keyboard.press("Escape")
    player.on("too-small").press("right")
    page.set_viewport_size({"width": 1280, "height": 800})
    page.locator("#too-small").wait_for(state="hidden")
    player.press("left").answer().finish()

    assert site.trials()[0].key == "q"
    main = frames.load(site.study).trials.query("phase == 'main'").sort_values("position")
    assert list(main["excluded"]) == ["interrupted", ""]


def test_preformatted_text_has_the_same_spacing_for_people_and_models(make_site, page):
    item = Item("grid", ("Is this   tidy?", f"```\n{GRID}\n```"), ("```\n x\nx\n```", "No"), "A", 1)
    site = make_site([item], task=task(2))
    seen = Player(page, site.url).arrive().answer(1).next_trial()  # after an attention trial
    assert [line["text"] for line in seen["context"]] == ["Is this tidy?", GRID]
    assert " x\nx" in seen["options"]
    widths = page.locator("#stage .line .preformatted").evaluate("""(block) =>
      [...block.textContent.replace(/\\n.*/s, "")].map((_, at) => {
        const range = new Range();
        range.setStart(block.firstChild, at);
        range.setEnd(block.firstChild, at + 1);
        return range.getBoundingClientRect().width;
      })""")
    assert min(widths) == pytest.approx(max(widths), abs=1.1)
    assert f"\n```\n{GRID}\n```\n" in prompt(site.study.wording, item)
    assert item.word_count == 3 + 3 + 2 + 1  # a row of single characters counts as one word
