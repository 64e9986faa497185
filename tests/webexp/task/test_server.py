"""The real `thinkcost serve`: several processes, under load, and killed."""

import os
import random
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from sqlalchemy import event, update
from sqlalchemy.exc import OperationalError

from studydb import frames
from studydb.db import tables as t
from studydb.design.blocks import add_blocks, close_blocks, open_blocks
from studydb.models import samples, saving
from tests.support.participant import Participant, answer
from tests.support.server import free_port, serving, wait_until
from tests.support.studies import configure


def client_for(url):
    limits = httpx.Limits(max_connections=None)
    return httpx.Client(base_url=url, trust_env=False, timeout=120, limits=limits)


def test_120_at_once_get_30_a_block_and_lose_nothing_to_other_work(make_lab, cli, tmp_path):
    lab = make_lab(
        blocks=4,
        block_size=4,
        practice=0,
        models={"m": {"backend": "transformers", "model": "m", "trace": "none"}},
    )
    work = samples.missing(lab.study, "m")
    reading = samples.Reading(reader="test", status="answered", choice="A", thinking_tokens=9)

    def run_a_model():
        for request in work.requests:
            key = {name: getattr(request, name) for name in samples.Key.model_fields}
            sample = samples.Sample(**key, reply={}, reading=reading)
            saving.save(lab.study, work.versions, [sample])

    def work_through(person):
        while person.due:
            person.answer(1)
        return person.finish()

    with (
        serving(lab.study.folder, "--workers", "4") as server,
        client_for(server.url) as client,
        ThreadPoolExecutor(121) as pool,
    ):
        people = list(pool.map(lambda _: Participant(client).arrive(), range(120)))
        assert lab.taken() == [30] * 4
        model, codes = pool.submit(run_a_model), pool.map(work_through, people)
        cli("-C", lab.study.folder, "export", tmp_path / "out")
        cli("-C", lab.study.folder, "backup")
        model.result()
        assert all(codes)
        assert "Traceback" not in server.log.read_text()

    assert (len(lab.people()), len(lab.trials()), len(lab.rows(t.samples))) == (120, 720, 16)
    assert set(frames.load(lab.study).trials.groupby(["item_id", "swapped"]).size()) == {15}
    assert lab.taken() == [30] * 4


def test_every_acknowledged_trial_survives_kill_9_exactly_once(make_lab):
    """Workers die at random, then the master, then all as a save is acknowledged."""
    lab, port = make_lab(block_size=40, design={"people_per_block": 1000}), free_port()
    acknowledged, stop = {}, threading.Event()

    def keep_answering(client):
        """As the page does: whatever wasn't acknowledged is sent again."""
        while not stop.is_set():
            person = lab.newcomer().arrive()
            person.client = client
            for position in range(44):
                rt_ms = random.uniform(2000, 9000)
                while not stop.is_set():
                    with suppress(httpx.TransportError):
                        person.post("save", answers=[answer(position, rt_ms=rt_ms)])
                        acknowledged[person.label, position] = rt_ms
                        break
                    stop.wait(0.05)

    def after_more_saves():
        wanted = len(acknowledged) + random.randint(10, 40)
        wait_until(lambda: len(acknowledged) >= wanted)

    def workers_of(server):
        found = subprocess.run(["pgrep", "-P", str(server.process.pid)], capture_output=True)
        return [int(pid) for pid in found.stdout.split()]

    def assert_all_there():
        expected = dict(acknowledged)
        labels = {person.id: person.label for person in lab.people()}
        stored = [((labels.get(row.participant), row.position), row.rt_ms) for row in lab.trials()]
        assert expected.items() <= set(stored)
        assert len(stored) == len(dict(stored))

    with client_for(f"http://127.0.0.1:{port}") as client, ThreadPoolExecutor(8) as pool:
        crowd = [pool.submit(keep_answering, client) for _ in range(8)]
        try:
            with serving(lab.study.folder, port=port) as server:
                for _ in range(4):
                    after_more_saves()
                    with suppress(ProcessLookupError):
                        os.kill(
                            random.choice(wait_until(lambda: workers_of(server))), signal.SIGKILL
                        )
                after_more_saves()
                os.kill(server.process.pid, signal.SIGKILL)
            assert_all_there()
            wait_until(lambda: is_free(port))

            with serving(lab.study.folder, port=port) as server:
                after_more_saves()
                last = lab.newcomer().arrive()
                last.client = client
                last.post("save", answers=[answer(0, rt_ms=4321.0)])
                server.kill()
                acknowledged[last.label, 0] = 4321.0
        finally:
            stop.set()
    for person in crowd:
        person.result()
    assert_all_there()


def is_free(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_serve_follows_the_folder_and_logs_nobody(study, cli):
    (study.folder / "analysis.py").write_text("raise SystemExit('shadowed')")
    (study.folder / "gunicorn.conf.py").write_text("raise SystemExit('configured')")
    with serving(study.folder) as server, client_for(server.url) as client:
        assert "no place free" in Participant(client).open().text
        assert "unpaid preview" in client.get(server.log.read_text().split()[4]).text
        assert (
            "is in use"
            in cli("-C", study.folder, "serve", "--port", server.port, fails=True).output
        )

        add_blocks(study)
        open_blocks(study, [5])
        configure(study, task={"question": "Which is odder?"})
        person = Participant(client).arrive()
        assert person.session["trials"][0]["question"] == "Which is odder?"
        close_blocks(study, [5])
        (study.folder / "study.toml").write_text("nmae = ")
        assert person.answer().finish()

        with socket.create_connection(("127.0.0.1", server.port)) as raw:
            raw.sendall(f"GET /?resume={person.session['token']} NONSENSE\r\n\r\n".encode())
            assert b" 400 " in raw.recv(100)
        with study.write() as db:
            db.execute(update(t.participants).values(plan=["broken"], status="started"))
        assert person.send("join", link=person.link, agreed_to=None, device=person.device).is_error
        server.process.terminate()
        assert server.process.wait() == 0
        log = server.log.read_text().split("/admin", 1)[1]

    assert all(line in log for line in ("last good settings", "Invalid request", "Traceback"))
    assert not any(
        text in log for text in ("127.0.0.1", person.session["token"], *person.link.values())
    )


@pytest.mark.parametrize("database_url", [None])
def test_a_database_that_is_away_gives_503_and_acknowledges_nothing(lab, monkeypatch):
    person = lab.newcomer().arrive()

    def away():
        raise OperationalError("", None, OSError("disk is full"))

    monkeypatch.setattr(lab.study.engine, "connect", away)
    assert person.send("save", answers=[answer(0)]).status_code == 503
    assert lab.client.get("/healthz").status_code == 503
    monkeypatch.undo()
    assert len(person.answer(1).saved) == len(lab.trials()) == 1


@pytest.mark.parametrize("database_url", [None])
def test_every_page_is_isolated_and_allows_nothing_from_elsewhere(lab):
    for path in ("/", "/?preview=any", "/healthz", "/admin/", "/nowhere"):
        with lab.client.get(path) as reply:
            policy = reply.headers["Content-Security-Policy"]
            assert "default-src 'none'; script-src 'self';" in policy
            assert "unsafe" not in policy
            assert reply.headers["Cross-Origin-Embedder-Policy"] == "require-corp"


@pytest.mark.parametrize("database_url", [None])
def test_no_request_of_a_participant_needs_two_connections_at_once(lab):
    """Or a rush could take every connection in the pool, and then wait for more."""
    pool, in_use = lab.study.engine.pool, []
    event.listen(pool, "checkout", lambda *_: in_use.append(pool.checkedout()))
    assert lab.newcomer().take_part()
    assert max(in_use) == 1
