"""Keeps requests in flight to one server, and decides which to ask again."""

import re
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue

import httpx

from studydb.errors import StudyError
from studydb.models.panel import Request, samplings_of
from studydb.settings.models import ServerModel
from thinkcost.harness.backends import Outcome
from thinkcost.harness.backends.server.attempt import Attempt, Ending, Flight
from thinkcost.harness.backends.server.billing import Billing
from thinkcost.harness.backends.server.connection import Address
from thinkcost.harness.backends.server.dialect import (
    EFFORT_FIELDS,
    EXTENSIONS,
    NEWER_CAP,
    SAMPLING_FIELDS,
    Dialect,
    check_conditions,
    request_body,
)
from thinkcost.harness.backends.server.pacing import Pacer
from thinkcost.harness.budget import TRIAL_REPLIES, Bill

MOMENT_S = 0.2
TIME_OUTS = 4  # of one request, each with twice the wait of the last
BILLED_IN_VAIN = 20  # attempts in a row. Waiting out an outage must not cost an hour of replies
# What every further request would meet too. A 403 is not among them: OpenRouter gives it for a
# single prompt that a moderator flags.
_REFUSALS = {
    401: "refused the key",
    402: "says that there is no credit left",
    404: "doesn't serve this model with these settings",
}
_OPTIONAL_FIELDS = {*SAMPLING_FIELDS, *EXTENSIONS, *EFFORT_FIELDS, "seed", "stream_options"}
_NO_SUCH_FIELD = re.compile("unsupported|unknown|unrecogni|not (supported|permitted|allowed)", re.I)


class ServerSession:
    """Each request in flight has a thread that only receives. All else happens in `collect`."""

    def __init__(
        self,
        model: ServerModel,
        address: Address,
        dialect: Dialect,
        requests: Sequence[Request],
        bill: Bill,
    ) -> None:
        self._model, self._address, self._dialect, self._bill = model, address, dialect, bill
        self._samplings = samplings_of(requests)
        self._billing = Billing(model, address, dialect, requests, bill)
        self._pacer = Pacer(model.concurrency)
        self._flights: dict[Flight, Request] = {}
        # A client for each flight: one that is shared looks through all its connections each time.
        self._idle_clients: list[httpx.Client] = []
        # None says that a flight's first token has come.
        self._news: SimpleQueue[tuple[Flight, Attempt | Exception | None]] = SimpleQueue()
        self._failures: Counter[tuple[int, Ending]] = Counter()
        self._landed_tokens = self._replies = self._billed_in_vain = 0
        self._shows_trace = False
        self._last_trouble = ""

    @property
    def capacity(self) -> int:
        """Only a few, until it is likely that the replies can be counted."""
        if self._pacer.pause_left_s:
            return 0
        is_proven = self._shows_trace or self._replies >= TRIAL_REPLIES
        return self._pacer.window if is_proven else min(self._pacer.window, TRIAL_REPLIES)

    @property
    def tokens(self) -> int:
        return self._landed_tokens + sum(flight.tokens for flight in list(self._flights))

    @property
    def trouble(self) -> str:
        """What holds the model back, in a few words."""
        if self._pacer.window == 1 and (down_s := self._pacer.down_for_s):
            return f"waiting for the server, {down_s:.0f} s so far ({self._last_trouble[:60]})"
        is_slowed = self._pacer.window <= self._model.concurrency / 2
        return f"slowed to {self._pacer.window} at once" if is_slowed else ""

    def submit(self, request: Request) -> None:
        client = self._idle_clients.pop() if self._idle_clients else self._address.open_client()
        body = request_body(self._model, self._dialect, request)
        timeout_s = self._model.timeout_s * 2 ** self._failures[id(request), Ending.TIMED_OUT]
        flight = Flight(client, self._address, body, timeout_s)
        self._flights[flight] = request
        # A daemon doesn't hold up the exit after Ctrl-C.
        threading.Thread(target=self._receive, args=(flight,), daemon=True).start()

    def collect(self) -> list[Outcome]:
        news = []
        with suppress(Empty):
            news.append(self._news.get(timeout=min(self._pacer.pause_left_s or 1, MOMENT_S)))
            while True:
                news.append(self._news.get_nowait())
        outcomes = []
        for flight, tried in news:
            if tried is None:
                self._pacer.note_taken()
                self._shows_trace |= flight.shows_trace and not self._model.hides_trace
            elif isinstance(tried, Exception):
                raise tried
            else:
                outcomes.append(self._land(flight, tried))
        return outcomes

    def close(self) -> None:
        for flight in self._flights:
            flight.abandon()
            self._bill.add(None)
        for client in self._idle_clients:
            client.close()
        self._billing.close()

    def _receive(self, flight: Flight) -> None:
        try:
            self._news.put((flight, flight.fly(lambda: self._news.put((flight, None)))))
        except Exception as error:
            self._news.put((flight, error))

    def _land(self, flight: Flight, tried: Attempt) -> Outcome:
        request = self._flights.pop(flight)
        self._idle_clients.append(flight.client)
        self._billing.charge(tried)
        usage = tried.completion.usage
        self._landed_tokens += (usage and usage.generated_tokens) or flight.tokens
        reply = tried.reply.model_copy(update={"address": flight.answered_at})
        if tried.ending is Ending.WHOLE:
            if not flight.tokens:  # it came in one piece
                self._pacer.note_taken()
            self._pacer.note_reply()
            self._replies += 1
            self._billed_in_vain = 0
            return Outcome(request, reply)
        try:
            if self._learn_from_refusal(tried, flight) or self._retry(request, tried, flight):
                return Outcome(request, None)
        except StudyError as error:
            return Outcome(request, error)
        return Outcome(request, reply)

    def _learn_from_refusal(self, tried: Attempt, flight: Flight) -> bool:
        """Stop sending the fields that a server of no known kind refused. Says if it named any."""
        said, dialect = tried.reply.body or "", self._dialect
        if dialect.is_known or tried.code not in (400, 422) or not _NO_SUCH_FIELD.search(said):
            return False
        named = set(re.findall(r"\w+", said)) & flight.body.keys() - self._model.options.keys()
        if "max_tokens" in named and NEWER_CAP["max_tokens"] in said:
            self._dialect = replace(dialect, renamed=NEWER_CAP)
            return True
        refused = named & _OPTIONAL_FIELDS
        self._dialect = replace(dialect, lacks=dialect.lacks | refused)
        check_conditions(self._model, self._dialect, self._samplings)
        return bool(refused)

    def _retry(self, request: Request, tried: Attempt, flight: Flight) -> bool:
        """Say whether to ask again. Raises what would befall every request."""
        model, ending = self._model, tried.ending
        if tried.code == 404 and self._replies:
            ending = Ending.BUSY  # OpenRouter drops an endpoint for as long as it is down
        elif ending is Ending.SPENT:
            raise StudyError(f"{self._address.url} says that the key is spent. {tried.said}")
        elif tried.code in _REFUSALS and ending is not Ending.BUSY:
            raise StudyError(f"{self._address.url} {_REFUSALS[tried.code]}. {tried.said}")
        if ending is Ending.REFUSED or not model.retries:
            return False
        # Where no reply has ever come in time, another try would buy the same again.
        if ending is Ending.TIMED_OUT and not (self._replies or self.tokens):
            return False
        self._note_failure(tried, flight)
        if ending is Ending.BUSY:
            return True
        self._failures[id(request), ending] += 1
        failed = self._failures[id(request), Ending.FAILED]
        timed_out = self._failures[id(request), Ending.TIMED_OUT]
        return failed + timed_out <= model.retries and timed_out < TIME_OUTS

    def _note_failure(self, tried: Attempt, flight: Flight) -> None:
        """Slow down. Raises once the trouble has lasted too long, or cost too much."""
        outage_s, self._last_trouble = self._model.outage_s, tried.said
        # One lost connection cuts all that are in flight, so only those sent afterwards count.
        is_later = time.monotonic() - flight.sent_at < self._pacer.down_for_s
        if is_later and tried.may_be_billed and not self._bill.is_free:
            self._billed_in_vain += 1
        self._pacer.note_failure(flight.sent_at, min(tried.retry_after_s, outage_s))
        if self._billed_in_vain >= BILLED_IN_VAIN:
            raise StudyError(
                f"{BILLED_IN_VAIN} attempts in a row gave no whole reply, and may have been "
                f"billed. {tried.said}"
            )
        if self._pacer.down_for_s >= outage_s:
            raise StudyError(f"Nothing got through for {outage_s:g} s (`outage_s`). {tried.said}")
