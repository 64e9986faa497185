"""One model's part of a run: feeds its requests to a back end, and hands on each reply."""

import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from studydb.errors import StudyError
from studydb.models.measures import ForwardPass, Measured
from studydb.models.panel import Key, Request
from studydb.models.samples import UNREAD, Reading, Reply, Sample
from studydb.models.status import SampleStatus
from studydb.phrases import counted
from studydb.settings.models import Model
from thinkcost.harness.backends import Env, Session
from thinkcost.harness.backends.kinds import backend_of
from thinkcost.harness.budget import NO_PRICES, TRIAL_REPLIES, Budget
from thinkcost.harness.parsing.reader import Asked, why_no_count
from thinkcost.harness.saver import Saver
from thinkcost.harness.summary import ModelSummary

ERRORS_IN_A_ROW = 20  # then the fault is not in any one request


@dataclass(frozen=True)
class Shared:
    """What the models of one run have in common."""

    budget: Budget = field(default_factory=Budget)
    notes: list[str] = field(default_factory=list)
    interrupted: threading.Event = field(default_factory=threading.Event)


class Destination(NamedTuple):
    """Some work, and where its results go: to a study, or to a job's files."""

    requests: Sequence[Request]
    new_saver: Callable[[], Saver]
    passes: Sequence[ForwardPass]
    store_measures: Callable[[Iterator[Measured]], object]


class Runner:
    """Runs one model. It stops buying replies once they fail, or give no count."""

    def __init__(
        self,
        name: str,
        model: Model,
        requests: Sequence[Request],
        shared: Shared,
        folder: Path,
        env: Env,
    ) -> None:
        self.name, self.model, self.requests, self.shared = name, model, requests, shared
        self.backend = backend_of(model, folder, env, self.note)
        self.activity = "waiting its turn"
        self.error: str | None = None
        self.is_over = False
        self._bill = shared.budget.new_bill()
        self._session: Session | None = None
        self._savers: list[Saver] = []
        self._saver_of: dict[int, Saver] = {}  # by identity: two studies may have equal requests
        self._stop: Exception | None = None
        self._errors_in_a_row, self._last_error = 0, ""
        self._uncounted: int | None = 0  # replies so far, until one has had a count
        self._tokens, self._sample_dollars = 0, 0.0
        self._began = self._ended = math.inf

    def summary(self) -> ModelSummary:
        """Say how far it has come. Any thread may ask."""
        session, unsaved = self._session, self._saving_trouble
        trouble = f"waiting to save ({unsaved})" if unsaved else self.backend.trouble
        return ModelSummary(
            name=self.name,
            requests=len(self.requests),
            statuses=dict(self._statuses),
            tokens=session.tokens if session else self._tokens,
            dollars=self._bill.dollars,
            assumed_dollars=self._bill.assumed,
            seconds=max(0, min(time.monotonic(), self._ended) - self._began),
            activity="" if self.is_over else self.activity or trouble,
            is_over=self.is_over,
            error=self.error,
        )

    def lost_dollars(self) -> float:
        """Give what has been spent on attempts that gave no sample."""
        return max(0, self._bill.dollars - self._sample_dollars)

    def note(self, text: str) -> None:
        """Tell the user something, once. Any further lines are advice that models may share."""
        notes = self.shared.notes
        notes += [line for line in f"{self.name}: {text}".splitlines() if line not in notes]

    @contextmanager
    def locked(self, path: Path) -> Iterator[None]:
        """Hold a lock, so that no two runners pay for one request. It ends with its process."""
        lock = FileLock(path)
        while not lock.is_locked:
            try:
                lock.acquire(blocking=False)
            except Timeout:
                self.note("waiting for another runner to finish")
                self._wait("waiting for another runner", 0.2)
        try:
            self.activity = "loading"
            yield
        finally:
            lock.release()

    def prepare(self) -> None:
        if self.requests:
            self.backend.prepare(self.requests)

    def drive(self, destinations: Sequence[Destination]) -> None:
        """Run `requests`, each of which has one destination, and then the forward passes.

        Raises if any request is left as an error.
        """
        if not self.requests:
            self._measure(destinations)
            return
        self.prepare()
        with ExitStack() as stack:
            session = self.backend.open(self.requests, self._bill, self._wait)
            stack.enter_context(closing(session))
            for destination in (d for d in destinations if d.requests):
                saver = destination.new_saver()
                stack.callback(saver.close, self.shared.interrupted)
                self._savers.append(saver)
                self._saver_of |= dict.fromkeys(map(id, destination.requests), saver)
            self._session, self._began, self.activity = session, time.monotonic(), ""
            try:
                self._feed(session)
            except KeyboardInterrupt:
                self.shared.interrupted.set()
                raise
            finally:
                self._bill.in_flight, self._tokens, self._session = 0, session.tokens, None
                self._ended = time.monotonic()
            self._measure(destinations, session)
        if errors := self._statuses[SampleStatus.ERROR]:
            failed = counted(errors, "request")
            raise StudyError(f"{failed} failed, and a rerun asks again. {self._last_error}")

    def _measure(self, destinations: Sequence[Destination], session: Session | None = None) -> None:
        """Take the forward passes. A failure is only noted, as the run's samples are all there."""
        total, done = sum(len(destination.passes) for destination in destinations), 0
        if not total:
            return

        def measured(session: Session, passes: Sequence[ForwardPass]) -> Iterator[Measured]:
            nonlocal done
            for item in passes:
                self._wait(f"forward passes, {done}/{total}", 0)
                if found := self.backend.measure(session, item):
                    done += 1
                    yield found

        try:
            with nullcontext(session) if session else closing(self._open_to_measure()) as engine:
                for destination in destinations:
                    destination.store_measures(measured(engine, destination.passes))
        except StudyError as error:
            self.note(f"some forward-pass measures are missing. {error}")
        if done:
            self.note(f"measured {counted(done, 'item')} by one forward pass")

    def _open_to_measure(self) -> Session:
        """Load the model just for its measures, unless that would mean a download."""
        if not self.backend.is_at_hand:
            raise StudyError(
                "Its engine or its weights are not on this machine. `thinkcost jobs write` "
                "makes a job for the machine that has them."
            )
        return self.backend.open([], self._bill, self._wait)

    def _feed(self, session: Session) -> None:
        """Keep the session full. Whatever stops it, it waits for the replies that are paid for."""
        budget, bill, waiting = self.shared.budget, self._bill, deque(self.requests)
        while bill.in_flight or (waiting and not self._stop and not self._cannot_save):
            self._wait("", 0)
            is_going = not (self._stop or self._saving_trouble or self._cannot_save)
            while is_going and waiting and bill.in_flight < session.capacity:
                if budget.reserve(bill):
                    session.submit(waiting.popleft())
                elif bill.in_flight or budget.may_free_room(bill):
                    break
                else:
                    budget.is_reached = True
                    return
            if not bill.in_flight and self._saving_trouble:
                self._wait("", 0.1)
            if not self._stop and session.tokens > bill.in_flight:  # the first are under way
                with self._stopping_on_failure():
                    self.backend.load_reader()
            for request, reply in session.collect():
                bill.in_flight -= 1
                if reply is None:
                    waiting.append(request)  # last, so that what keeps failing blocks nothing
                elif isinstance(reply, StudyError):
                    self._stop = self._stop or reply
                else:
                    self._keep(request, reply)
            if bill.has_limit and bill.unpriced:
                unknown = f"{counted(bill.unpriced, 'attempt')} may have been billed."
                self._stop = self._stop or StudyError(f"{unknown} {NO_PRICES}")
        if self._stop or waiting:
            raise self._stop or StudyError("Replies could not be saved for too long.")

    def _keep(self, request: Request, reply: Reply) -> None:
        """Read a reply and save it. One that can't be read now is kept for the next run to read."""
        reading = Reading(reader=UNREAD, status=SampleStatus.ERROR, answer_text="It was not read.")
        with self._stopping_on_failure():
            reading = self.backend.load_reader().read(reply, Asked.of(request))
        if reading.status != SampleStatus.ERROR:
            self._sample_dollars += reading.cost or 0
        key = {name: getattr(request, name) for name in Key.model_fields}
        self._saver_of[id(request)].add([Sample(**key, reply=reply, reading=reading)])
        if reason := self._reason_to_stop(reading):
            self._stop = self._stop or StudyError(reason)

    def _reason_to_stop(self, reading: Reading) -> str | None:
        """Take note of one more sample, and say why no more should be bought, if so."""
        if reading.status == SampleStatus.ERROR:
            self._errors_in_a_row += 1
            self._last_error = reading.answer_text or ""
            if self._errors_in_a_row >= ERRORS_IN_A_ROW:
                return f"{self._errors_in_a_row} requests failed in a row. {self._last_error}"
            return None
        self._errors_in_a_row = 0
        if reading.thinking_tokens is not None:
            self._uncounted = None
        elif self._uncounted is not None:
            self._uncounted += 1
            # At a high temperature a few replies may stop inside the trace by chance.
            most = ERRORS_IN_A_ROW if reading.status == SampleStatus.UNFINISHED else TRIAL_REPLIES
            if self._uncounted >= most:
                why = why_no_count(self.backend.load_reader(), reading)
                return f"Its first {self._uncounted} replies gave no count of the thinking. {why}"
        return None

    @property
    def _statuses(self) -> Counter[SampleStatus]:
        return sum((Counter(dict(saver.statuses)) for saver in self._savers), Counter())

    @property
    def _saving_trouble(self) -> str:
        return max((saver.trouble for saver in self._savers), default="")

    @property
    def _cannot_save(self) -> bool:
        return any(saver.has_failed for saver in self._savers)

    @contextmanager
    def _stopping_on_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._stop = self._stop or error

    def _wait(self, activity: str, seconds: float) -> None:
        self.activity = activity
        if self.shared.interrupted.wait(seconds):
            raise KeyboardInterrupt
