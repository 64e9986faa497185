"""What every request passes through, whichever route it takes."""

import io
import socket
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.exceptions import RequestEntityTooLarge, RequestTimeout

STALL_S = 30  # the longest silence within a request or its reply


def with_headers(app: WSGIApplication, defaults: Mapping[str, str]) -> WSGIApplication:
    def wrapped(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        def start(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
            present = {name for name, _ in headers}
            absent = [header for header in defaults.items() if header[0] not in present]
            return start_response(status, headers + absent, *error)

        return app(environ, start)

    return wrapped


def with_whole_body(app: WSGIApplication, limit: int) -> WSGIApplication:
    """The app starts once the body is here, so a stalled upload holds only its own idle thread.

    A body that declares more than `limit` is left unread, for its route to refuse or to read.
    """

    def wrapped(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        connection: socket.socket | None = environ.get("gunicorn.socket")
        if connection:
            connection.settimeout(STALL_S)
        declared = int(environ.get("CONTENT_LENGTH") or 0)
        if declared > limit:
            try:
                return app(environ, start_response)
            finally:
                _stop_reading(connection)
        if declared or "HTTP_TRANSFER_ENCODING" in environ:
            try:
                body = environ["wsgi.input"].read(declared or limit + 1)
            except OSError:
                body = None
            if body is None or len(body) > limit:
                _stop_reading(connection)
                refusal = RequestTimeout() if body is None else RequestEntityTooLarge()
                return refusal(environ, start_response)
            environ["wsgi.input"] = io.BytesIO(body)
        return app(environ, start_response)

    return wrapped


def in_turns(app: WSGIApplication, at_once: int) -> WSGIApplication:
    turns = threading.BoundedSemaphore(at_once)

    def wrapped(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        with turns:
            return app(environ, start_response)

    return wrapped


def _stop_reading(connection: socket.socket | None) -> None:
    """Else gunicorn would wait for the rest as it closes, and it closes on its one main thread."""
    if connection:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RD)
