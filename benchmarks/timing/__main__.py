"""Measures the error of recorded response times against the screen, beside jsPsych.

A headed Chromium, and then Firefox, draws on Xvfb. This process watches the framebuffer for the
stimulus, waits, and presses a key through XTEST. The error is the recorded RT minus the time
between those two. Ours is read from the database of a real server; jsPsych's
(`html-keyboard-response`, from npm) from its own data. Both pages draw the same stimuli and are
cross-origin isolated.

"Busy" blocks the page's main thread for up to 40 ms at random. X stamps keys in whole
milliseconds, rounded down, which is the virtual keyboard's error and not the page's. So every
other press comes just after X's clock ticks, and only those are held to a share of jsPsych's error.
Firefox doesn't report when a frame was presented, so its rows have no target. A real keyboard and
monitor add lag that is left out.
"""

import argparse
import random
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import fmean, stdev
from urllib.parse import urlencode

from benchmarks.targets import Target, conclude
from benchmarks.timing.browsers import Window, chromium_window, firefox_window
from benchmarks.timing.screen import Point, Screen, virtual_screen
from studydb.participants.record import find_participants
from studydb.participants.recording import stored_rts
from studydb.resources import resource
from studydb.settings.server import ISOLATION_HEADERS
from studydb.study import Study
from tests.support.keys import with_key
from tests.support.participant import PREVIEW
from tests.support.server import serving, wait_until
from tests.support.studies import configure, new_study

PACKAGES = ("jspsych@8.3.0", "@jspsych/plugin-html-keyboard-response@2.2.0")
BUSY = """(function block() {
  const until = performance.now() + 40 * Math.random();
  while (performance.now() < until);
  setTimeout(block, 20 * Math.random());
})()"""
OPTION = "#stage .option, .jspsych-content .option"
# A spot of the left option that is white while it shows, and that has no text on it.
SPOT = f"""(() => {{
  const {{ left, bottom }} = document.querySelector("{OPTION}").getBoundingClientRect();
  const x = window.mozInnerScreenX ?? screenX + outerWidth - innerWidth;
  const y = window.mozInnerScreenY ?? screenY + outerHeight - innerHeight;
  return [x + left + 16, y + bottom - 16].map(Math.round);
}})()"""


class IsolatedFiles(SimpleHTTPRequestHandler):
    def end_headers(self) -> None:
        for name, value in ISOLATION_HEADERS.items():
            self.send_header(name, value)
        super().end_headers()

    def log_message(self, *_details: object) -> None:
        """Kept out of the figures."""


@contextmanager
def jspsych_page(folder: Path) -> Iterator[str]:
    npm = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", str(folder), *PACKAGES]
    subprocess.run(npm, check=True)
    for file in (Path(__file__).with_name("jspsych.html"), resource("static/task/task.css")):
        shutil.copy(file, folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(IsolatedFiles, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/jspsych.html"
        server.shutdown()


def wait_for(window: Window, selector: str) -> None:
    wait_until(lambda: window.evaluate(f'document.querySelector("{selector}")?.checkVisibility()'))


def known_rts(screen: Screen, window: Window, trials: int, *, busy: bool) -> list[float]:
    """Answers the first trial, and then times `trials` more."""
    wait_for(window, OPTION)
    assert window.evaluate("crossOriginIsolated")
    spot: Point = tuple(window.evaluate(SPOT))
    if busy:
        window.evaluate(BUSY)
    screen.wait_until(spot, white=True)
    time.sleep(0.5)
    screen.press("q")
    rts = []
    for trial in range(trials):
        screen.wait_until(spot, white=False)
        shown = screen.wait_until(spot, white=True)
        pressed = screen.press("q", shown + random.uniform(0.08, 0.13), on_tick=trial % 2 == 0)
        rts.append(1000 * (pressed - shown))
    return rts


def our_errors(
    screen: Screen, window: Window, study: Study, url: str, trials: int, *, busy: bool
) -> list[float]:
    window.goto(f"{url}/?{urlencode(with_key(url, PREVIEW))}")
    for button in ("[value=agree]", "#to-check button", "input[value='2']", "#check button"):
        wait_for(window, button)
        window.evaluate(f'document.querySelector("{button}").click()')
    for shown, keys in (("#key-check", ["q", "p"]), ("#before-block", ["space"])):
        wait_for(window, shown)
        for key in keys:
            screen.press(key)
    known = known_rts(screen, window, trials, busy=busy)

    def recorded() -> list[float]:
        with study.read() as db:
            newest = max(find_participants(db), key=lambda person: person.id)
            return [rt for _, rt in sorted(stored_rts(db, newest).items())][1:]

    wait_until(lambda: len(recorded()) == trials)
    return [ours - true for ours, true in zip(recorded(), known, strict=True)]


def jspsych_errors(
    screen: Screen, window: Window, url: str, trials: int, *, busy: bool
) -> list[float]:
    window.goto(url)
    known = known_rts(screen, window, trials, busy=busy)
    rts = "recordedRts().slice(1)"
    wait_until(lambda: len(window.evaluate(rts)) == trials)
    return [theirs - true for theirs, true in zip(window.evaluate(rts), known, strict=True)]


def mean_absolute(name: str, errors: list[float]) -> float:
    mean = fmean(map(abs, errors))
    bias, spread = fmean(errors), stdev(errors)
    print(f"{name:<30} mean absolute error {mean:5.2f} ms (mean {bias:+.2f}, SD {spread:.2f})")
    return mean


def compare(load: str, our: list[float], their: list[float]) -> Iterator[Target]:
    """Prints one load's rows, and gives the targets that Chromium is held to."""
    for first, presses in enumerate(("on the tick", "at any moment")):
        cell = f"{load}, {presses}"
        ours = mean_absolute(f"thinkcost, {cell}", our[first::2])
        theirs = mean_absolute(f"jsPsych, {cell}", their[first::2])
        print(f"{'':<30} ratio {ours / theirs:.3f}")
        yield Target(f"Chromium's mean absolute error, {cell}, ms", ours, at_most=1)
        if presses == "on the tick":
            yield Target(f"As a share of jsPsych's, {cell}", ours / theirs, at_most=0.1)


def main(folder: Path, per_row: int) -> None:
    targets: dict[str, list[Target]] = {}
    with (
        new_study(folder / "study", blocks=1, block_size=2 * per_row + 2, practice=0) as study,
        serving(study.folder) as server,
        jspsych_page(folder / "jspsych") as jspsych,
        virtual_screen(folder) as screen,
    ):
        configure(study, exclusions={"min_rt_ms": 0})  # or the page would ask us to slow down
        for launch, rows in ((chromium_window, per_row), (firefox_window, max(2, per_row // 2))):
            with launch(screen.display) as window:
                print(f"\n{window.name} {window.version}, {rows} trials a line")
                for load, busy in (("idle", False), ("busy", True)):
                    our = our_errors(screen, window, study, server.url, 2 * rows, busy=busy)
                    their = jspsych_errors(screen, window, jspsych, 2 * rows, busy=busy)
                    targets.setdefault(window.name, []).extend(compare(load, our, their))
    conclude(targets["Chromium"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=50, help="a line; Firefox has half as many")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().trials)
