"""Nothing is bought in vain: limits, the question before a paid run, and the record of dollars."""

import signal
import sys
import threading
import zipfile

import pytest
from click.testing import CliRunner

from studydb.db import log
from studydb.models import panel, samples, spool
from tests.harness.backends.test_dialects import listing
from tests.harness.backends.test_troubles import cut, in_turn
from tests.harness.conftest import wait_until
from tests.harness.server import by_seed, completion
from tests.harness.test_closed import logged_dollars
from tests.harness.test_run import WARM, start
from thinkcost.harness.backends.server import backend
from thinkcost.harness.backends.server.dialect import Dialect
from thinkcost.harness.run import run_models


def costing(dollars, tokens=50):
    return completion(reasoning="hmm", usage={"cost": dollars, "completion_tokens": tokens})


@pytest.mark.parametrize("tokens", [(20, 1000), (1200, 1200), (None, None)])
def test_a_cheap_first_reply_does_not_open_the_gates(lab, server, tokens):
    lab.set(conditions=WARM)
    server.answer = in_turn(costing(0.001, tokens[0]), then=costing(0.05, tokens[1]))
    summary = run_models(lab.study, max_cost=0.2)
    assert summary.dollars == pytest.approx(0.001 + 0.05 * (len(server.requests) - 1))
    assert 0.15 < summary.dollars <= 0.25


def test_replies_that_are_all_cut_stop_a_run_that_has_no_prices(lab, server):
    lab.set(retries=8)
    server.answer = lambda _: cut(costing(0.05))
    assert "1 attempt may have been billed" in lab("run", "--max-cost", "0.1", fails=True)
    assert len(server.requests) == 1


def test_a_limit_is_refused_at_once_where_no_reply_will_state_its_price(lab, server, monkeypatch):
    monkeypatch.setattr(backend, "probe", lambda *_: Dialect("OpenAI", may_state_cost=False))
    assert "Set `input_price`" in lab("run", "--max-cost", "5", fails=True)
    assert not server.requests


def test_ones_own_server_is_free_under_a_limit(lab, server):
    server.routes["/v1/models"] = listing("llamacpp")
    assert "6 answered" in lab("run", "--max-cost", "0")


@pytest.fixture
def terminal(monkeypatch):
    with CliRunner().isolation():
        monkeypatch.setattr(type(sys.stdin), "isatty", lambda _: True)


def test_a_paid_job_asks_and_keeps_to_a_limit_as_a_run_does(lab, server, terminal, tmp_path):
    lab.set(input_price=0, output_price=100, max_tokens=2000)
    server.answer = lambda _: costing(0.1, 1000)
    lab("jobs", "write", "m", job := tmp_path / "m.jsonl")
    said = lab("jobs", "run", job, input="n\n", fails=True)
    assert "6 requests, about $0.60 and at most $1.20" in said
    assert not server.requests
    assert "Go on?" not in lab("jobs", "run", job, "--max-cost", "0.25")
    assert len(server.requests) == 2
    assert "4 requests, about $0.40" in lab("jobs", "run", job, "--yes")
    assert len(server.requests) == 6


def test_in_a_terminal_a_paid_run_with_no_limit_gives_its_price_and_asks(lab, server, terminal):
    lab.set(input_price=0, output_price=100, max_tokens=2000)
    said = lab("run", input="n\n", fails=True)
    assert "6 requests, about $0.60 and at most $1.20" in said
    assert not server.requests
    assert "Go on?" not in lab("run", "--max-cost", "0.012")
    assert "Go on?" in lab("run", input="y\n")
    assert "Go on?" not in lab("run")  # nothing is pending
    lab.set(input_price=None, output_price=None, conditions=WARM)
    assert "Go on?" not in lab("run")


def test_openrouters_cap_on_spending_in_flight_is_only_a_busy_server(lab, server):
    lab.set(retries=1)
    error = {"code": 402, "message": "Wait", "metadata": {"reason": "in_flight_budget_exhausted"}}
    server.answer = in_turn(*[(402, {"error": error}, {"Retry-After": "0"})] * 8, {"error": error})
    assert "6 answered" in lab("run")


@pytest.mark.parametrize(
    ("status", "error"),
    [(403, {"metadata": {"limit_source": "key"}}), (429, {"code": "insufficient_quota"})],
)
def test_a_spent_key_stops_the_run_at_once(lab, server, status, error):
    lab.set(conditions=WARM, concurrency=1, retries=8)
    server.answer = in_turn(by_seed, then=(status, {"error": error}, {}))
    assert "the key is spent" in lab("run", fails=True)
    assert (len(server.requests), [row.status for row in lab.rows()]) == (2, ["answered"])


def test_the_dollars_of_a_killed_run_are_in_the_log(lab, server):
    released, answered = threading.Event(), threading.Semaphore(4)
    server.answer = lambda _: (answered.acquire(False) or released.wait()) and costing(0.25)
    with start(lab) as runner:
        try:
            wait_until(lambda: len(lab.rows()) == 4)
            runner.send_signal(signal.SIGKILL)
        finally:
            runner.kill()
            released.set()
    assert logged_dollars(lab.study) == 1
    lab("run")
    assert logged_dollars(lab.study) == 1.5


def test_attempts_that_gave_no_sample_are_in_the_log(lab, server):
    lab.set(retries=1, input_price=0, output_price=1000, max_tokens=100)
    server.answer = in_turn(lambda body: cut(by_seed(body)))
    lab("run")
    with lab.study.read() as db:
        [entry] = log.entries(db, "run")
    assert entry.detail == {"model": "m", "samples": 6, "dollars": 0.4, "of_which_lost": 0.1}


def test_unsaved_replies_are_in_status_and_backups_and_out_of_git(lab):
    folder, work = lab.study.folder, samples.missing(lab.study, "m")
    (folder / ".gitignore").write_text(".env")  # as an earlier release wrote it
    reading = samples.Reading(reader="think", status="answered", cost=0.5)
    made = [samples.Sample(**r.model_dump(), reply={}, reading=reading) for r in work.requests[:2]]
    path = folder / f".{panel.digest('m')[:12]}.unsaved"
    spool.Spool(path, work.versions, 2).add(made)
    assert ".unsaved files hold 2 replies" in lab("status")
    lab("backup")
    [archive] = (folder / "backups").glob("*.zip")
    with zipfile.ZipFile(archive) as zipped:
        assert zipped.read(path.name) == path.read_bytes()
    lab("run")
    assert logged_dollars(lab.study) == 1
    assert (folder / ".gitignore").read_text().split() == [".env", ".*.unsaved"]


def test_a_run_whose_replies_all_stop_inside_the_trace_is_not_bought_whole(lab, server):
    lab.set(conditions=WARM, concurrency=1)
    server.answer = lambda _: completion(None, reasoning="The server took it all. Answer: A")
    assert "They stop inside the trace" in lab("run", fails=True)
    assert len(server.requests) == 20
