"""A stand-in for an OpenAI-style server, on loopback."""

import json
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DONE = b"data: [DONE]\n\n"


def completion(content="Answer: B", finish="stop", *, usage=None, choice=(), top=(), **message):
    """`message` takes `reasoning` and `reasoning_content`."""
    first = {"finish_reason": finish, "message": {"content": content, **message}, **dict(choice)}
    usage = {"prompt_tokens": 100, "completion_tokens": 50} | (usage or {})
    return {"choices": [first], "usage": usage, **dict(top)}


def by_seed(body):
    """A trace that depends on the seed alone."""
    return completion(reasoning=f"{body['seed']}" + " word" * (20 + body["seed"] % 20))


def event(data):
    return f"data: {json.dumps(data)}\n\n".encode()


def chunks(whole, pieces=3):
    """A completion as a stream's chunks: each text in pieces, then the ending, then the usage."""
    top = {key: value for key, value in whole.items() if key not in ("choices", "usage")}
    [choice] = whole["choices"]

    def chunk(delta, finish=None):
        return top | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk({"role": "assistant", "content": ""})
    for field in ("reasoning", "reasoning_content", "content"):
        text = choice["message"].get(field) or ""
        size = -(-len(text) // pieces) or 1
        for start in range(0, len(text), size):
            yield chunk({field: text[start : start + size]})
    if details := choice["message"].get("reasoning_details"):
        yield chunk({"reasoning_details": [{**d, "text": ""} for d in details]})
    yield chunk({}, choice["finish_reason"])
    yield top | {"choices": [], "usage": whole["usage"]}


def streamed(whole):
    yield from map(event, chunks(whole))
    yield DONE


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._send(self.server.other(self.path, None))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.path.endswith("/chat/completions"):
            self._send(self.server.other(self.path, body))
            return
        self.server.requests.append(body)
        self.server.keys.add(key := self.headers["Authorization"])
        is_let_in = self.server.key is None or key == f"Bearer {self.server.key}"
        refusal = 401, {"error": {"code": 401, "message": "No such key"}}, {}
        self._send(self.server.answer(body) if is_let_in else refusal)

    def _send(self, answer):
        status, reply, headers = answer if isinstance(answer, tuple) else (200, answer, {})
        is_stream = isinstance(reply, Iterator)
        if is_stream:
            usual = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
        else:
            reply = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
            usual = {"Content-Type": "application/json", "Content-Length": str(len(reply))}
        self.close_connection = True
        with suppress(ConnectionError):  # the runner has gone, or the answer cuts the connection
            self.send_response(status)
            for name, value in (usual | headers).items():
                self.send_header(name, value)
            self.end_headers()
            for piece in reply if is_stream else ():
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            self.wfile.write(b"0\r\n\r\n" if is_stream else reply)
            self.close_connection = False

    def log_message(self, *_args):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def other(self, path, body):
        found = self.routes.get(path, (404, {"error": {"code": 404, "message": "Not found"}}, {}))
        return found(body) if callable(found) else found

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, address)


@contextmanager
def stand_in(answer=by_seed, port=0):
    """`server.answer` maps a request to a body, or to (status, body, headers).

    A body that is an iterator of bytes is streamed, and cut where it raises `ConnectionError`.
    `server.routes` has the answers at other paths.
    """
    with _Server(("127.0.0.1", port), _Handler) as server:
        server.answer, server.requests, server.keys, server.routes = answer, [], set(), {}
        server.url, server.key = f"http://127.0.0.1:{server.server_port}/v1", None
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
