"""A light HTTP client. It shares the machine with the server, and httpx would outweigh a save."""

import asyncio
import json
import re
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from urllib.parse import urlencode

from tests.support.keys import key_of
from tests.support.participant import DEVICE, answer, page_settings, prolific_link

_KEYS: dict[int, str] = {}  # by port


@dataclass
class Client:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    async def request(self, path: str, body: object = None) -> str:
        data = b"" if body is None else json.dumps(body).encode()
        head = f"{'POST' if data else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\n"
        head += f"Content-Type: application/json\r\nContent-Length: {len(data)}\r\n\r\n"
        self.writer.write(head.encode() + data)
        reply = await self.reader.readuntil(b"\r\n\r\n")
        length = re.search(rb"Content-Length: (\d+)", reply)
        assert length, reply
        text = (await self.reader.readexactly(int(length[1]))).decode()
        assert reply.startswith(b"HTTP/1.1 200"), text
        return text

    async def arrive(self, files: tuple[str, ...] = ()) -> str:
        """Load the page and `files`, and get a block. Returns the token."""
        link = prolific_link(key=await self.key())
        version = page_settings(await self.request(f"/?{urlencode(link)}"))["version"]
        for file in files:
            await self.request(file)
        join = {"link": link, "agreed_to": version, "device": DEVICE}
        return str(json.loads(await self.request("/api/join", join))["token"])

    async def key(self) -> str:
        port = self.writer.get_extra_info("peername")[1]
        if port not in _KEYS:
            _KEYS[port] = key_of(json.loads(await self.request("/healthz"))["study"])
        return _KEYS[port]

    async def start(self) -> str:
        token = await self.arrive()
        await self.request("/api/check", {"token": token, "attempt": 1, "choice": 2})
        return token

    async def save(self, token: str, *positions: int) -> None:
        answers = [answer(position, rt_ms=4000.0 + 250 * position) for position in positions]
        await self.request("/api/save", {"token": token, "answers": answers})


@asynccontextmanager
async def connect(port: int, trust: ssl.SSLContext | None = None) -> AsyncIterator[Client]:
    client = Client(
        *await asyncio.open_connection(
            "127.0.0.1", port, ssl=trust, server_hostname=trust and "localhost"
        )
    )
    try:
        yield client
    finally:
        client.writer.close()
