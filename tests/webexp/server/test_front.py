"""The event loop in front of Flask, over real sockets."""

import asyncio
import hashlib
import json
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx
import pytest
from flask import request
from sqlalchemy.exc import OperationalError

from studydb.participants import recording
from studydb.participants.answers import MAX_BODY_BYTES
from studydb.resources import resource
from tests.support.participant import Participant, answer
from tests.support.server import wait_until
from tests.support.worker import serving_here
from tests.webexp.task.lab import Lab
from thinkcost.webexp.app import HEADERS
from thinkcost.webexp.server import bodies, workers
from thinkcost.webexp.server.batches import Batcher
from thinkcost.webexp.server.front import THREADS
from thinkcost.webexp.task import saves


@pytest.fixture
def lab(make_study):
    lab = Lab(make_study(blocks=1, block_size=2))

    lab.reading, lab.left = [], []
    lab.app.teardown_request(lambda _: request.endpoint == "echo" and lab.left.append(request.path))

    @lab.app.route("/echo/<path:rest>", methods=["GET", "POST"])
    @lab.app.post("/admin/echo/<path:rest>")
    def echo(rest):
        lab.reading.append(rest)
        request.max_content_length = 3 * MAX_BODY_BYTES
        body = hashlib.sha256(request.get_data()).hexdigest()
        seen = {"rest": rest, "args": request.args, "cookies": request.cookies, "body": body}
        return seen | {"root": request.url_root, "sender": request.remote_addr}

    return lab


@pytest.fixture
def client(lab):
    with (
        serving_here(lab.app) as url,
        httpx.Client(base_url=url, trust_env=False, timeout=60) as client,
    ):
        yield client


def connect(client):
    return socket.create_connection(("127.0.0.1", urlsplit(str(client.base_url)).port), 20)


def half_a_post(path, length, header="Accept: */*", half="{"):
    lines = f"POST {path} HTTP/1.1", "Host: x", f"Content-Length: {length}", header, "", half
    return "\r\n".join(lines).encode()


def test_flask_sees_the_request_as_it_was_sent_but_for_its_sender(client):
    headers = [("Host", "lab.test"), ("X-Forwarded-Proto", "https")]
    headers += [("Cookie", "a=1"), ("Cookie", "b=2")]
    seen = client.get("/echo/é%20%2541?q=ü%26+x&e=", headers=headers).json()
    assert seen == {
        "rest": "é %41",
        "args": {"q": "ü& x", "e": ""},
        "cookies": {"a": "1", "b": "2"},
        "body": hashlib.sha256().hexdigest(),
        "root": "https://lab.test/",
        "sender": None,
    }


@pytest.mark.parametrize(
    "size", [1, 70_000, MAX_BODY_BYTES, MAX_BODY_BYTES + 1, 3 * MAX_BODY_BYTES]
)
def test_a_body_reaches_its_route_whole(client, size):
    body = random.Random(size).randbytes(size)
    assert client.post("/echo/a", content=body).json()["body"] == hashlib.sha256(body).hexdigest()


def test_a_chunked_body_is_read_up_to_the_limit(client):
    seen = client.post("/echo/a", content=iter([b"a", b"b"])).json()
    assert seen["body"] == hashlib.sha256(b"ab").hexdigest()
    assert client.post("/echo/a", content=iter([b" " * MAX_BODY_BYTES, b" "])).status_code == 413


@pytest.mark.parametrize("path", ["/api/save", "/api/join", "/admin/sign-in"])
def test_a_strangers_large_body_is_refused_unread(client, path):
    with connect(client) as raw:
        raw.sendall(half_a_post(path, MAX_BODY_BYTES + 1, "Content_Length: 5"))
        assert b" 413 " in raw.recv(100)


@pytest.mark.parametrize(("length", "status"), [(9, b" 408 "), (2 * MAX_BODY_BYTES, b" 400 ")])
def test_a_body_that_never_comes_is_given_up(client, monkeypatch, length, status):
    monkeypatch.setattr(bodies, "STALL_S", 0.01)
    with connect(client) as raw:
        raw.sendall(half_a_post("/echo/a", length))
        assert status in raw.recv(100)


def test_senders_who_hang_up_leave_no_thread_taken_and_no_error(client, caplog):
    for length in (9, 2 * MAX_BODY_BYTES) * (THREADS["others"] + 1):
        with connect(client) as raw:
            raw.sendall(half_a_post("/echo/a", length))
    assert client.get("/healthz").status_code == 200
    assert [record.message for record in caplog.records] == []


def test_arrivals_who_wait_for_prolific_hold_up_no_finisher(lab, client, monkeypatch):
    finisher, asked, answering = Participant(client).arrive(), [], threading.Event()

    def confirm(_study, ids):
        asked.append(ids)
        answering.wait()
        return ids

    monkeypatch.setattr("thinkcost.webexp.task.links.confirm", confirm)
    crowd = [Participant(client) for _ in range(sum(THREADS.values()))]
    with ThreadPoolExecutor(len(crowd)) as pool:
        try:
            pages = pool.map(Participant.open, crowd)
            wait_until(lambda: len(asked) >= THREADS["arrivals"])
            assert finisher.answer().finish()
        finally:
            answering.set()
    assert {page.status_code for page in pages} == {200}


def test_the_dashboards_stalled_uploads_hold_up_no_participant_nor_the_stop(
    lab, caplog, monkeypatch
):
    monkeypatch.setattr(workers, "STOP_S", 0.03)
    with ExitStack() as uploads:
        with serving_here(lab.app) as url, httpx.Client(base_url=url, trust_env=False) as client:
            client.timeout = bodies.STALL_S / 2
            for _ in range(THREADS["dashboard"]):
                raw = uploads.enter_context(connect(client))
                raw.sendall(half_a_post("/admin/echo/a", 2 * MAX_BODY_BYTES))
            wait_until(lambda: len(lab.reading) == THREADS["dashboard"])
            assert Participant(client).take_part()
        wait_until(lambda: len(lab.left) == THREADS["dashboard"])
    assert [record.message for record in caplog.records] == []


@pytest.mark.parametrize("length", [2, 2 * MAX_BODY_BYTES])
def test_a_sender_who_asks_first_is_told_to_go_on(client, length):
    with connect(client) as raw:
        raw.sendall(half_a_post("/echo/a", length, "Expect: 100-continue", half=""))
        assert raw.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        raw.sendall(b" " * length)
        assert raw.recv(100).startswith(b"HTTP/1.1 200 ")


def test_the_tasks_files_are_those_that_flask_would_serve(lab, client):
    for file in resource("static/task").iterdir():
        path = f"/static/task/{file.name}"
        with lab.client.get(path) as theirs:
            ours = client.get(path)
            assert (ours.content, ours.headers["Content-Type"]) == (
                theirs.data,
                theirs.content_type,
            )
            assert client.head(path).headers["Content-Length"] == str(len(theirs.data))
    assert client.get("/static/task/%2e%2e/%2e%2e/pyproject.toml").status_code == 404


@pytest.mark.parametrize(
    ("fault", "status"), [(OperationalError("", None, OSError("full")), 503), (KeyError(), 500)]
)
def test_a_save_that_fails_is_not_acknowledged(lab, client, monkeypatch, fault, status):
    person = lab.newcomer().arrive()
    person.client = client

    def fail(*_):
        raise fault

    with monkeypatch.context() as patch:
        patch.setattr(recording, "save_all", fail)
        reply = person.send("save", answers=[answer(0)])
    assert (reply.status_code, lab.trials()) == (status, [])
    assert {name.lower() for name in HEADERS} <= set(reply.headers)
    assert len(person.answer(1).saved) == len(lab.trials()) == 1


def test_each_save_of_a_batch_gets_its_own_reply(lab):
    first, second = (lab.newcomer().arrive().session["token"] for _ in range(2))
    batch = [(first, 0), ("p0.forged", 0), (second, 99), (second, "one"), (second, 1)]
    sent = [json.dumps({"token": token, "answers": [answer(at)]}).encode() for token, at in batch]
    replies = saves.store(lab.study, [b"{", *sent])
    assert [(reply.get("error"), status) for reply, status in replies] == [
        ("malformed", 400),
        (None, 200),
        ("unknown", 403),
        ("not_planned", 400),
        ("malformed", 400),
        (None, 200),
    ]
    assert sorted((row.participant, row.position) for row in lab.trials()) == [(1, 0), (2, 1)]


def test_jobs_that_come_during_a_batch_share_the_next_though_one_is_cancelled():
    batches, started, go_on = [], threading.Event(), threading.Event()

    def double(jobs):
        batches.append(jobs)
        started.set()
        go_on.wait()
        return [2 * job for job in jobs]

    async def play():
        run = Batcher(double)
        first = asyncio.create_task(run(1))
        await asyncio.to_thread(started.wait)
        leaver, *stayers = (asyncio.create_task(run(job)) for job in (2, 3, 4))
        await asyncio.sleep(0)
        leaver.cancel()
        go_on.set()
        return await asyncio.gather(first, *stayers)

    assert asyncio.run(play()) == [2, 6, 8]
    assert batches == [(1,), (2, 3, 4)]
