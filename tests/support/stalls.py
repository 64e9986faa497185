"""Connections that send half a request and then wait."""

import socket
import ssl
from contextlib import ExitStack, contextmanager

HEAD = "POST {} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
HALVES = ("Content-Length: 500\r\n\r\n{", "Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n")


@contextmanager
def stalled_uploads(
    port, count, certificate=None, paths=("/api/save", "/api/join", "/admin/sign-in")
):
    trust = certificate and ssl.create_default_context(cafile=certificate)
    with ExitStack() as stack:
        opened = []
        for number in range(count):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port), 60))
            if trust:
                connection = stack.enter_context(
                    trust.wrap_socket(connection, server_hostname="localhost")
                )
            half = HEAD.format(paths[number % len(paths)]) + HALVES[number % 2]
            connection.sendall(half.encode())
            opened.append(connection)
        yield opened
