"""One try at one request: sending it, and saying how it ended."""

import json
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

import httpx

from studydb.models.replies import Completion, fault_message, one_line
from studydb.models.samples import Reply
from studydb.models.services import address_of
from thinkcost.harness.backends.server.connection import CONNECT_S, Address
from thinkcost.harness.backends.server.stream import Garbled, Stream, WholeBody

_BUSY = (429, 503, 529)
_GATEWAY_GAVE_UP = (408, 504, 524)  # while the model behind it may be writing on
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)


class Ending(Enum):
    WHOLE = auto()
    BUSY = auto()  # no fault of the request
    FAILED = auto()  # another try may do better
    TIMED_OUT = auto()
    REFUSED = auto()  # another try would meet the same
    SPENT = auto()  # the key has reached its limit, so every request would be refused


@dataclass(frozen=True)
class Attempt:
    ending: Ending
    reply: Reply
    completion: Completion  # as much of one as came
    said: str = ""  # what went wrong
    code: int = 200  # of the response, or of the error inside it
    may_be_billed: bool = False
    retry_after_s: float = 0


class Flight:
    """A request under way. One thread flies it, and others may watch its tokens or abandon it."""

    def __init__(
        self, client: httpx.Client, address: Address, body: dict[str, Any], timeout_s: float
    ) -> None:
        self.client, self.body, self.sent_at = client, body, time.monotonic()
        self.answered_at: str | None = None  # the host and port, after any redirect
        self._address, self._timeout_s = address, timeout_s
        self._received: Stream | WholeBody = WholeBody()
        self._is_abandoned = False

    @property
    def tokens(self) -> int:
        return self._received.tokens

    @property
    def shows_trace(self) -> bool:
        return self._received.shows_trace

    def abandon(self) -> None:
        """Hang up when the next piece comes, which stops some providers' billing."""
        self._is_abandoned = True

    def fly(self, on_first_token: Callable[[], None]) -> Attempt:
        """Send the request, and wait for the end of its reply."""
        address, response = self._address, None
        url = f"{address.url}/chat/completions"
        timeout = httpx.Timeout(self._timeout_s, connect=CONNECT_S)
        broke: tuple[Ending, str] | None = None
        try:
            with self.client.stream("POST", url, json=self.body, timeout=timeout) as response:
                self.answered_at = address_of(str(response.url))
                self._read(response, on_first_token)
        except _NOT_SENT as error:
            said = f"{address.url} can't be reached: {address.explain(error)}"
            return Attempt(Ending.BUSY, Reply(error=said), Completion(), said)
        except (TimeoutError, httpx.TimeoutException):
            broke = Ending.TIMED_OUT, f"No token came for {self._timeout_s:g} s (`timeout_s`)."
        except (httpx.HTTPError, OSError, Garbled) as error:
            broke = Ending.FAILED, f"The reply broke off: {address.explain(error)}"
        finally:
            if self._is_abandoned:
                self.client.close()
        if response is not None and not response.is_success:
            return _http_error(response, address.without_key(self._received.text()))
        return _judge(address, self._received, broke)

    def _read(self, response: httpx.Response, on_first_token: Callable[[], None]) -> None:
        """Take the reply in. The time-out starts anew with a token, but not with a keep-alive."""
        if response.is_success and "event-stream" in response.headers.get("Content-Type", ""):
            self._received = Stream()
        received, heard_at = self._received, self.sent_at
        for data in response.iter_bytes():
            before = received.tokens
            if received.feed(data):
                heard_at = time.monotonic()
            if received.tokens and not before:
                on_first_token()
            if self._is_abandoned or time.monotonic() > heard_at + self._timeout_s:
                raise TimeoutError
        if isinstance(received, Stream):
            received.feed(b"\n")  # its last line may have no end


def _http_error(response: httpx.Response, text: str) -> Attempt:
    fault: Any = text
    with suppress(ValueError, AttributeError, LookupError, RecursionError):
        fault = json.loads(text)
        fault = fault[0] if isinstance(fault, list) else fault  # Gemini sends a list of one
        fault = fault.get("error") or fault
    code = response.status_code
    said = f"HTTP {code}: {fault_message(fault)}"
    reply, wait_s = Reply(body=text, error=said), _retry_after(response.headers)
    may_be_billed = code in _GATEWAY_GAVE_UP
    return Attempt(_ending(code, fault), reply, Completion(), said, code, may_be_billed, wait_s)


def _judge(
    address: Address, received: Stream | WholeBody, broke: tuple[Ending, str] | None
) -> Attempt:
    """Say how an HTTP 200 ended. A reply that came to its end is whole, even if then cut off."""
    text = received.text()
    try:
        completion = Completion.read(text)
    except ValueError:
        completion = Completion()
        broke = broke or (Ending.FAILED, f"Not a chat completion: {one_line(text)}")
    choice, fault = completion.choice, completion.fault
    wrote = choice.token_ids or completion.answer or completion.reasoning
    if not fault and choice.finish_reason and (wrote or choice.finish_reason != "stop"):
        return Attempt(Ending.WHOLE, Reply(body=text), completion, may_be_billed=True)

    given = str(fault.get("code")) if isinstance(fault, dict) else ""
    code = int(given) if re.fullmatch("[45][0-9][0-9]", given) else 502
    if fault:
        # After its first token a reply is paid for, so it may not be asked for again without end.
        ending, said = Ending.FAILED if wrote else _ending(code, fault), fault_message(fault)
    else:
        ending, said = broke or (Ending.FAILED, "The reply is empty, or ended before its end.")
    said = address.without_key(said)
    is_free = bool(fault) and not wrote and ending is not Ending.FAILED
    reply = Reply(body=address.without_key(text), error=said)
    return Attempt(ending, reply, completion, said, code, not is_free)


def _ending(code: int, fault: object) -> Ending:
    details = {}
    if isinstance(fault, dict):
        details = fault | (fault["metadata"] if isinstance(fault.get("metadata"), dict) else {})
    if details.get("code") == "insufficient_quota":  # OpenAI's, which comes as a 429
        return Ending.SPENT
    # OpenRouter caps the spending in flight by the balance. That 402 passes as replies come in.
    if code in _BUSY or (code == 402 and details.get("reason") == "in_flight_budget_exhausted"):
        return Ending.BUSY
    if code == 403 and "limit_source" in details:
        return Ending.SPENT
    return Ending.FAILED if code >= 500 or code in (408, 409) else Ending.REFUSED


def _retry_after(headers: Mapping[str, str]) -> float:
    """Read the wait that a server asks for, which may be in seconds or a date."""
    value = headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return 0
