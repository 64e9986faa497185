"""Request bodies. The event loop waits for all but the largest, so a stall holds no thread."""

import asyncio
import io
from concurrent.futures import CancelledError
from typing import TYPE_CHECKING

from aiohttp import web
from aiohttp.http import HttpProcessingError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

STALL_S = 30  # the longest silence within a body


async def whole_body(request: web.BaseRequest, limit: int) -> bytes:
    body = bytearray()
    while not request.content.at_eof():
        body += await _receive(request, limit)
        if len(body) > limit:
            raise web.HTTPRequestEntityTooLarge(limit, len(body))
    return bytes(body)


class LazyBody(io.RawIOBase):
    """For a thread to read, once its route has agreed to take that much from this sender."""

    def __init__(self, request: web.BaseRequest) -> None:
        self._request, self._loop = request, asyncio.get_running_loop()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        space = memoryview(buffer)
        receiving = _receive(self._request, len(space))
        try:
            part = asyncio.run_coroutine_threadsafe(receiving, self._loop).result()
        except (web.HTTPException, CancelledError):  # the second as the server stops
            return 0  # which Werkzeug takes for a sender that has gone
        space[: len(part)] = part
        return len(part)


async def _receive(request: web.BaseRequest, most: int) -> bytes:
    try:
        if part := request.content.read_nowait(most):
            return part
        if not request.content.total_bytes and request.headers.get("Expect") == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        async with asyncio.timeout(STALL_S):
            return await request.content.read(most)
    except TimeoutError:
        raise web.HTTPRequestTimeout from None
    except (OSError, web.RequestPayloadError, HttpProcessingError):
        raise web.HTTPBadRequest from None
