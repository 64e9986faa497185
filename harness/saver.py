"""Keeps every reply that arrived until it is stored, whatever the disk or the database does."""

import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from itertools import islice

from studydb.errors import StudyError
from studydb.models.samples import Sample
from studydb.models.saving import PAGE, CannotSaveYet, MixedVersion
from studydb.models.spool import Spool
from studydb.models.status import SampleStatus
from studydb.phrases import counted

RETRY_S, STUCK_S = 2.0, 10.0
PATIENCE_S = 3600.0  # with a database that takes nothing


class Saver:
    """Stores samples in a thread of its own, so that a slow database holds up no reply."""

    def __init__(self, store: Callable[[list[Sample]], object], spool: Spool | None = None) -> None:
        self.statuses: Counter[SampleStatus] = Counter()  # of those stored
        self._failure = ""  # of the last try
        self._storing_since = math.inf
        self._store, self._spool = store, spool
        self._queue: deque[Sample] = deque()
        self._changed = threading.Condition()
        self._is_closed = False
        self._error: Exception | None = None
        threading.Thread(target=self._work, daemon=True).start()

    def add(self, samples: Sequence[Sample]) -> None:
        with self._changed:
            self._queue += samples
            if self._spool:
                self._spool.add(samples)
            self._changed.notify_all()

    @property
    def trouble(self) -> str:
        """Why none can be stored for now."""
        is_stuck = self._stuck_for_s > STUCK_S
        return self._failure or ("The database is busy." if is_stuck else "")

    @property
    def has_failed(self) -> bool:
        return self._error is not None or self._stuck_for_s > PATIENCE_S

    @property
    def _stuck_for_s(self) -> float:
        return time.monotonic() - self._storing_since

    def close(self, interrupted: threading.Event) -> None:
        """Wait until all are stored. While some are only in memory, it waits without limit."""
        began = time.monotonic()
        with self._changed:
            try:
                while not self._changed.wait_for(lambda: self._error or not self._queue, 0.1):
                    is_safe = self._spool and self._spool.add([])
                    is_hurried = interrupted.is_set() and time.monotonic() > began + 1
                    if is_hurried or (is_safe and self.has_failed):
                        break
            finally:
                self._is_closed = True
                self._changed.notify_all()
            if self._spool and (not self._queue or isinstance(self._error, MixedVersion)):
                self._spool.path.unlink(missing_ok=True)
            if self._error:
                raise self._error
            if self._queue:
                is_safe = self._spool and self._spool.add([])
                fate = "The next run stores them." if is_safe else "Not all could be kept."
                replies = counted(len(self._queue), "reply", "replies")
                raise StudyError(f"{replies} could not be saved. {fate} {self.trouble}".strip())

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._is_closed)
                if self._is_closed:
                    return
                page = list(islice(self._queue, PAGE))
            self._storing_since = min(self._storing_since, time.monotonic())
            try:
                self._store(page)
            except (CannotSaveYet, OSError) as error:
                self._failure = str(error)
                time.sleep(RETRY_S)
            except Exception as error:
                self._error = error
                return
            else:
                self._note_stored(page)

    def _note_stored(self, page: list[Sample]) -> None:
        with self._changed:
            self._failure, self._storing_since = "", math.inf
            self.statuses += Counter(self._queue.popleft().reading.status for _ in page)
            if self._spool and not self._queue and not self._is_closed:
                self._spool.clear()
            self._changed.notify_all()
