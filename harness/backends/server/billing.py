"""What each attempt at a server adds to the bill."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlencode

from pydantic import BaseModel

from studydb.models.panel import Request
from studydb.models.replies import Dollars, Usage
from studydb.settings.models import Model, ServerModel
from thinkcost.harness.backends.server.attempt import Attempt, Ending
from thinkcost.harness.backends.server.connection import Address, Unreachable, json_object
from thinkcost.harness.backends.server.dialect import Dialect
from thinkcost.harness.budget import GUESSED_REPLY_TOKENS, Bill, most_prompt_tokens
from thinkcost.harness.parsing.thoughts import CHARACTERS_A_TOKEN

LAST_LOOK_UP_S = 5.0  # how long the end of a run waits for the true prices
LOOK_UP_AFTER_S = (1.0, 5.0, 30.0, 120.0, 600.0)  # a provider may write on after a cut


def price(model: Model, dialect: Dialect, prompt: float, generated: float) -> float | None:
    """Work out dollars by the settings' prices or the server's list, whichever gives more."""
    listed = dialect.prices and prompt * dialect.prices[0] + generated * dialect.prices[1]
    return max((p for p in (model.price(prompt, generated), listed) if p is not None), default=None)


class _Generation(BaseModel):
    """OpenRouter's record of one attempt."""

    total_cost: Dollars
    upstream_inference_cost: Dollars | None = None
    is_byok: bool = False


class Billing:
    def __init__(
        self,
        model: ServerModel,
        address: Address,
        dialect: Dialect,
        requests: Sequence[Request],
        bill: Bill,
    ) -> None:
        self._model, self._address, self._dialect, self._bill = model, address, dialect, bill
        longest = max(requests, key=most_prompt_tokens)
        usual = min(GUESSED_REPLY_TOKENS, model.max_tokens)
        bill.ceiling = price(model, dialect, most_prompt_tokens(longest), model.max_tokens)
        bill.guess = price(model, dialect, len(longest.prompt) / CHARACTERS_A_TOKEN, usual)
        self._look_ups: list[threading.Thread] = []
        self._closing = threading.Event()

    def charge(self, attempt: Attempt) -> None:
        usage = attempt.completion.usage or Usage()
        dollars, generated = usage.dollars, usage.generated_tokens
        if dollars is None and generated is not None:
            dollars = price(self._model, self._dialect, usage.prompt_tokens or 0, generated)
        if attempt.ending is Ending.WHOLE and dollars is not None:
            at_cap = dollars / generated * self._model.max_tokens if generated else 0
            self._bill.add_reply(dollars, at_cap)
        elif dollars or not attempt.may_be_billed:
            self._bill.add(dollars or 0)
        else:
            self._bill.add(None)
            if self._model.provider and (generation := attempt.completion.id):
                thread = threading.Thread(target=self._look_up, args=(generation,), daemon=True)
                thread.start()
                self._look_ups.append(thread)

    def close(self) -> None:
        """Give each price that is still unknown one last try."""
        self._closing.set()
        deadline = time.monotonic() + LAST_LOOK_UP_S
        for thread in self._look_ups:
            thread.join(max(0, deadline - time.monotonic()))

    def _look_up(self, generation: object) -> None:
        """Ask OpenRouter what an attempt came to. Until it says, the bill assumes the worst."""
        url = f"{self._address.url}/generation?{urlencode({'id': generation})}"
        for wait_s in LOOK_UP_AFTER_S:
            is_last = self._closing.wait(wait_s)
            with suppress(Unreachable, ValueError):
                found = _Generation.model_validate(json_object(self._address.ask(url)).get("data"))
                upstream = found.upstream_inference_cost if found.is_byok else 0
                self._bill.settle(found.total_cost + (upstream or 0))
                return
            if is_last:
                return
