"""Where a server is, and asking it about itself."""

import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

import httpx

from studydb.errors import StudyError
from studydb.models.replies import one_line
from studydb.settings.models import OPENROUTER, ServerModel
from thinkcost.harness.backends import Env

CONNECT_S = 30
OPEN_FILES = 10_240  # enough for a panel's connections, and the most that older Macs allow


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

    def open_client(self) -> httpx.Client:
        return httpx.Client(
            headers={"Authorization": f"Bearer {(self.key or 'none').strip()}"},
            verify=_tls(self.url.lower().startswith("https:")),
            limits=httpx.Limits(keepalive_expiry=4),  # many servers hang up after 5 s
            timeout=CONNECT_S,
            follow_redirects=True,
        )

    def ask(self, url: str, body: object = None) -> httpx.Response:
        """Ask a question that costs nothing. With a body, it is posted."""
        try:
            with self.open_client() as client:
                response = client.request("POST" if body else "GET", url, json=body)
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


def allow_connections() -> None:
    """Raise the limit on open files, which a Mac sets at 256 unless a process asks for more."""
    with suppress(ImportError, ValueError, OSError):
        import resource  # which Windows lacks

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = OPEN_FILES if hard < 0 else min(OPEN_FILES, hard)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def json_object(response: httpx.Response) -> dict[str, Any]:
    """Read a response's JSON object. It is empty unless the server knew the route."""
    try:
        found = response.json() if response.is_success else None
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}


@cache
def _tls(is_used: bool) -> ssl.SSLContext:
    """Load the certificates once, as that is slow. For plain HTTP none is loaded or trusted."""
    return httpx.create_ssl_context() if is_used else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
