"""Where a server is, and asking it about itself."""

import ssl
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx

from studydb.errors import StudyError
from studydb.settings.models import OPENROUTER, ServerModel
from thinkcost.harness.parsing.replies import one_line

Env = Callable[[str], str | None]  # gives a secret or an address, by its name in .env
CONNECT_S = 30


class Unreachable(StudyError):
    """Nothing answers at the address, which may be mistyped."""


class Unavailable(Unreachable):
    """A server is there, but it is busy or down for now."""


@dataclass(frozen=True)
class Address:
    url: str
    key: str | None = field(default=None, repr=False)

    @classmethod
    def of(cls, model: ServerModel, env: Env) -> Self:
        key = env(model.key_name) if model.key_name else None
        url = model.base_url or env("OPENROUTER_API_URL") or OPENROUTER
        return cls(url.rstrip("/"), key if key and key.isascii() and key.isprintable() else None)

    @property
    def root(self) -> str:
        """Where a server's own routes are, beside OpenAI's."""
        return self.url.removesuffix("/v1")

    def open_session(self) -> aiohttp.ClientSession:
        """For replies, as it reads hundreds of streams with less CPU than httpx."""
        where = urlsplit(self.url)
        proxies = {} if proxy_bypass(where.netloc) else getproxies()
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4, ssl=self._tls),
            headers=self._headers,
            proxy=proxies.get(where.scheme),
            timeout=aiohttp.ClientTimeout(connect=CONNECT_S),
        )

    def ask(self, url: str, body: object = None) -> httpx.Response:
        """A question that costs nothing. With a body, it is posted."""
        try:
            response = httpx.request(
                "POST" if body else "GET",
                url,
                json=body,
                headers=self._headers,
                timeout=CONNECT_S,
                verify=self._tls,
                follow_redirects=True,
            )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            kind = Unavailable if isinstance(error, httpx.ReadTimeout) else Unreachable
            raise kind(f"{self.url} can't be reached: {self.explain(error)}") from error
        if response.status_code in (429, 502, 503, 504, 529):
            raise Unavailable(f"{self.url} is not available (HTTP {response.status_code}).")
        return response

    def explain(self, error: Exception) -> str:
        return one_line(self.without_key(str(error))) or type(error).__name__

    def without_key(self, text: str) -> str:
        return text.replace(self.key, "[key]") if self.key else text

    @property
    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {(self.key or 'none').strip()}"}

    @property
    def _tls(self) -> ssl.SSLContext:
        return _tls(self.url.lower().startswith("https:"))


def json_object(response: httpx.Response) -> dict[str, Any]:
    """Empty unless the server knew the route."""
    try:
        found = response.json() if response.is_success else None
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}


@cache
def _tls(is_used: bool) -> ssl.SSLContext:
    """Loading the certificates is slow, so it is done once. Without them, none is trusted."""
    return httpx.create_ssl_context() if is_used else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
