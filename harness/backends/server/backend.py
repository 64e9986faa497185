"""Keeps requests in flight to one server, and decides which to ask again."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import aiohttp

from studydb.errors import StudyError
from studydb.models.panel import Request, samplings_of
from studydb.settings.models import ServerModel
from thinkcost.harness.backends import Outcome
from thinkcost.harness.backends.server.attempt import Attempt, Ending, attempt
from thinkcost.harness.backends.server.billing import Billing
from thinkcost.harness.backends.server.connection import Address
from thinkcost.harness.backends.server.dialect import (
    EFFORT_FIELDS,
    EXTENSIONS,
    OFF,
    Dialect,
    check_conditions,
    request_body,
)
from thinkcost.harness.backends.server.pacing import Pacer
from thinkcost.harness.budget import Bill

MOMENT_S = 0.2
TIME_OUTS = 4  # of one request, each with twice the wait of the last
# What every further request would meet too. A 403 is not among them: OpenRouter gives it for a
# single prompt that a moderator flags.
_REFUSALS = {
    401: "refused the key",
    402: "says that there is no credit left",
    404: "doesn't serve this model with these settings",
}
_OPTIONAL_FIELDS = {*OFF, *EXTENSIONS, *EFFORT_FIELDS, "seed", "stream_options"} - {"max_tokens"}
_NO_SUCH_FIELD = re.compile("unsupported|unknown|unrecogni|not (supported|permitted|allowed)", re.I)


class ServerBackend:
    """It has its own event loop, so it needs a thread in which none is running."""

    def __init__(
        self,
        model: ServerModel,
        address: Address,
        dialect: Dialect,
        requests: Sequence[Request],
        bill: Bill,
    ) -> None:
        self.tokens = 0
        self._model, self._address, self._dialect, self._bill = model, address, dialect, bill
        self._samplings = samplings_of(requests)
        self._billing = Billing(model, address, dialect, requests, bill)
        self._pacer = Pacer(model.concurrency)
        self._loop = asyncio.new_event_loop()
        self._tasks: set[asyncio.Task[Outcome]] = set()
        self._has_ended = asyncio.Event()
        self._session = self._loop.run_until_complete(self._connect())
        self._failures: Counter[tuple[object, Ending]] = Counter()
        self._has_replied = False
        self._last_trouble = ""

    @property
    def capacity(self) -> int:
        return 0 if self._pacer.pause_left_s else self._pacer.window

    @property
    def trouble(self) -> str:
        """In a few words, while it holds the model back."""
        if self._pacer.window == 1 and (down_s := self._pacer.down_for_s):
            return f"waiting for the server, {down_s:.0f} s so far ({self._last_trouble[:60]})"
        is_slowed = self._pacer.window <= self._model.concurrency / 2
        return f"slowed to {self._pacer.window} at once" if is_slowed else ""

    def submit(self, request: Request) -> None:
        task = self._loop.create_task(self._ask(request))
        task.add_done_callback(lambda _: self._has_ended.set())
        self._tasks.add(task)

    def collect(self) -> list[Outcome]:
        self._loop.run_until_complete(self._wait())
        ended = [task for task in self._tasks if task.done()]
        self._tasks.difference_update(ended)
        return [task.result() for task in ended]

    def close(self) -> None:
        self._loop.run_until_complete(self._close())
        self._loop.run_until_complete(self._loop.shutdown_asyncgens())
        self._loop.close()

    async def _connect(self) -> aiohttp.ClientSession:
        return self._address.open_session()  # which needs a running loop

    async def _wait(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(min(self._pacer.pause_left_s or MOMENT_S, MOMENT_S)):
                await self._has_ended.wait()
        self._has_ended.clear()

    async def _close(self) -> None:
        for task in self._tasks:
            if task.cancel():
                self._bill.add(None)
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._billing.close()
        await self._session.close()

    async def _ask(self, request: Request) -> Outcome:
        body = request_body(self._model, self._dialect, request)
        timeout_s = self._model.timeout_s * 2 ** self._failures[request.key, Ending.TIMED_OUT]
        sent_at, streamed = time.monotonic(), 0

        def count(tokens: int) -> None:
            nonlocal streamed
            if tokens and not streamed:
                self._pacer.note_taken()
            streamed += tokens
            self.tokens += tokens

        tried = await attempt(self._session, self._address, body, timeout_s, count)
        self._billing.charge(tried, self._session)
        if tried.ending is Ending.WHOLE:
            usage = tried.completion.usage
            count(((usage and usage.completion_tokens) or streamed or 1) - streamed)
            self._has_replied = True
            self._pacer.note_reply()
            return Outcome(request, tried.reply)
        try:
            if self._drop_refused_fields(tried, set(body)) or self._retry(request, tried, sent_at):
                return Outcome(request, None)
        except StudyError as error:
            return Outcome(request, error)
        return Outcome(request, tried.reply)

    def _drop_refused_fields(self, tried: Attempt, sent: set[str]) -> bool:
        """A server of no known kind says what it lacks only by refusing it, at no cost."""
        said = tried.reply.body or ""
        if (
            self._dialect.is_known
            or tried.code not in (400, 422)
            or not _NO_SUCH_FIELD.search(said)
        ):
            return False
        refused = set(re.findall(r"\w+", said)) & sent & _OPTIONAL_FIELDS - set(self._model.options)
        self._dialect = replace(self._dialect, lacks=self._dialect.lacks | refused)
        check_conditions(self._model, self._dialect, self._samplings)
        return bool(refused)

    def _retry(self, request: Request, tried: Attempt, sent_at: float) -> bool:
        """Whether to ask again. Raises what would befall every request."""
        model, ending = self._model, tried.ending
        if tried.code == 404 and self._has_replied:
            ending = Ending.BUSY  # OpenRouter drops an endpoint for as long as it is down
        elif tried.code in _REFUSALS:
            raise StudyError(f"{self._address.url} {_REFUSALS[tried.code]}. {tried.said}")
        if ending is Ending.REFUSED or not model.retries:
            return False
        # Where no reply has ever come in time, another try would buy the same again.
        if ending is Ending.TIMED_OUT and not (self._has_replied or self.tokens):
            return False
        self._last_trouble = tried.said
        self._pacer.note_failure(sent_at, min(tried.retry_after_s, model.outage_s))
        if self._pacer.down_for_s >= model.outage_s:
            raise StudyError(
                f"Nothing got through for {model.outage_s:g} s (`outage_s`). {tried.said}"
            )
        if ending is Ending.BUSY:
            return True
        self._failures[request.key, ending] += 1
        failed, timed_out = (
            self._failures[request.key, e] for e in (Ending.FAILED, Ending.TIMED_OUT)
        )
        return failed + timed_out <= model.retries and timed_out < TIME_OUTS
