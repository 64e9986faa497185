"""Runs the Flask app under gunicorn's threaded workers.

gunicorn is embedded, because its own command would put the study folder on `sys.path`.
"""

import errno
import logging
import os
import resource
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.request import getproxies_environment

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.workers.base import Worker

from studydb.errors import StudyError

# For each worker. A thread starts only when all the others are busy, as with stalled uploads.
THREADS, CONNECTIONS = 2000, 10_000
KEEP_ALIVE_S = 150  # outlasts a proxy's idle connections, which saves it a failed try
STALL_S = 30  # the longest silence within a request
STOP_S = 10  # for the requests that are under way when the server is told to stop


def listen(port: int) -> socket.socket:
    """Take a port, on loopback only: HTTPS is the proxy's job."""
    try:
        return socket.create_server(("127.0.0.1", port), backlog=2048)
    except OSError as error:
        raise StudyError(
            f"Port {port} is in use or not allowed. Name another with --port."
        ) from error


class WebServer(BaseApplication):  # type: ignore[misc]
    """gunicorn. `run` forks the workers, so close any database connections first."""

    def __init__(
        self, app: Flask, listener: socket.socket, workers: int, after_fork: Callable[[], None]
    ) -> None:
        self._app, self._after_fork = app, after_fork
        self._options = {
            "bind": f"fd://{listener.detach()}",
            "workers": workers,
            "worker_class": "gthread",
            "threads": THREADS,
            "worker_connections": CONNECTIONS,
            "keepalive": KEEP_ALIVE_S,
            "graceful_timeout": STOP_S,
            "control_socket_disable": True,
            "post_worker_init": self._prepare,
            "loglevel": "warning",
        }
        files, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):  # macOS allows fewer than it says
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(files, min(2**14, most)), most))
        # If no variable mentions a proxy, Python asks macOS, which crashes a forked process.
        if not getproxies_environment():
            os.environ["no_proxy"] = "*"
        logging.getLogger("gunicorn.error").addFilter(_without_identity)
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return self._app

    def _prepare(self, worker: Worker) -> None:
        worker.sockets = [_Listener(fileno=one.detach()) for one in worker.sockets]
        self._after_fork()


class _Listener(socket.socket):
    """Accepts connections that give up on a silent sender. gunicorn's threads never do."""

    def accept(self) -> tuple[socket.socket, Any]:
        accepted, address = super().accept()
        accepted.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", STALL_S, 0))
        return _Connection(fileno=accepted.detach()), address


class _Connection(socket.socket):
    def recv(self, size: int, flags: int = 0) -> bytes:
        try:
            return super().recv(size, flags)
        except BlockingIOError as error:
            raise OSError(errno.ECONNRESET, "The sender fell silent.") from error

    def shutdown(self, _how: int) -> None:
        """Shut both ways. Else gunicorn's main thread waits 2 s for a silent sender to close."""
        with suppress(OSError):  # so that gunicorn goes on to close it
            super().shutdown(socket.SHUT_RDWR)


def _without_identity(record: logging.LogRecord) -> bool:
    """Cut short the two messages that give the sender's address, or a URL with ids in it."""
    for opening in ("Invalid request", "Error handling request"):
        if str(record.msg).startswith(opening):
            record.msg, record.args = opening, ()
    return True
