"""Senders who stall, hang up or send too much, at the real server."""

import socket
import sys
from contextlib import ExitStack
from urllib.parse import urlencode

import httpx
import pytest

from studydb.design.blocks import open_blocks
from studydb.operations import password
from studydb.participants.answers import MAX_BODY_BYTES
from tests.support.participant import Participant
from tests.support.server import serving
from tests.support.studies import new_study

# `thinkcost`, with little patience, on a Python that can't survive asking the system for proxies.
PROGRAM = f"""#!{sys.executable}
import os, urllib.request
from thinkcost.cli import main
from thinkcost.webexp import routine, server

for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[name]
routine.start = lambda _: urllib.request.getproxies_environment() or os.abort()
server.STALL_S = 1
main()
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    with new_study(tmp_path_factory.mktemp("served") / "study", blocks=1, block_size=2) as study:
        open_blocks(study, [1])
        yield study


@pytest.fixture(scope="module")
def server(study):
    program = study.folder.with_name("impatient")
    program.write_text(PROGRAM)
    program.chmod(0o700)
    with serving(study.folder, "--workers", "1", program=program) as server:
        yield server
        assert "Traceback" not in server.log.read_text()


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), 25)


def head(path, length, *headers):
    lines = f"POST {path} HTTP/1.1", "Host: x", f"Content-Length: {length}", *headers, "", ""
    return "\r\n".join(lines).encode()


def test_a_worker_never_has_to_ask_the_system_for_its_proxies(server):
    assert server.answers()


def test_senders_of_half_their_headers_or_body_are_dropped_and_hold_up_nobody(server):
    halves = b"GET / HTTP/1.1\r\nHost: x\r\nAcc", head("/api/save", 9) + b"{"
    with ExitStack() as stack:
        stalled = [stack.enter_context(connect(server)) for _ in range(200)]
        for number, raw in enumerate(stalled):
            raw.sendall(halves[number % 2])
        assert Participant(server.url).take_part()
        for raw in stalled:
            while reply := raw.recv(1000):  # until the server hangs up
                assert b" 200 " not in reply
        assert Participant(server.url).take_part()


@pytest.mark.parametrize("path", ["/api/save", "/api/join", "/admin/sign-in"])
def test_a_strangers_large_body_is_refused_unread(server, path):
    with connect(server) as raw:
        form = "Content-Type: application/x-www-form-urlencoded"
        raw.sendall(head(path, MAX_BODY_BYTES + 1, form))
        assert b" 413 " in raw.recv(100)


def test_a_form_that_is_cut_short_saves_nothing(study, server):
    def hidden(page, name):
        return page.text.split(f'name="{name}" value="')[1].split('"')[0]

    with httpx.Client(base_url=f"{server.url}/admin/", trust_env=False) as admin:
        token = hidden(admin.get("sign-in"), "csrf_token")
        admin.post("sign-in", data={"csrf_token": token, "password": password.renew(study)})
        page = admin.get("words")
        cookie = "Cookie: " + "; ".join(f"{name}={value}" for name, value in admin.cookies.items())
    form = {name: hidden(page, name) for name in ("csrf_token", "version")}
    body = urlencode(form | {"sure": "yes", "content": "You may stop at any time."}).encode()
    kind, before = "Content-Type: application/x-www-form-urlencoded", study.consent
    for sent, status, saved in (body[:-9], b" 400 ", before), (body, b" 303 ", "You may stop"):
        with connect(server) as raw:
            raw.sendall(head("/admin/words", len(body), kind, cookie) + sent)
            raw.shutdown(socket.SHUT_WR)
            assert status in raw.recv(100)
        assert (study.folder / "consent.md").read_text().startswith(saved)
