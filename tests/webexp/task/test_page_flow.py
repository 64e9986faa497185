"""What a participant sees, from the door to the way out."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from studydb.db import tables as t
from studydb.design.items import Item, main_items
from studydb.design.wording import prompt
from studydb.io.items.examples import abduction
from studydb.payments.codes import completion_code
from tests.support.participant import Player, instructed_side, other, right_side
from tests.support.studies import configure

AWKWARD = Item(
    "awkward",
    ("<b>Tom</b> & Zoë said “x < y”.", "{{ 7 * 7 }} </script> *starred* 中文", "A third line."),
    ("<img src=x onerror=alert(1)>", 'It\'s 100% "fine" &amp; ' + "rather long " * 12 + "too."),
    "B",
)


def in_one_block(items):
    return [Item(i.item_id, i.context, (i.options[0], i.options[1]), i.answer, 1) for i in items]


def test_every_item_reads_as_in_the_models_prompt_and_no_text_moves(make_site, page):
    site = make_site(in_one_block([*abduction.items(), AWKWARD]))
    player = Player(page, site.url).open().consent()
    instructions = page.inner_text("#task-instructions")
    player.check().check_keys()
    corners = set()
    while player.next_trial():
        corners.add(
            page.evaluate("""() => JSON.stringify(
          [".line .text", ".line + * .text", ".question", ".option", ".option + *"]
            .map((part) => document.querySelector(`#stage ${part}`).getBoundingClientRect())
            .map(({x, y, width}) => [x, y, width]))""")
        )
        player.press()
    assert len(corners) == 1

    with site.study.read() as db:
        items = {item.version_id: item for item in main_items(db)}
    main = [trial for trial in site.trials(45) if trial.phase == "main"]
    assert {trial.item_version for trial in main} == set(items)
    for trial in main:
        seen = player.seen[trial.position]
        lines = [": ".join(filter(None, line.values())) for line in seen["context"]]
        options = [f"Hypothesis A: {seen['left']}", f"Hypothesis B: {seen['right']}"]
        on_screen = [instructions, "\n".join(lines), seen["question"], "\n".join(options)]
        asked = prompt(site.study.wording, items[trial.item_version], rotation=trial.rotation)
        assert asked == "\n\n".join([*on_screen, 'Finish with "Answer: A" or "Answer: B".'])


def test_a_whole_run_passes_axe_gives_feedback_and_ends_at_prolific(make_site, page):
    site = make_site(practice=2)
    player, axe, asked = Player(page, site.url), Axe(), []
    page.on("request", lambda request: asked.append(request.url))

    def accessible(screen):
        player.on(screen)
        results = axe.run(page)
        assert not results.violations_count, results.generate_report()

    player.open()
    accessible("consent")
    player.consent().check(1)
    accessible("second-try")
    expect(page.locator("#task-instructions")).to_be_visible()
    player.check()
    accessible("key-check")
    player.check_keys()
    accessible("before-practice")
    player.press(right_side(site.study, player.next_trial()))
    accessible("feedback-right")
    player.press(other(right_side(site.study, player.next_trial()))).on("feedback-wrong")
    trial = player.next_trial()
    accessible("trial")
    left, right = (option.bounding_box() for option in page.locator("#stage .option").all())
    assert left["x"] < right["x"]
    assert left | {"x": 0} == right | {"x": 0}
    page.click("#withdraw")
    accessible("withdraw-dialog")
    page.keyboard.press("Escape")
    player.press(instructed_side(trial) or right_side(site.study, trial))
    player.answer(side=lambda trial: instructed_side(trial) or right_side(site.study, trial))
    accessible("comment")
    player.comment()
    accessible("debrief")
    assert all(url.startswith(site.url) for url in asked)

    with page.expect_request("https://app.prolific.com/**") as redirect:
        page.clock.install()
        page.click("#debrief button")
        accessible("ending")
        page.clock.fast_forward(5_000)
    code = completion_code(site.study, "completed")
    assert player.code() == code
    assert redirect.value.url == f"https://app.prolific.com/submissions/complete?cc={code}"
    assert [trial.correct for trial in site.trials()] == [True, False, True, True, True, True]


def test_another_task_brings_its_own_words_and_keys(make_site, page):
    items = [Item(f"s{n}", (f"Is {n} even?",), ("Yes", "No"), "AB"[n % 2], 1) for n in range(2)]
    site = make_site(items)
    comprehension = {"question": "What is asked?", "options": ["Parity", "Size"], "answer": 1}
    words = {"context_labels": [], "question": "", "option_label": "Reply", "keys": ["F", "7"]}
    configure(site.study, task=words | {"comprehension": comprehension})
    player = Player(page, site.url, keys="f7", comprehension=1).open().consent()
    assert "Press F for the Reply on the left, or 7" in page.inner_text("#instructions")
    assert player.check().check_keys().answer().finish()
    assert {len(trial["context"]) for trial in player.seen} == {1}
    assert {trial.key for trial in site.trials()} <= {"f", "7"}


def test_the_page_opts_out_of_translation(page, player):
    player.arrive().next_trial()
    assert page.eval_on_selector("#stage .text", "(text) => text.translate") is False
    assert page.get_attribute("meta[name=google]", "content") == "notranslate"


def test_a_phone_is_told_before_consent_and_takes_no_place(site, browser):
    phone = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
    with browser.new_context(**phone) as context:
        player = Player(context.new_page(), site.url).open()
        assert player.code() == completion_code(site.study, "incompatible_device")
        expect(player.page.get_by_text("needs a computer")).to_be_visible()
    assert site.people() == []


def test_a_window_too_small_for_the_longest_item_must_grow_first(make_site, page):
    site = make_site(in_one_block([*abduction.items()[:3], AWKWARD]))
    page.set_viewport_size({"width": 800, "height": 350})
    player = Player(page, site.url).open().on("enlarge")
    assert "Tom" not in page.content()
    page.click("#enlarge button")
    assert player.code() == completion_code(site.study, "incompatible_device")

    player.open().on("enlarge")
    assert site.people() == []
    page.set_viewport_size({"width": 1200, "height": 800})
    player.consent().check().check_keys().next_trial()
    assert page.evaluate("document.documentElement.scrollHeight") == 800


def test_refusing_consent_has_its_own_code_and_leaves_nothing(site, page, player):
    player.open()
    page.get_by_role("button", name="I do not agree").click()
    assert player.code() == completion_code(site.study, "no_consent")
    assert "We have kept nothing about you" in page.inner_text("#ending")
    assert (site.people(), site.rows(t.submissions)) == ([], [])


def test_failing_comprehension_twice_has_its_own_code_and_frees_the_place(site, player):
    player.open().consent().check(1).on("second-try")
    assert site.taken() == [1]
    code = player.check(3).code()
    assert code == completion_code(site.study, "failed_comprehension")
    assert site.taken() == [0]
    assert player.open().code() == code


def test_withdrawing_mid_trial_shows_the_no_consent_code_and_frees_the_place(site, page, player):
    player.arrive().answer(1).next_trial()
    site.trials(1)
    page.click("#withdraw")
    page.click("button[value=withdraw]")
    assert player.code() == completion_code(site.study, "no_consent")
    player.press()
    assert (site.people()[0].status, site.taken(), len(site.trials())) == ("withdrawn", [0], 1)


def test_a_link_with_its_placeholders_says_to_open_the_study_from_prolific(site, page):
    page.goto(site.url + "/?PROLIFIC_PID={{%PROLIFIC_PID%}}&SESSION_ID={{%SESSION_ID%}}")
    assert page.inner_text("h1") == "Please open this study from Prolific"
    assert not Axe().run(page).violations_count
    assert site.people() == []
