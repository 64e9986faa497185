"""Each response format on the real page."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from studydb.design.formats import LETTERS
from studydb.design.items import main_items
from studydb.design.wording import prompt
from tests.support.participant import Player, Text, instructed_side, other, place_of, right_side
from tests.webexp.task.formats import KEYS, sums, task


@pytest.mark.parametrize("options", [6, 0])
def test_a_format_reads_as_the_models_prompt_passes_axe_and_is_scored(make_site, page, options):
    site = make_site(sums(options), task=task(options))
    player = Player(page, site.url).open().consent()

    def accessible(screen):
        player.on(screen)
        results = Axe().run(page)
        assert not results.violations_count, results.generate_report()

    instructions = page.inner_text("#task-instructions")
    named = page.locator("#instructions kbd").all_inner_texts()
    assert named == (list(KEYS[options].upper()) if options else ["Enter"])
    assert "without AI tools" in page.inner_text("#instructions")
    player.check()
    accessible("key-check" if options else "typing-check")
    correct = right_side(site.study, player.check_keys().next_trial())
    player.press(other(correct))
    accessible("feedback-other-key" if options else "feedback-typed")
    named = KEYS[options][place_of(correct)].upper() if options else correct
    assert page.inner_text("#feedback p:visible bdi") == named
    assert player.answer(side=lambda trial: right_side(site.study, trial)).finish()
    assert [trial.correct for trial in site.trials()] == [False, True, True, True, True]

    with site.study.read() as db:
        items = {item.version_id: item for item in main_items(db)}
    for trial in (trial for trial in site.trials() if trial.phase == "main"):
        seen = player.seen[trial.position]
        offered = zip(LETTERS, seen["options"], strict=False)
        listed = "\n".join(f"Hypothesis {letter}: {text}" for letter, text in offered)
        on_screen = [instructions, seen["context"][0]["text"], seen["question"], listed]
        asked = prompt(site.study.wording, items[trial.item_version], rotation=trial.rotation)
        assert asked.rpartition("\n\n")[0] == "\n\n".join(filter(None, on_screen))


def test_a_block_may_mix_formats_and_a_key_without_an_option_does_nothing(make_site, page):
    site = make_site([sums(4)[0], sums(2)[1], sums(0)[2]], task=task(4))
    player = Player(page, site.url).arrive()

    def press_a_spare_key_first(trial):
        if len(trial["options"]) == 2:
            page.keyboard.press("k")
        return right_side(site.study, trial)

    assert player.answer(side=press_a_spare_key_first).finish()
    assert [trial.correct for trial in site.trials()] == [True] * 5


@pytest.fixture
def typist(make_site, page):
    """At the first trial of a typed task."""
    site = make_site(sums(0)[1:], task=task(0))
    player = Player(page, site.url).arrive()
    player.site = site
    player.next_trial()
    return player


def test_a_typed_answer_is_timed_to_its_first_key_and_to_enter(typist, page):
    page.evaluate("""() => {
      window.stamps = {};
      addEventListener("keydown", (event) => (stamps[event.key] = event.timeStamp));
    }""")
    for key in ("Enter", "Space", "Enter", "Backspace", "Shift"):  # none of which answers
        page.keyboard.press(key)
    assert typist.site.trials() == []
    page.evaluate("document.querySelector('#stage input').value = ''")
    page.keyboard.type("7x")
    page.keyboard.press("Backspace")
    page.mouse.click(5, 300)  # a stray click must not swallow what follows
    typist.press(Text("5"))

    (trial,) = typist.site.trials(1)
    assert (trial.choice, trial.key, trial.onset_source) == ("75", "Enter", "presented")
    typing_ms = page.evaluate("stamps.Enter - stamps['7']")
    assert trial.rt_ms - trial.first_key_ms == pytest.approx(typing_ms)
    assert trial.hidden_ms == 0
    assert "pasted" not in typist.site.people()[0].flags


def test_the_enter_that_ends_a_composition_is_no_answer_and_pasting_is_flagged(typist, page):
    send = page.context.new_cdp_session(page).send
    composing = {"type": "rawKeyDown", "windowsVirtualKeyCode": 229}
    send("Input.dispatchKeyEvent", composing | {"key": "Process", "code": "KeyJ"})
    send("Input.imeSetComposition", {"text": "じゅう", "selectionStart": 3, "selectionEnd": 3})
    page.wait_for_timeout(50)
    send("Input.dispatchKeyEvent", composing | {"key": "Enter", "code": "Enter"})
    send("Input.insertText", {"text": "十"})
    expect(page.locator("#stage input")).to_be_editable()
    for key in ("ControlOrMeta+a", "ControlOrMeta+c", "Enter"):
        page.keyboard.press(key)
    typist.next_trial()
    for key in ("ControlOrMeta+v", "Enter"):
        page.keyboard.press(key)

    composed, pasted = typist.site.trials(2)
    assert (composed.choice, pasted.choice) == ("十", "十")
    assert composed.rt_ms - composed.first_key_ms > 50
    assert 0 < pasted.first_key_ms < pasted.rt_ms
    assert "pasted" in typist.site.people()[0].flags


def test_the_box_keeps_the_keyboard_after_a_stray_click_or_tab(typist, page):
    page.keyboard.type("2369")
    page.mouse.click(5, 300)
    for key in ("Backspace", "Enter"):
        page.keyboard.press(key)
    typist.next_trial()
    for key in ("7", "Tab", "Enter"):
        page.keyboard.press(key)
    assert [trial.choice for trial in typist.site.trials(2)] == ["236", "7"]
    assert page.is_hidden("#withdraw-dialog")


def test_a_typo_and_an_empty_box_are_explained_and_one_may_give_up(make_site, page):
    site = make_site(sums(0)[1:], task=task(0))
    player = Player(page, site.url).open().consent().check().on("typing-check")
    player.press(Text("raedy")).on("typing-wrong").check_keys().next_trial()
    player.press(Text("")).on("answer-empty")
    assert "type a question mark" in page.inner_text("#answer-empty")
    player.press(Text("?")).next_trial()
    assert page.is_hidden("#answer-empty")
    assert [(trial.choice, trial.correct) for trial in site.trials(1)] == [("?", False)]


def test_an_attention_trial_asks_only_one_thing(site, player):
    player.arrive().answer()
    asked = {(bool(instructed_side(trial)), trial["question"]) for trial in player.seen}
    assert asked == {(True, ""), (False, site.study.wording.question)}
