"""Measures the error of recorded response times against the screen, beside jsPsych.

A headed Chromium draws on Xvfb. This process watches the framebuffer for the stimulus, waits, and
presses a key through XTEST. The error is the recorded RT minus the time between those two. Ours is
read from the database of a real server; jsPsych's (`html-keyboard-response`, from npm) from its
own data. Both pages draw the same stimuli and are cross-origin isolated.

"Busy" blocks the page's main thread for up to 40 ms at random. X stamps keys in whole
milliseconds, rounded down, which is the virtual keyboard's error and not the page's. So every
other press comes just after X's clock ticks, and the rest at any moment. The targets apply to both
kinds. A real keyboard and monitor add lag that is left out.
"""

import random
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from os import environ
from pathlib import Path
from statistics import fmean, stdev

from playwright.sync_api import Browser, Page, Route
from sqlalchemy import select

from benchmarks.targets import Target, conclude
from benchmarks.timing.screen import HEIGHT, WIDTH, Point, Screen, virtual_screen
from studydb.db import tables as t
from studydb.study import Study
from tests.support.browser import chromium
from tests.support.participant import PREVIEW, Player
from tests.support.server import serving, wait_until
from tests.support.studies import new_study
from thinkcost.webexp.app import HEADERS

TRIALS = 120  # half of them on the tick
PACKAGES = ("jspsych@8.3.0", "@jspsych/plugin-html-keyboard-response@2.2.0")
BUSY = """() => (function block() {
  const until = performance.now() + 40 * Math.random();
  while (performance.now() < until);
  setTimeout(block, 20 * Math.random());
})()"""
# A spot of the left option that is white while it shows, and that has no text on it.
SPOT = """() => {
  const { left, bottom } = document.querySelector("#stage .option, .jspsych-content .option")
    .getBoundingClientRect();
  return [screenX + outerWidth - innerWidth + left + 16,
          screenY + outerHeight - innerHeight + bottom - 16].map(Math.round);
}"""


@contextmanager
def window(browser: Browser) -> Iterator[Page]:
    with browser.new_context(no_viewport=True) as context:
        yield context.new_page()


def known_rts(screen: Screen, page: Page, *, busy: bool) -> list[float]:
    """Answers the trial that is showing, and then times TRIALS more."""
    spot: Point = tuple(page.evaluate(SPOT))
    if busy:
        page.evaluate(BUSY)
    screen.wait_until(spot, white=True)
    time.sleep(0.5)
    screen.press("q")
    rts = []
    for trial in range(TRIALS):
        screen.wait_until(spot, white=False)
        shown = screen.wait_until(spot, white=True)
        pressed = screen.press("q", shown + random.uniform(0.32, 0.42), on_tick=trial % 2 == 0)
        rts.append(1000 * (pressed - shown))
    return rts


def our_errors(screen: Screen, page: Page, study: Study, url: str, *, busy: bool) -> list[float]:
    Player(page, url, PREVIEW).arrive().next_trial()
    known = known_rts(screen, page, busy=busy)

    def recorded() -> list[float]:
        newest = select(t.participants.c.id).order_by(t.participants.c.id.desc()).limit(1)
        rts = select(t.trials.c.rt_ms).where(t.trials.c.participant == newest.scalar_subquery())
        with study.read() as db:
            return list(db.scalars(rts.order_by(t.trials.c.position)))[1:]

    wait_until(lambda: len(recorded()) == TRIALS)
    return [ours - true for ours, true in zip(recorded(), known, strict=True)]


def jspsych_errors(
    screen: Screen, page: Page, folder: Path, url: str, *, busy: bool
) -> list[float]:
    home = f"{url}/jspsych/"
    isolation = {name: value for name, value in HEADERS.items() if name.startswith("Cross-Origin")}

    def from_folder(route: Route) -> None:
        route.fulfill(path=folder / route.request.url.removeprefix(home), headers=isolation)

    page.route(f"{home}**", from_folder)
    page.goto(f"{home}jspsych.html")
    page.wait_for_selector(".option")
    assert page.evaluate("crossOriginIsolated")
    known = known_rts(screen, page, busy=busy)
    rts = "jsPsych.data.get().filter({item: true}).select('rt').values.slice(1)"
    wait_until(lambda: len(page.evaluate(rts)) == TRIALS)
    return [theirs - true for theirs, true in zip(page.evaluate(rts), known, strict=True)]


def mean_absolute(name: str, errors: list[float]) -> float:
    mean = fmean(map(abs, errors))
    bias, spread = fmean(errors), stdev(errors)
    print(f"{name:<30} mean absolute error {mean:5.2f} ms (mean {bias:+.2f}, SD {spread:.2f})")
    return mean


def main(folder: Path) -> None:
    npm = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", str(folder), *PACKAGES]
    subprocess.run(npm, check=True)
    shutil.copy(Path(__file__).with_name("jspsych.html"), folder)
    targets = []
    with (
        new_study(folder / "study", blocks=1, block_size=TRIALS + 2, practice=0) as study,
        serving(study.folder) as server,
        virtual_screen(folder) as screen,
        chromium(
            headless=False,
            env={**environ, "DISPLAY": screen.display},
            args=["--window-position=0,0", f"--window-size={WIDTH},{HEIGHT}"],
        ) as browser,
    ):
        print(f"Chromium {browser.version}, {TRIALS // 2} trials a line")
        for load, busy in (("idle", False), ("busy", True)):
            with window(browser) as page:
                our = our_errors(screen, page, study, server.url, busy=busy)
            with window(browser) as page:
                their = jspsych_errors(screen, page, folder, server.url, busy=busy)
            for first, presses in enumerate(("on the tick", "at any moment")):
                cell = f"{load}, {presses}"
                ours = mean_absolute(f"thinkcost, {cell}", our[first::2])
                theirs = mean_absolute(f"jsPsych, {cell}", their[first::2])
                targets += [
                    Target(f"Mean absolute error, {cell}, ms", ours, at_most=1),
                    Target(f"As a share of jsPsych's, {cell}", ours / theirs, at_most=0.1),
                ]
    conclude(targets)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
