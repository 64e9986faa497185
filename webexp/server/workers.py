"""gunicorn, embedded: its own command would put the study folder on `sys.path`."""

import asyncio
import gc
import logging
import os
import resource
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from aiohttp import web
from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.workers.base import Worker

from studydb.errors import StudyError
from thinkcost.webexp.server.front import Front

BACKLOG = 2048
KEEP_ALIVE_S = 150  # outlasts a proxy's idle connections, which saves it a failed try
STOP_S = 10  # for the requests under way


def listen(port: int) -> socket.socket:
    """On loopback only: HTTPS is the proxy's job."""
    try:
        return socket.create_server(("127.0.0.1", port), backlog=BACKLOG)
    except OSError as error:
        raise StudyError(
            f"Port {port} is in use or not allowed. Name another with --port."
        ) from error


@asynccontextmanager
async def answering(app: Flask, listener: socket.socket) -> AsyncIterator[None]:
    logging.getLogger("aiohttp.server").addFilter(_without_identity)
    server = web.Server(
        Front(app), access_log=None, keepalive_timeout=KEEP_ALIVE_S, auto_decompress=False
    )
    runner = web.ServerRunner(server, shutdown_timeout=STOP_S / 3)  # which it may wait twice
    await runner.setup()
    # asyncio accepts a whole backlog at once, which would leave one worker with all of a rush.
    await web.SockSite(runner, listener, backlog=1).start()
    listener.listen(BACKLOG)
    try:
        yield
    finally:
        await runner.cleanup()


class EventLoopWorker(Worker):  # type: ignore[misc]
    def run(self) -> None:
        asyncio.run(self._serve())

    async def _serve(self) -> None:
        async with answering(self.wsgi, self.sockets[0].sock):
            while self.alive and self.ppid == os.getppid():
                self.notify()
                await asyncio.sleep(0.2)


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
        self.options = {
            "bind": f"fd://{listener.detach()}",
            "workers": workers,
            "worker_class": EventLoopWorker,
            "graceful_timeout": STOP_S,
            "control_socket_disable": True,
            "post_worker_init": lambda _worker: after_fork(),
            "loglevel": "warning",
        }
        files, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):  # macOS allows fewer than it says
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(files, min(2**14, most)), most))
        # A full collection stops every thread. This keeps them rare, and spares them the libraries.
        gc.freeze()
        gc.set_threshold(20_000)
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return self._app


def _without_identity(record: logging.LogRecord) -> bool:
    """aiohttp gives the sender's address, and quotes the request, whose URL has ids in it."""
    if str(record.msg).startswith("Error handling request"):
        record.msg, record.args, record.exc_info = "Invalid request", (), None
    return True
