"""gunicorn, embedded: its own command would put the study folder on `sys.path`."""

import gc
import logging
import resource
import socket
from collections.abc import Callable
from contextlib import suppress

from flask import Flask
from gunicorn.app.base import BaseApplication

from studydb.errors import StudyError

# For each worker. A thread starts only when all others are busy, as with stalled uploads.
THREADS, CONNECTIONS = 2000, 10_000


def listen(port: int) -> socket.socket:
    """On loopback only: HTTPS is the proxy's job."""
    try:
        return socket.create_server(("127.0.0.1", port), backlog=2048)
    except OSError as error:
        raise StudyError(
            f"Port {port} is in use or not allowed. Name another with --port."
        ) from error


class WebServer(BaseApplication):  # type: ignore[misc]
    """`run` forks the workers, so close any database connections first."""

    def __init__(
        self,
        app: Flask,
        listener: socket.socket,
        workers: int,
        after_fork: Callable[[], None] = lambda: None,
    ) -> None:
        self._app = app
        self._options = {
            "bind": f"fd://{listener.detach()}",
            "workers": workers,
            "worker_class": "gthread",
            "threads": THREADS,
            "worker_connections": CONNECTIONS,
            "keepalive": 150,  # outlasts a proxy's idle connections, which saves it a failed try
            "graceful_timeout": 10,
            "control_socket_disable": True,
            "post_worker_init": lambda _worker: after_fork(),
            "loglevel": "warning",
        }
        files, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):  # macOS allows fewer than it says
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(files, min(2**14, most)), most))
        logging.getLogger("gunicorn.error").addFilter(_without_identity)
        # A full collection stops every thread. This keeps them rare, and spares them the libraries.
        gc.freeze()
        gc.set_threshold(20_000)
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return self._app


def _without_identity(record: logging.LogRecord) -> bool:
    """These two messages go on to give the caller's address, or a URL with ids in it."""
    for opening in ("Invalid request", "Error handling request"):
        if str(record.msg).startswith(opening):
            record.msg, record.args = opening, ()
    return True
