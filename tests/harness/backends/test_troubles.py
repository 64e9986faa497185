"""Slow, busy and failing servers, and what they cost."""

import json
import socket
import threading
import time
from itertools import chain, count, cycle, islice, repeat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studydb.models.replies import Completion, Usage
from tests.harness.server import by_seed, chunks, completion, event, stand_in, streamed
from tests.support.studies import configure
from thinkcost.harness.backends.server.pacing import Pacer
from thinkcost.harness.backends.server.stream import Garbled, Stream
from thinkcost.harness.run import run_models

WARM = {"warm": {"temperature": 0.6, "runs": 5}}
BUSY = {"error": {"code": 429, "message": "Slow down"}}


def cut(whole):
    yield from islice(streamed(whole), 3)
    raise ConnectionError


def keeping_alive(filler):
    while True:
        time.sleep(0.02)
        yield filler


def in_turn(*first, then=by_seed):
    answers = chain(first, repeat(then))
    return lambda body: answer(body) if callable(answer := next(answers)) else answer


@given(st.text(), st.text(min_size=1), st.integers(1, 9), st.integers(1, 200))
def test_a_stream_is_the_whole_reply_however_it_is_cut_up(trace, answer, pieces, size):
    whole = completion(answer, reasoning=trace + "\u2028\x85é😀")
    lines = (f"data: {json.dumps(c, ensure_ascii=False)}\r\n\r\n" for c in chunks(whole, pieces))
    data, stream = (": hello\n\n" + "".join(lines)).encode(), Stream()
    for start in range(0, len(data), size):
        stream.feed(data[start : start + size])
    assert Completion.read(stream.text()) == Completion.model_validate(whole)


def test_a_stream_joins_ids_parts_and_the_halves_of_a_character():
    stream = Stream()
    for ids, delta in [
        ([5], {"content": [{"type": "thinking", "thinking": [{"text": "a\ud83d"}]}]}),
        ([6, 7], {"content": "\ud83d"}),
        ([], {"content": "\ude00 B"}),
    ]:
        stream.feed(event({"choices": [{"delta": delta, "token_ids": ids}]}))
    choice = Completion.read(stream.text()).choice
    assert (choice.token_ids, choice.message.reasoning) == ([5, 6, 7], "a\ufffd")
    assert choice.message.content.endswith(" B")
    with pytest.raises(Garbled):
        stream.feed(b'data: {"choices": [{"del\n')


@pytest.mark.parametrize(
    ("usage", "dollars"),
    [
        ({"cost": {"request_cost": 0.005, "total_cost": 0.02}}, 0.02),
        ({"cost": 0, "cost_details": {"upstream_inference_cost": 0.02}}, 0.02),
        ({"cost": 0.001, "cost_details": {"upstream_inference_cost": 0.02}}, 0.021),
        ({"cost": 0.02, "cost_details": {"upstream_inference_cost": 0.02}}, 0.02),
        ({"cost": 0, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.02}}, 0),
    ],
)
def test_the_price_under_the_users_own_provider_key_is_counted_once(usage, dollars):
    assert Usage.model_validate(usage).dollars == pytest.approx(dollars)


@pytest.mark.parametrize(
    "failure",
    [
        BUSY,
        (429, BUSY, {"Retry-After": "soon"}),
        (502, b"<html>", {}),
        {"error": {"code": 502, "message": "Provider returned error"}},
        completion(finish="insufficient_system_resource"),
        completion(finish="aborted", reasoning="hmm"),
        completion(None),
        b'{"choices": [{"mess',
        lambda body: cut(by_seed(body)),
        lambda body: islice(streamed(by_seed(body)), 3),
        lambda _: iter([event(BUSY)]),
    ],
)
def test_a_passing_failure_is_asked_again_and_never_stored(lab, server, failure):
    lab.set(retries=1)
    server.answer = in_turn(failure)
    assert "6 answered" in lab("run")
    assert len(server.requests) == 7


def test_a_reply_that_came_to_its_end_is_kept_though_the_connection_is_then_cut(lab, server):
    def without_usage(body):
        yield from list(streamed(by_seed(body)))[:-2]
        raise ConnectionError

    lab.set(input_price=0, output_price=1000, max_tokens=100, retries=8)
    server.answer = without_usage
    assert "6 answered, $0.60" in lab("run")


@pytest.mark.parametrize("prices", [{}, {"input_price": 0, "output_price": 200}])
def test_replies_that_are_cut_count_against_the_limit(lab, server, prices):
    lab.set(conditions=WARM, retries=8, max_tokens=80, **prices)
    whole, turns = completion(reasoning="hmm word", usage={"cost": 0.01}), cycle(range(4))
    server.answer = lambda _: cut(whole) if next(turns) == 3 else streamed(whole)
    summary = run_models(lab.study, max_cost=0.305)
    assert 0.2 < 0.01 * len(server.requests) <= summary.dollars + 1e-9 < 0.312
    assert summary.reached_max_cost


def test_a_server_that_bills_but_never_finishes_is_not_waited_out(lab, server, monkeypatch):
    monkeypatch.setattr("thinkcost.harness.backends.server.pacing.LONGEST_PAUSE_S", 0.01)
    lab.set(conditions=WARM, retries=8, concurrency=4, input_price=1, output_price=1)
    server.answer = lambda body: cut(by_seed(body))
    assert "20 attempts in a row gave no whole reply" in lab("run", fails=True)
    assert len(server.requests) <= 4 + 20 + 3  # those in flight when it began, and when it ended
    lab.set(input_price=0, output_price=0)
    server.answer = in_turn(*[server.answer] * 30)
    assert "36 answered" in lab("run")


def test_one_lost_connection_under_many_replies_does_not_stop_the_run(lab, server):
    def cut_together(body):
        yield from islice(streamed(by_seed(body)), 3)
        all_under_way.wait(60)
        raise ConnectionError

    all_under_way = threading.Barrier(30)
    lab.set(conditions=WARM, retries=1, input_price=1, output_price=1)
    server.answer = in_turn(*[cut_together] * 30)
    assert "36 answered" in lab("run")


def test_with_prices_replies_at_the_cap_do_not_pass_the_limit(lab, server):
    lab.set(conditions=WARM, input_price=0, output_price=100, max_tokens=1000)
    server.answer = in_turn(
        by_seed, then=completion(reasoning=".", usage={"completion_tokens": 1000})
    )
    assert run_models(lab.study, max_cost=1).dollars == pytest.approx(0.905)


def test_a_slow_reply_is_not_timed_out_while_its_tokens_come(lab, server):
    def slowly(body):
        for chunk in chunks(by_seed(body), 30):
            time.sleep(0.05)
            yield event(chunk)

    lab.set(timeout_s=1)
    server.answer, seen = slowly, []
    assert run_models(lab.study, progress=lambda run: seen.append(run.models[0])).pending == 0
    assert any(model.tokens and not model.done for model in seen)


@pytest.mark.parametrize(
    ("filler", "kind"), [(b" \n", "application/json"), (b": wait\n\n", "text/event-stream")]
)
def test_keeping_alive_times_out_and_is_bought_once(lab, server, filler, kind):
    lab.set(timeout_s=0.3, retries=8)
    server.answer = lambda _: (200, keeping_alive(filler), {"Content-Type": kind})
    assert "No token came for 0.3 s" in lab("run", fails=True)
    assert len(server.requests) == 6


def test_retry_after_is_honoured(lab, server):
    lab.set(concurrency=1, retries=1)
    times, answer = [], in_turn((429, {}, {"Retry-After": "0.5"}))
    server.answer = lambda body: times.append(time.monotonic()) or answer(body)
    assert "6 answered" in lab("run")
    assert times[1] - times[0] >= 0.5


def test_a_busy_server_gets_fewer_requests_and_no_request_runs_out_of_tries(lab, server):
    lab.set(conditions=WARM, retries=1)
    places = threading.Semaphore(2)

    def two_at_a_time(body):
        if not places.acquire(blocking=False):
            return 429, BUSY, {}
        time.sleep(0.02)
        places.release()
        return by_seed(body)

    server.answer = two_at_a_time
    assert "36 answered" in lab("run")
    assert len(server.requests) <= 36 + 32 + 36 / 2


def test_the_pace_falls_with_trouble_and_comes_back():
    pacer, sent_at = Pacer(32), time.monotonic()
    for _ in range(40):
        pacer.note_failure(sent_at)
    assert (pacer.window, pacer.pause_left_s) == (1, 0)  # they were one sign, so no pause yet
    for _ in range(62):
        pacer.note_taken()
    pacer.note_reply()
    assert (pacer.window, pacer.down_for_s) == (32, 0)


def test_an_outage_is_waited_out_even_from_the_start(lab, server):
    lab.set(retries=1)
    asked = count()
    server.routes["/v1/models"] = lambda _: (503 if next(asked) < 3 else 404, {}, {})
    server.answer = in_turn(*[(503, {}, {})] * 12)
    assert "6 answered" in lab("run")


def test_a_server_that_restarts_is_waited_for(lab):
    def go_away(body):
        first.socket.shutdown(socket.SHUT_RDWR)
        threading.Thread(target=come_back).start()
        return 200, by_seed(body), {"Connection": "close"}

    def come_back():
        first.shutdown()
        first.server_close()
        time.sleep(0.3)
        with stand_in(port=first.server_port):
            done.wait()

    done = threading.Event()
    with stand_in(go_away) as first:
        lab.set(base_url=first.url, retries=1, concurrency=1)
        try:
            assert "6 answered" in lab("run")
        finally:
            done.set()
    assert len(first.requests) == 1


def test_an_outage_past_its_limit_stops_that_model_alone(lab, served, server):
    with stand_in(lambda _: (503, {}, {})) as down:
        lab.set(base_url=down.url, retries=8, outage_s=0.2)
        configure(lab.study, models={"other": served})
        assert "m: Nothing got through for 0.2 s" in lab("run", fails=True)
    assert [row.status for row in lab.rows()] == ["answered"] * 6
