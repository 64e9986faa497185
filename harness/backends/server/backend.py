"""The back end of any OpenAI-style server, OpenRouter included."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from studydb.errors import StudyError
from studydb.models.panel import Request, samplings_of
from studydb.settings.models import ServerModel
from thinkcost.harness.backends import Backend, Wait
from thinkcost.harness.backends.server import billing
from thinkcost.harness.backends.server.connection import (
    Address,
    Unavailable,
    Unreachable,
    allow_connections,
)
from thinkcost.harness.backends.server.dialect import Dialect, check_conditions, request_body
from thinkcost.harness.backends.server.pacing import Pacer
from thinkcost.harness.backends.server.probe import caveats, probe
from thinkcost.harness.backends.server.session import ServerSession
from thinkcost.harness.budget import NO_PRICES, Bill
from thinkcost.harness.parsing.tokenizer import Tokenizer, tokenizer_file


class ServerBackend(Backend):
    model: ServerModel
    _dialect = Dialect("this server", no_thinking_off=None)  # until it has been asked
    _session: ServerSession | None = None

    @cached_property
    def _address(self) -> Address:
        return Address.of(self.model, self.env)

    def check(self, requests: Sequence[Request]) -> list[str]:
        self.check_job(requests)
        try:
            self._dialect = probe(self.model, self._address, requests)
        except Unreachable as error:
            return [f"its conditions were not checked. {error}"]
        doubts = caveats(self.model, self._dialect, requests)
        if self._lacks_key:
            doubts.append(f".env has no {self.model.key_name} yet.")
        return doubts

    def check_job(self, requests: Sequence[Request]) -> None:
        """Check only the settings, since a job may be given another server."""
        check_conditions(self.model, self._dialect, samplings_of(requests))

    def prepare(self, requests: Sequence[Request]) -> None:
        """Make sure of the key and the tokenizer's file before anything is spent.

        Parsing that file would hold up every model, so it waits until requests are under way.
        """
        if self._lacks_key:
            url, name = self._address.url, self.model.key_name
            raise StudyError(f"Put the key for {url} in .env, as {name}=...")
        with suppress(StudyError):
            if self.model.hides_trace or tokenizer_file(self.model, self.folder):
                return
        self.load_reader()

    def open(self, requests: Sequence[Request], bill: Bill, wait: Wait) -> ServerSession:
        model, pacer = self.model, Pacer(1)
        allow_connections()
        while True:
            try:
                dialect = self._dialect = probe(model, self._address, requests)
                break
            except Unavailable as error:
                if not model.retries or pacer.down_for_s >= model.outage_s:
                    raise
                pacer.note_failure(time.monotonic())
                wait(f"waiting for the server ({error})", pacer.pause_left_s)
        if bill.has_limit and self.price(1, 1) is None and not dialect.may_state_cost:
            raise StudyError(NO_PRICES)
        for caveat in caveats(model, dialect, requests):
            self.note(caveat)
        self._session = ServerSession(model, self._address, dialect, requests, bill)
        return self._session

    def describe(self, request: Request) -> Iterator[str]:
        form = "the message, which the chat template then frames"
        yield f"--- item {request.item_id}: {form} ---\n{request.prompt}\n---"
        fields = request_body(self.model, self._dialect, request)
        del fields["messages"]
        yield f"  sent to {self._address.url} with {json.dumps(fields)}"

    def load_tokenizer(self) -> Tokenizer | None:
        if self.model.hides_trace:
            return None
        try:
            return Tokenizer(self.model, self.folder, only_counts=True)
        except StudyError as error:
            if self.model.tokenizer:
                raise
            self.note(
                f"{error}\nWithout a tokenizer, counts are the provider's own. The first run that "
                "can load one counts them afresh, at no cost. `tokenizer` in study.toml names "
                "another Hugging Face id, or a folder."
            )
            return None

    @property
    def most_at_once(self) -> int:
        return self.model.concurrency

    @property
    def trouble(self) -> str:
        return self._session.trouble if self._session else ""

    @property
    def is_paid(self) -> bool:
        price = self.price(1, 1)
        return bool(self.model.key_name) if price is None else price > 0

    def price(self, prompt_tokens: float, generated: float) -> float | None:
        return billing.price(self.model, self._dialect, prompt_tokens, generated)

    @property
    def _lacks_key(self) -> bool:
        return bool(self.model.key_name) and not self._address.key
