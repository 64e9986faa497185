"""What a run shows while it works."""

import sys
import time
from typing import Self

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from studydb.phrases import harmless
from thinkcost.harness.summary import ModelSummary, RunSummary, format_dollars

LOG_EVERY_S = 30  # where the output is a file, which can't show bars
# Many replies are under way at once, so the first few to end say little about the time left.
ENOUGH_ENDED = 128


def say(text: str) -> None:
    print(harmless(text, keep="\n\t"), flush=True)


class Display:
    """Shows a line for each model. Call it with each summary of the run."""

    def __init__(self) -> None:
        self._live: Live | None = None
        self._last: RunSummary | None = None
        self._notes_said = 0
        self._said: set[int] = set()
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        if sys.stdout.isatty():
            self._live = Live(transient=True, auto_refresh=False)
            self._live.start()
        return self

    def __exit__(self, *_error: object) -> None:
        if self._live:
            self._live.stop()
        if (run := self._last) is None:
            return
        spent = format_dollars(run.dollars)
        if run.reached_max_cost:
            say(f"Stopped at --max-cost, with {spent} spent. A rerun goes on from here.")
        elif run.dollars and len(run.models) > 1:
            say(f"In all: {spent} spent.")
        if assumed := sum(model.assumed_dollars for model in run.models):
            say(
                f"{format_dollars(assumed)} of it is the most that attempts which broke off "
                "may have cost. The provider's bill may be lower."
            )

    def __call__(self, run: RunSummary) -> None:
        self._last = run
        for note in run.notes[self._notes_said :]:
            say(note)
        self._notes_said = len(run.notes)
        running = [model for model in run.models if not model.is_over]
        for place, model in enumerate(run.models):
            if model.is_over and place not in self._said:
                self._said.add(place)
                # The command's last words repeat each error, but those may be hours away.
                why = f". {model.error}" if model.error and running else ""
                say(f"{model.name}: {_ending(model)}{why}")
        if self._live:
            self._draw(self._live, running, run.dollars)
        elif time.monotonic() - self._logged > LOG_EVERY_S:
            self._logged = time.monotonic()
            for model in running:
                say(f"{model.name}: {_line(model)}")

    def _draw(self, live: Live, running: list[ModelSummary], dollars: float) -> None:
        columns = Column(no_wrap=True), Column(width=10), Column(no_wrap=True, ratio=1)
        table = Table.grid(*columns, padding=(0, 1), expand=True)
        for model in running:
            bar = ProgressBar(model.requests or 1, model.done, width=10)
            table.add_row(Text(model.name), bar, Text(harmless(_line(model))))
        if dollars and running:
            table.add_row("", "", f"{format_dollars(dollars)} so far")
        live.update(table, refresh=True)


def _ending(model: ModelSummary) -> str:
    if model.error and not model.seconds:
        return "not started"
    return _line(model) if model.requests else "nothing is pending"


def _line(model: ModelSummary) -> str:
    count, *rest = model.parts()
    ended = sum(model.statuses.values())
    if model.is_over:
        timing = f"in {_clock(model.seconds)}"
    elif ended and ended >= min(model.requests / 4, ENOUGH_ENDED):
        timing = f"{_clock(model.seconds * (model.requests - ended) / ended)} left"
    else:
        timing = f"working for {_clock(model.seconds)}"
    rate = model.tokens and model.seconds and f"{model.tokens / model.seconds:,.0f} tokens/s"
    return ", ".join(filter(None, [count, model.activity or timing, rate or "", *rest]))


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
