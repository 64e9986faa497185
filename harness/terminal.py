"""What a run shows while it works."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Self

from rich import progress
from rich.console import Console

from studydb.models.samples import Sample
from studydb.models.status import Status
from studydb.phrases import harmless

LOG_EVERY_S = 30  # where the output is a file, which can't show a bar


def say(text: str) -> None:
    print(harmless(text, keep="\n\t"), flush=True)


class Bar:
    """Samples done, tokens a second, the time left and counts by status."""

    def __init__(self, name: str, total: int) -> None:
        self.statuses: Counter[str] = Counter()
        self.last_error = ""
        self._name, self._total, self._tokens, self._cost = name, total, 0, 0.0
        self._started = self._logged = time.monotonic()
        console = Console()
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(12),
            progress.TextColumn("{task.description}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=4,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task(f"{name}: 0/{total}", total=total)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_error: object) -> None:
        if not self._bar.disable:
            self._bar.stop()
        say(self._line(f"in {_clock(time.monotonic() - self._started)}"))

    def add(self, samples: Sequence[Sample]) -> None:
        for reading in (sample.reading for sample in samples):
            self.statuses[reading.status] += 1
            self._tokens += reading.generated_tokens or 0
            self._cost += reading.cost or 0
            if reading.status == "error":
                self.last_error = reading.answer_text or ""
        now, done = time.monotonic(), self.statuses.total()
        spent = now - self._started
        left = f"{_clock(spent * (self._total - done) / done)} left" if done else None
        line = self._line(left or f"working for {_clock(spent)}")
        self._bar.update(self._task, completed=done, description=line)
        if self._bar.disable and now - self._logged > LOG_EVERY_S:
            self._logged = now
            say(line)

    def _line(self, timing: str) -> str:
        rate = self._tokens / max(time.monotonic() - self._started, 1e-3)
        parts = [f"{self.statuses.total()}/{self._total}", timing]
        if self._tokens:
            parts.append(f"{rate:,.0f} tokens/s")
        parts += [f"{self.statuses[s]} {s}" for s in Status if self.statuses[s]]
        if self._cost:
            parts.append(dollars(self._cost))
        return f"{self._name}: {', '.join(parts)}"


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 else f"${amount:.4f}"


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
