"""Which presses count, and what is recorded with them."""

from time import perf_counter

import pytest

from studydb import frames
from tests.support.participant import Player
from tests.support.studies import configure
from thinkcost.webexp.task.page import FIXATION_MS

CTRL, META, SHIFT = 2, 4, 8


@pytest.fixture
def press(page):
    """A real key event, as some other keyboard would send it."""
    session = page.context.new_cdp_session(page)

    def send(key, code, **more):
        for kind in ("keyDown", "keyUp"):
            session.send("Input.dispatchKeyEvent", {"type": kind, "key": key, "code": code, **more})

    return send


def sides(trials):
    return [
        "left" if (trial.choice == "A") != bool(trial.rotation) else "right" for trial in trials
    ]


def test_a_key_held_down_across_trials_answers_once(site, page, player):
    player.arrive().next_trial()
    page.keyboard.down("q")
    assert player.next_trial()["position"] == 1
    for _ in range(10):
        page.keyboard.down("q")
    page.keyboard.up("q")
    player.press("right")
    assert sides(site.trials(2)) == ["left", "right"]


def test_hammering_is_stopped_after_three_answers_and_excludes(make_site, page):
    site = make_site(block_size=4)
    configure(site.study, exclusions={"min_rt_ms": 10_000})  # a slow test machine is hasty too
    player = Player(page, site.url).arrive()
    page.keyboard.press("Space")
    while not page.is_visible("#slow-down"):
        page.keyboard.press("q", delay=5)
    for _ in range(20):
        page.keyboard.press("q", delay=5)
    assert page.is_visible("#slow-down")
    assert len(site.trials(3)) == 3
    player.answer().finish()
    assert site.people()[0].verdict == "too_fast"


def test_on_azerty_the_key_marked_q_counts_and_the_key_check_shows_its_side(site, player, press):
    page = player.open().consent().check().on("key-check").page
    asked = page.locator("#key-check .option:has(strong:visible)")
    press("a", "KeyQ")
    assert asked.inner_text().split()[3:6] == ["left", "side", "Q"]
    press("q", "KeyA")
    assert asked.inner_text().split()[3:6] == ["right", "side", "P"]
    press("p", "KeyP")

    player.next_trial()
    press("a", "KeyQ")
    press("q", "KeyA")
    (trial,) = site.trials(1)
    assert (trial.key, trial.code, *sides([trial])) == ("q", "KeyA", "left")


def test_a_capital_counts_but_chords_and_presses_from_before_onset_do_not(site, player, press):
    player.arrive()
    before_onset = player.page.evaluate("Date.now() / 1000")
    player.next_trial()
    press("p", "KeyP", modifiers=CTRL)
    press("q", "KeyQ", modifiers=META)
    press("p", "KeyP", timestamp=before_onset)
    press("Q", "KeyQ", modifiers=SHIFT)
    player.next_trial()
    press("P", "KeyP")  # Caps Lock
    assert [trial.key for trial in site.trials(2)] == ["Q", "P"]
    assert sides(site.trials()) == ["left", "right"]


def test_on_a_layout_without_latin_letters_the_physical_key_counts(site, player, press):
    player.arrive()
    for key, code in (("й", "KeyQ"), ("ㅔ", "KeyP"), (";", "KeyQ"), ("Process", "KeyP")):
        player.next_trial()
        press(key, code)
    assert sides(site.trials(4)) == ["left", "right", "left", "right"]


@pytest.mark.parametrize(
    ("gaps", "drawing", "until_refresh"),
    [([10], 3, 10), ([10, 30], 14, 20), ([50], 3, 1000 / 60), ([0, 10], -0.01, 0)],
)
def test_with_no_report_the_time_runs_from_the_next_refresh(
    site, page, player, gaps, drawing, until_refresh
):
    """Frames come after `gaps` in turn, by a clock that then stands at `drawing` past each."""
    page.add_init_script(f"""
      Object.defineProperty(PerformanceObserver, "supportedEntryTypes", {{value: []}});
      addEventListener("keydown", (event) => (window.pressed = event.timeStamp));
      window.fakeFrames = () => {{
        const [gaps, request] = [{gaps}, requestAnimationFrame];
        let [time, count] = [0, 0];
        performance.now = () => time + {drawing};
        window.requestAnimationFrame = (callback) => request(() => {{
          if (callback.name !== "frame") return callback();
          window.drawn ??= [];
          drawn.push((time += gaps[++count % gaps.length]));
          callback(time);
        }});
      }};""")
    player.arrive().on("before-block")
    page.evaluate("fakeFrames()")
    player.next_trial()
    frame = page.evaluate("drawn.at(-1)")
    player.press()
    (trial,) = site.trials(1)
    assert trial.onset_source == "refresh"
    assert trial.rt_ms == pytest.approx(page.evaluate("pressed") - frame - until_refresh)


def test_the_time_runs_from_the_presented_frame_to_the_keys_stamp(site, page, player, monkeypatch):
    monkeypatch.setattr("thinkcost.webexp.task.page.FIXATION_MS", FIXATION_MS)
    page.add_init_script("""
      new PerformanceObserver((list) => (window.shown ??= list.getEntries()[0].renderTime))
        .observe({type: "element"});
      addEventListener("keydown", (event) => {
        window.pressed = event.timeStamp;
        for (const until = performance.now() + 50; performance.now() < until; );
      });""")
    player.arrive().on("before-block")
    start = perf_counter()
    player.next_trial()
    assert perf_counter() - start > 0.19  # the fixation cross
    player.press()
    (trial,) = site.trials(1)
    assert trial.onset_source == "presented"
    assert trial.rt_ms == page.evaluate("pressed - shown")
    assert page.evaluate("crossOriginIsolated")
    assert 0 < site.people()[0].timer_step_ms < 0.1


def test_a_trial_with_the_tab_hidden_or_a_dialog_open_is_interrupted(make_site, page):
    site = make_site(block_size=3)
    set_hidden = """(hidden) => {
      Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
      document.dispatchEvent(new Event("visibilitychange"));
    }"""
    player = Player(page, site.url).arrive()
    player.next_trial()
    page.evaluate(set_hidden, True)
    page.wait_for_timeout(100)
    page.evaluate(set_hidden, False)
    player.press().next_trial()
    page.click("#withdraw")
    player.press("left")  # which answers nothing
    page.get_by_role("button", name="Carry on").click()
    player.press("right").answer(1)

    hidden, covered, plain = site.trials(3)
    assert hidden.hidden_ms >= 99
    assert (covered.hidden_ms > 0, covered.key, plain.hidden_ms) == (True, "p", 0)


def test_scripted_keys_automation_and_copying_are_flagged_and_reject_nobody(site, page, player):
    configure(site.study, exclusions={"min_ms_per_word": 0})
    player.arrive().next_trial()
    page.evaluate("dispatchEvent(new KeyboardEvent('keydown', {key: 'q', code: 'KeyQ'}))")
    player.next_trial()
    page.evaluate("getSelection().selectAllChildren(document.getElementById('stage'))")
    page.keyboard.press("ControlOrMeta+c")
    player.press()
    configure(site.study, exclusions={"max_failed_checks": 2})
    assert player.answer().finish()

    (person,) = frames.load(site.study).participants.itertuples()
    assert person.flags == ["copied", "scripted_keys", "webdriver"]
    assert person.excluded == ""
