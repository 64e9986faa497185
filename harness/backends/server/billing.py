"""What each attempt at a server adds to the bill."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import aiohttp
from pydantic import BaseModel

from studydb.models.panel import Request
from studydb.settings.models import Model, ServerModel
from thinkcost.harness.backends.server.attempt import Attempt, Ending
from thinkcost.harness.backends.server.connection import Address
from thinkcost.harness.backends.server.dialect import Dialect
from thinkcost.harness.budget import (
    CHARACTERS_A_TOKEN,
    GUESSED_REPLY_TOKENS,
    Bill,
    most_prompt_tokens,
)
from thinkcost.harness.parsing.replies import Dollars, Usage

LOOK_UP_AFTER_S = (1.0, 5.0, 30.0, 120.0, 600.0)  # a provider may write on after a cut


def price(model: Model, dialect: Dialect, prompt: float, generated: float) -> float | None:
    """By the settings or by the server's list, whichever is higher."""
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
        self._look_ups: set[asyncio.Task[None]] = set()
        self._closing = asyncio.Event()

    def charge(self, attempt: Attempt, session: aiohttp.ClientSession) -> None:
        dollars = self._dollars(attempt.completion.usage or Usage())
        if attempt.ending is Ending.WHOLE and dollars is not None:
            self._bill.add_reply(dollars)
        elif dollars or not attempt.may_be_billed:
            self._bill.add(dollars or 0)
        else:
            self._bill.add(None)
            if self._model.provider and attempt.completion.id:
                task = asyncio.create_task(self._look_up(session, str(attempt.completion.id)))
                self._look_ups.add(task)
                task.add_done_callback(self._look_ups.discard)

    async def close(self) -> None:
        """Each open question gets one last try."""
        self._closing.set()
        if self._look_ups:
            await asyncio.wait(self._look_ups)

    def _dollars(self, usage: Usage) -> float | None:
        if usage.dollars is not None or usage.completion_tokens is None:
            return usage.dollars
        return price(self._model, self._dialect, usage.prompt_tokens or 0, usage.completion_tokens)

    async def _look_up(self, session: aiohttp.ClientSession, generation: str) -> None:
        """Until OpenRouter says what an attempt came to, the bill assumes the worst."""
        url = f"{self._address.url}/generation"
        for wait_s in LOOK_UP_AFTER_S:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), wait_s)
            with suppress(aiohttp.ClientError, OSError, ValueError, LookupError, TypeError):
                async with asyncio.timeout(5), session.get(url, params={"id": generation}) as got:
                    found = _Generation.model_validate((await got.json())["data"])
                upstream = found.upstream_inference_cost if found.is_byok else 0
                self._bill.settle(found.total_cost + (upstream or 0))
                return
            if self._closing.is_set():
                return
