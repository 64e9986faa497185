"""Has a WSGI app answer one of aiohttp's requests."""

import io
import sys
from urllib.parse import unquote
from wsgiref.types import WSGIApplication, WSGIEnvironment

import werkzeug
from aiohttp import web


def environ_of(request: web.BaseRequest, body: bytes | io.RawIOBase) -> WSGIEnvironment:
    """It leaves out the sender's address, for which the study has no use."""
    path, _, query = request.rel_url.raw_path_qs.partition("?")
    is_secure = request.headers.get("X-Forwarded-Proto") == "https"  # only the proxy can reach us
    environ: WSGIEnvironment = {
        "REQUEST_METHOD": request.method,
        "PATH_INFO": unquote(_latin(path), "latin-1"),
        "QUERY_STRING": _latin(query),
        "SERVER_NAME": "localhost",
        "SERVER_PORT": "80",
        "SERVER_PROTOCOL": "HTTP/{}.{}".format(*request.version),
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": "https" if is_secure else "http",
        "wsgi.input": body,
        "wsgi.errors": sys.stderr,
    }
    for name in request.headers:
        if "_" not in name:  # which could pass for the header that has a dash there
            key = name.upper().replace("-", "_")
            key = key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"
            between = "; " if key == "HTTP_COOKIE" else ", "
            environ[key] = _latin(between.join(request.headers.getall(name)))
    if isinstance(body, bytes):
        environ.pop("HTTP_TRANSFER_ENCODING", None)
        environ |= {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
    return environ


def respond(app: WSGIApplication, environ: WSGIEnvironment) -> web.Response:
    """The whole reply at once, so that a slow reader holds no thread either."""
    reply = werkzeug.Response.from_app(app, environ, buffered=True)
    return web.Response(body=reply.get_data(), status=reply.status_code, headers=[*reply.headers])


def _latin(text: str) -> str:
    """WSGI wants each byte as one character."""
    return text.encode(errors="surrogateescape").decode("latin-1")
