"""One model's part of a run: feeds its requests to a back end, and hands on each reply."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from studydb.errors import StudyError
from studydb.models.panel import Key, Request
from studydb.models.samples import UNREAD, Reading, Reply, Sample
from studydb.models.status import SampleStatus
from studydb.phrases import counted
from studydb.settings.models import Model, ServerModel
from thinkcost.harness.backends import Backend
from thinkcost.harness.backends.engines import open_engine
from thinkcost.harness.backends.server.backend import ServerBackend
from thinkcost.harness.backends.server.connection import Address, Env, Unavailable
from thinkcost.harness.backends.server.pacing import Pacer
from thinkcost.harness.backends.server.probe import caveats, probe
from thinkcost.harness.budget import Budget
from thinkcost.harness.parsing.reader import Asked, Reader, load_reader
from thinkcost.harness.parsing.tokenizer import tokenizer_file
from thinkcost.harness.saver import Saver
from thinkcost.harness.summary import ModelSummary

ERRORS_IN_A_ROW = 20  # then the fault is not in any one request


@dataclass(frozen=True)
class Shared:
    """What the models of one run have in common."""

    folder: Path  # from which folders in the settings are named
    env: Env
    budget: Budget = field(default_factory=Budget)
    notes: list[str] = field(default_factory=list)
    interrupted: threading.Event = field(default_factory=threading.Event)


class Runner:
    def __init__(
        self, name: str, model: Model, requests: Sequence[Request], shared: Shared
    ) -> None:
        self.name, self.model, self.requests, self.shared = name, model, requests, shared
        self.activity = "waiting its turn"
        self.error: str | None = None
        self.is_over = False
        self._bill = shared.budget.new_bill()
        self._backend: Backend | None = None
        self._reader: Reader | None = None
        self._stop: Exception | None = None
        self._saver: Saver | None = None
        self._tokens = 0
        self._began = self._ended = math.inf

    def summary(self) -> ModelSummary:
        """Any thread may ask."""
        backend, saver = self._backend, self._saver
        trouble = saver and saver.trouble and f"waiting to save ({saver.trouble})"
        trouble = trouble or (backend.trouble if isinstance(backend, ServerBackend) else "")
        return ModelSummary(
            name=self.name,
            requests=len(self.requests),
            statuses=dict(saver.statuses) if saver else {},
            tokens=backend.tokens if backend else self._tokens,
            dollars=self._bill.dollars,
            assumed_dollars=self._bill.assumed,
            seconds=max(0, min(time.monotonic(), self._ended) - self._began),
            activity="" if self.is_over else self.activity or trouble,
            is_over=self.is_over,
            error=self.error,
        )

    def note(self, text: str) -> None:
        self.shared.notes.append(f"{self.name}: {text}")

    @contextmanager
    def locked(self, path: Path) -> Iterator[None]:
        """Two runners would pay for the same requests. The lock ends with its process."""
        lock, has_said = FileLock(path), False
        while not lock.is_locked:
            try:
                lock.acquire(blocking=False)
            except Timeout:
                if not has_said:
                    self.note("waiting for another runner to finish")
                self.activity, has_said = "waiting for another runner", True
                self._sleep(0.2)
        try:
            self.activity = "loading"
            yield
        finally:
            lock.release()

    def prepare(self) -> Reader | None:
        """Make sure of a tokenizer before anything is spent.

        Parsing one takes long enough to hold up every model, so where the file is there, a server
        gets its first requests first, and there is no reader yet.
        """
        if isinstance(self.model, ServerModel):
            with suppress(StudyError):
                if tokenizer_file(self.model, self.shared.folder):
                    return None
        return self._load_reader()

    def drive(self, new_saver: Callable[[int], Saver]) -> None:
        """Run `requests`. `new_saver` is told how many may be in flight.

        Raises if any of them is left as an error.
        """
        with closing(self._open()) as backend:
            saver = self._saver = new_saver(min(backend.capacity, len(self.requests)))
            self._backend, self._began, self.activity = backend, time.monotonic(), ""
            try:
                last_error = self._feed(backend, saver)
            except KeyboardInterrupt:
                self.shared.interrupted.set()
                raise
            finally:
                self._bill.in_flight, self._tokens = 0, backend.tokens
                self._backend = self._reader = None  # the next model needs the memory
                saver.close(self.shared.interrupted)
                self._ended = time.monotonic()
        if errors := saver.statuses[SampleStatus.ERROR]:
            failed = counted(errors, "request")
            raise StudyError(f"{failed} failed, and a rerun asks again. {last_error}")

    def _load_reader(self) -> Reader:
        self._reader = self._reader or load_reader(self.model, self.shared.folder, self.note)
        return self._reader

    def _open(self) -> Backend:
        model = self.model
        if not isinstance(model, ServerModel):
            tokenizer = self._load_reader().tokenizer
            assert tokenizer
            self._bill.ceiling = self._bill.guess = 0  # no provider bills it, so no limit applies
            return open_engine(model, self.shared.folder, tokenizer)
        address, pacer = Address.of(model, self.shared.env), Pacer(1)
        if model.key_name and not address.key:
            raise StudyError(f"Put the key for {address.url} in .env, as {model.key_name}=...")
        while True:
            try:
                dialect = probe(model, address, self.requests)
                break
            except Unavailable as error:
                if not model.retries or pacer.down_for_s >= model.outage_s:
                    raise
                self.activity = f"waiting for the server ({error})"
                pacer.note_failure(time.monotonic())
                self._sleep(pacer.pause_left_s)
        for caveat in caveats(model, dialect, self.requests):
            self.note(caveat)
        return ServerBackend(model, address, dialect, self.requests, self._bill)

    def _feed(self, backend: Backend, saver: Saver) -> str | None:
        """Gives the last error. Whatever stops it, replies in flight are paid for, so it waits."""
        budget, bill, waiting = self.shared.budget, self._bill, deque(self.requests)
        errors, last_error = 0, None
        while bill.in_flight or (waiting and not self._stop and not saver.has_failed):
            self._sleep(0)
            is_going = not (self._stop or saver.trouble or saver.has_failed)
            while is_going and waiting and bill.in_flight < backend.capacity:
                if budget.reserve(bill):
                    backend.submit(waiting.popleft())
                elif bill.in_flight or budget.may_free_room(bill):
                    break
                else:
                    budget.is_reached = True
                    return last_error
            if not bill.in_flight and saver.trouble:
                self._sleep(0.1)
            for request, reply in backend.collect():
                bill.in_flight -= 1
                if reply is None:
                    waiting.append(request)  # last, so that what keeps failing blocks nothing
                elif isinstance(reply, StudyError):
                    self._stop = self._stop or reply
                else:
                    sample = self._sample(request, reply)
                    saver.add([sample])
                    is_error = sample.reading.status == SampleStatus.ERROR
                    errors = errors + 1 if is_error else 0
                    last_error = sample.reading.answer_text if is_error else last_error
                    self._stop = self._stop or self._reason_to_stop(errors, last_error)
            if backend.tokens > bill.in_flight and not self._stop:  # the first are under way
                with self._stopping_on_failure():
                    self._load_reader()
        if self._stop or waiting:
            raise self._stop or StudyError("Replies could not be saved for too long.")
        return last_error

    def _sample(self, request: Request, reply: Reply) -> Sample:
        """A reply that can't be read now is kept all the same, and the next run reads it."""
        reading = Reading(reader=UNREAD, status=SampleStatus.ERROR, answer_text="It was not read.")
        with self._stopping_on_failure():
            reading = self._load_reader().read(reply, Asked.of(request))
        if not isinstance(self.model, ServerModel):
            self._bill.add(reading.cost or 0)
        key = {name: getattr(request, name) for name in Key.model_fields}
        return Sample(**key, reply=reply, reading=reading)

    @contextmanager
    def _stopping_on_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._stop = self._stop or error

    def _reason_to_stop(self, errors: int, last_error: str | None) -> StudyError | None:
        if errors >= ERRORS_IN_A_ROW:
            return StudyError(f"{errors} requests failed in a row. {last_error}")
        if not errors and self.shared.budget.limit < math.inf and not self._bill.is_priced:
            return StudyError(
                "A limit in dollars can't be kept, as replies don't say what they cost. Set "
                "`input_price` and `output_price` in study.toml (0 for your own server)."
            )
        return None

    def _sleep(self, seconds: float) -> None:
        if self.shared.interrupted.wait(seconds):
            raise KeyboardInterrupt
