"""Meets every request. Saves and the task's files, which are nearly all, stop short of Flask."""

import asyncio
import logging
import mimetypes
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from aiohttp import web
from flask import Flask

from studydb.participants.answers import MAX_BODY_BYTES
from studydb.resources import resource
from thinkcost.webexp.app import HEADERS
from thinkcost.webexp.server import wsgi
from thinkcost.webexp.server.batches import Batcher
from thinkcost.webexp.server.bodies import LazyBody, whole_body
from thinkcost.webexp.task import saves

# Arrivals may wait for Prolific, and the dashboard for an upload. So each has threads of its own,
# and holds up no finisher. Together they are fewer than the connections to the database.
THREADS = {"arrivals": 12, "dashboard": 4, "others": 3}

log = logging.getLogger(__name__)


class Front:
    """A handler for aiohttp's low-level server."""

    def __init__(self, app: Flask) -> None:
        self._app = app
        self._threads = {name: ThreadPoolExecutor(most, name) for name, most in THREADS.items()}
        self._save = Batcher(partial(saves.store, app.extensions["study"]))
        self._files = {
            f"/static/task/{file.name}": (file.read_bytes(), mimetypes.guess_type(file)[0])
            for file in resource("static/task").iterdir()
        }

    async def __call__(self, request: web.BaseRequest) -> web.Response:
        try:
            response = await self._answer(request)
        except web.HTTPException as refusal:
            response = web.Response(status=refusal.status, text=refusal.text)
            response.force_close()
        except Exception:
            log.exception("A request failed.")
            response = web.Response(status=500, text="The server failed.")
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        if (request.content_length or 0) > MAX_BODY_BYTES:  # its route refuses it, or reads it
            return await self._from_flask(request, LazyBody(request))
        body = await whole_body(request, MAX_BODY_BYTES)
        if request.method == "POST" and request.path == "/api/save":
            reply, status = await self._save(body)
            return web.json_response(reply, status=status)
        if request.method == "GET" and request.path in self._files:
            content, kind = self._files[request.path]
            return web.Response(body=content, content_type=kind, charset="utf-8")
        return await self._from_flask(request, body)

    async def _from_flask(self, request: web.BaseRequest, body: bytes | LazyBody) -> web.Response:
        environ, loop = wsgi.environ_of(request, body), asyncio.get_running_loop()
        threads = self._threads[_kind_of(request.path)]
        return await loop.run_in_executor(threads, wsgi.respond, self._app, environ)


def _kind_of(path: str) -> str:
    if path in ("/", "/api/join"):
        return "arrivals"
    return "dashboard" if path.lstrip("/").startswith("admin") else "others"
