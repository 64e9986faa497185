"""One try at one request: sending it, and saying how it ended."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

import aiohttp
from aiohttp.http import HttpProcessingError

from studydb.models.samples import Reply
from thinkcost.harness.backends.server.connection import Address
from thinkcost.harness.backends.server.stream import Garbled, Stream, WholeBody
from thinkcost.harness.parsing.replies import Completion, fault_message, one_line

_BUSY = (429, 503, 529)
_GATEWAY_GAVE_UP = (408, 504, 524)  # while the model behind it may be writing on
_NOT_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
)


class Ending(Enum):
    WHOLE = auto()
    BUSY = auto()  # no fault of the request
    FAILED = auto()  # another try may do better
    TIMED_OUT = auto()
    REFUSED = auto()  # another try would meet the same


@dataclass(frozen=True)
class Attempt:
    ending: Ending
    reply: Reply
    completion: Completion  # as much of one as came
    said: str = ""  # what went wrong
    code: int = 200  # of the response, or of the error inside it
    may_be_billed: bool = False
    retry_after_s: float = 0


async def attempt(
    session: aiohttp.ClientSession,
    address: Address,
    body: dict[str, Any],
    timeout_s: float,
    on_tokens: Callable[[int], None],
) -> Attempt:
    """`timeout_s` runs anew with each piece of the reply, so that a slow one is not thrown away."""
    received: Stream | WholeBody = WholeBody()
    response, now = None, asyncio.get_running_loop().time
    broke: tuple[Ending, str] | None = None
    try:
        async with (
            asyncio.timeout(timeout_s) as deadline,
            session.post(f"{address.url}/chat/completions", json=body) as response,
        ):
            if response.ok and "event-stream" in response.content_type:
                received = Stream()
            async for data in _pieces(response.content):
                before = received.tokens
                if received.feed(data) and not deadline.expired():
                    deadline.reschedule(now() + timeout_s)
                    on_tokens(received.tokens - before)
            received.feed(b"\n" if isinstance(received, Stream) else b"")
    except _NOT_SENT as error:
        said = f"{address.url} can't be reached: {address.explain(error)}"
        return Attempt(Ending.BUSY, Reply(error=said), Completion(), said)
    except TimeoutError:
        broke = Ending.TIMED_OUT, f"No token came for {timeout_s:g} s (`timeout_s`)."
    except (aiohttp.ClientError, HttpProcessingError, OSError, Garbled) as error:
        broke = Ending.FAILED, f"The reply broke off: {address.explain(error)}"
    if response is not None and not response.ok:
        return _http_error(response, address.without_key(received.text()))
    return _judge(address, received, broke)


async def _pieces(content: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    """After a cut aiohttp raises at once, though it may still hold the end of a paid reply."""
    try:
        while data := await content.readany():
            yield data
    except aiohttp.ClientError:
        content.set_exception(None)  # type: ignore[arg-type]
        yield content.read_nowait()
        raise


def _http_error(response: aiohttp.ClientResponse, text: str) -> Attempt:
    fault: Any = text
    with suppress(ValueError, AttributeError, RecursionError):
        fault = json.loads(text)
        fault = fault.get("error") or fault
    code = response.status
    said = f"HTTP {code}: {fault_message(fault)}"
    reply, wait_s = Reply(body=text, error=said), _retry_after(response.headers)
    return Attempt(_ending(code), reply, Completion(), said, code, code in _GATEWAY_GAVE_UP, wait_s)


def _judge(
    address: Address, received: Stream | WholeBody, broke: tuple[Ending, str] | None
) -> Attempt:
    """A reply that came to its end is whole, whatever befell the connection after."""
    text = received.text()
    try:
        completion = Completion.read(text)
    except ValueError:
        completion = Completion()
        broke = broke or (Ending.FAILED, f"Not a chat completion: {one_line(text)}")
    choice, fault = completion.choice, completion.fault
    wrote = choice.token_ids or any(choice.message.model_dump().values())
    if not fault and choice.finish_reason and (wrote or choice.finish_reason != "stop"):
        return Attempt(Ending.WHOLE, Reply(body=text), completion, may_be_billed=True)

    given = str(fault.get("code")) if isinstance(fault, dict) else ""
    code = int(given) if re.fullmatch("[45][0-9][0-9]", given) else 502
    if fault:
        # After its first token a reply is paid for, so it may not be asked for again without end.
        ending, said = Ending.FAILED if wrote else _ending(code), fault_message(fault)
    else:
        ending, said = broke or (Ending.FAILED, "The reply is empty, or ended before its end.")
    said = address.without_key(said)
    is_free = bool(fault) and not wrote and ending in (Ending.BUSY, Ending.REFUSED)
    reply = Reply(body=address.without_key(text), error=said)
    return Attempt(ending, reply, completion, said, code, not is_free)


def _ending(code: int) -> Ending:
    if code in _BUSY:
        return Ending.BUSY
    return Ending.FAILED if code >= 500 or code in (408, 409) else Ending.REFUSED


def _retry_after(headers: Mapping[str, str]) -> float:
    """In seconds, or as a date."""
    value = headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return 0
