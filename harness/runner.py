"""Feeds requests to a back end, and saves each reply as it finishes."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from studydb.errors import StudyError
from studydb.models.panel import Key, Request
from studydb.models.samples import Reading, Sample
from studydb.phrases import counted
from thinkcost.harness.backends import Backend
from thinkcost.harness.parsing.reader import Asked, Reader
from thinkcost.harness.parsing.replies import Reply
from thinkcost.harness.terminal import Bar

ERRORS_IN_A_ROW = 20  # then the fault is not in any one request


@dataclass
class Budget:
    """Dollars for one command, over all its models."""

    limit: float = math.inf
    spent: float = 0.0
    reached: bool = False


class _Meter:
    """Keeps back, for each request in flight, the most that one of this model's has cost."""

    def __init__(self, budget: Budget, is_paid: bool) -> None:
        self.budget, self.is_limited = budget, is_paid and budget.limit < math.inf
        self.dearest: float | None = None

    def allows(self, in_flight: int) -> bool:
        if not self.is_limited:
            return True
        if self.dearest is None:  # one request finds out the price
            return not (in_flight or self.budget.reached) and self.budget.spent < self.budget.limit
        return self.budget.spent + (in_flight + 1) * self.dearest <= self.budget.limit

    def add(self, reading: Reading) -> StudyError | None:
        self.budget.spent += reading.cost or 0
        if reading.status == "error" or not self.is_limited:
            return None
        if reading.cost is None:
            return StudyError(
                "--max-cost can't be kept, as replies don't say what they cost. Set `input_price` "
                "and `output_price` in study.toml (0 for your own server)."
            )
        self.dearest = max(self.dearest or 0, reading.cost)
        return None


def drive(
    name: str,
    backend: Backend,
    reader: Reader,
    requests: Sequence[Request],
    save: Callable[[list[Sample]], object],
    budget: Budget,
) -> None:
    """Run `requests` under a progress bar. Raises if any of them is left as an error."""
    with Bar(name, len(requests)) as bar:
        for finished in _samples(backend, reader, requests, budget):
            if finished:
                save(finished)
            bar.add(finished)
    if errors := bar.statuses["error"]:
        raise StudyError(
            f"{counted(errors, 'request')} failed, and a rerun asks again. {bar.last_error}"
        )


def _samples(
    backend: Backend, reader: Reader, requests: Sequence[Request], budget: Budget
) -> Iterator[list[Sample]]:
    """Whatever stops the run, replies in flight are paid for, so they are awaited."""
    waiting, in_flight, errors = deque(requests), 0, 0
    meter = _Meter(budget, is_paid=reader.model.backend == "openai")
    stop: StudyError | None = None
    while True:
        while waiting and not stop and in_flight < backend.capacity and meter.allows(in_flight):
            backend.submit(waiting.popleft())
            in_flight += 1
        if not in_flight:
            break
        finished = []
        for request, reply in backend.collect():
            in_flight -= 1
            if isinstance(reply, StudyError):
                stop = stop or reply
                continue
            finished.append(_sample(request, reply, reader))
            reading = finished[-1].reading
            unpriced = meter.add(reading)
            stop = stop or unpriced
            errors = errors + 1 if reading.status == "error" else 0
            if errors == ERRORS_IN_A_ROW:
                stop = stop or StudyError(
                    f"{errors} requests failed in a row. {reading.answer_text}"
                )
        yield finished
    if stop:
        raise stop
    budget.reached |= bool(waiting)


def _sample(request: Request, reply: Reply, reader: Reader) -> Sample:
    return Sample(
        **request.model_dump(include=set(Key.model_fields)),
        reply=reply.model_dump(exclude_none=True),
        reading=reader.read(reply, Asked.of(request)),
    )
