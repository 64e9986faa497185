"""`thinkcost run` and `thinkcost traces`, against a stand-in server."""

import asyncio
import json
import re
import signal
import subprocess
import sys
import threading
from dataclasses import replace

import pytest

from studydb import frames
from studydb.db import log
from studydb.design import items
from studydb.errors import StudyError
from studydb.models import panel, samples, saving
from tests.harness.conftest import wait_until
from tests.harness.server import by_seed, completion, stand_in
from tests.support.studies import configure
from thinkcost.harness.run import run_models
from thinkcost.harness.stored import update_readings
from thinkcost.harness.summary import RunError

WARM = {"warm": {"temperature": 0.6, "runs": 5}}


def start(lab):
    command = [sys.executable, "-m", "thinkcost", "-C", lab.study.folder, "run"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_a_second_run_does_only_what_is_missing(make_lab, served, server, database_url):
    lab = make_lab(database_url, **served)
    server.answer = lambda body: completion(reasoning="a\0b", usage={"cost": 0.5})
    assert "6 answered, $3.00" in lab("run")
    with lab.study.read() as db:
        assert log.entries(db, "run")[0].detail == {"model": "m", "samples": 6, "dollars": 3}
    assert "nothing is pending" in lab("run")
    assert len(server.requests) == len(frames.load(lab.study).samples) == 6
    [progress] = samples.progress(lab.study)
    assert (progress.wanted, progress.done, progress.statuses) == (6, 6, {"answered": 6})


def test_prompts_are_the_studys_wording_with_the_blocks_in_turn(lab, server):
    lab.set(concurrency=1)
    lab("run")
    with lab.study.read() as db:
        blocks = {panel.prompt(lab.study, "m", item): item.block for item in items.main_items(db)}
    order = [blocks[request["messages"][0]["content"]] for request in server.requests]
    assert order in ([1, 2] * 3, [2, 1] * 3)


def test_more_runs_and_both_orders_add_only_the_new(lab, server):
    lab.set(conditions=WARM)
    lab("run")
    lab.set(conditions={"warm": {"temperature": 0.6, "runs": 7}, "greedy": {"both_orders": True}})
    lab("run")
    assert len(server.requests) == len(lab.rows()) == 6 * (7 + 2)
    assert {(row.rotation, row.choice) for row in lab.rows()} == {(False, "B"), (True, "A")}
    lab.set(conditions=WARM)
    assert [(p.wanted, p.done) for p in samples.progress(lab.study)] == [(6, 6), (30, 30)]


def test_a_mended_item_falls_due_by_itself(lab, server):
    lab("run")
    with lab.study.write() as db:
        items.correct_item(
            db, replace(items.main_items(db)[0], options=("Cherries did it.", "Other."))
        )
    assert samples.progress(lab.study)[0].done == 5
    lab("run")
    [request] = server.requests[6:]
    assert "Cherries did it." in request["messages"][0]["content"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"max_tokens": 99}, "max_tokens"),
        ({"model": "stand-in:2b"}, "model"),
        ({"step_by_step": True}, "prompt"),
        ({"conditions": {"greedy": {"effort": "low"}}}, "effort"),
    ],
)
def test_a_change_is_a_new_version_and_is_asked_about(lab, server, change, named):
    lab("run")
    lab.set(**change)
    assert f"with another {named}." in lab("run", input="n\n", fails=True)
    assert len(server.requests) == 6
    lab("run", input="y\n")
    assert frames.load(lab.study).samples.groupby("version").size().tolist() == [6, 6]


def test_only_words_that_the_model_reads_make_a_new_version(lab):
    lab("run")
    with stand_in() as other:
        lab.set(base_url=other.url, concurrency=2, batch_size=3, parameters=1)
        configure(lab.study, task={"keys": ["f", "j"]})
        assert "nothing is pending" in lab("run")
    configure(lab.study, task={"question": "Which is it?"})
    assert "with another prompt" in lab("run", fails=True)


def test_only_errors_are_asked_again(make_lab, served, server, database_url):
    lab = make_lab(database_url, **served, concurrency=1)
    replies = iter([(500, {"error": {"message": "Oops"}}, {}), completion("?", reasoning="hmm")])
    server.answer = lambda body: next(replies, None) or by_seed(body)
    assert "1 request failed, and a rerun asks again. HTTP 500: Oops" in lab("run", fails=True)
    lab("run")
    assert server.requests[6:] == server.requests[:1]
    assert samples.progress(lab.study)[0].statuses == {"answered": 5, "unparsed": 1}


def test_one_moderated_prompt_does_not_stop_the_others(lab, server):
    lab.set(concurrency=1)
    replies = iter([(403, {"error": {"message": "Flagged for violence"}}, {})])
    server.answer = lambda body: next(replies, None) or by_seed(body)
    assert "HTTP 403: Flagged for violence" in lab("run", fails=True)
    assert samples.progress(lab.study)[0].statuses == {"answered": 5, "error": 1}


def test_a_fault_in_every_request_ends_the_run(lab, server):
    lab.set(conditions=WARM, concurrency=1)
    server.answer = lambda _: (400, {"error": {"message": "No min_p \x1b[2J here"}}, {})
    assert "20 requests failed in a row. HTTP 400: No min_p [2J here" in lab("run", fails=True)
    assert len(server.requests) == 20


@pytest.mark.parametrize(
    ("status", "code", "said"),
    [(401, 401, "refused the key"), (402, 402, "no credit"), (200, 402, "no credit")],
)
def test_a_bad_key_or_no_credit_stops_cleanly(lab, server, monkeypatch, status, code, said):
    monkeypatch.setenv("LAB_KEY", "sk-secret")
    lab.set(concurrency=1, api_key_env="LAB_KEY", retries=3)
    refusal = (status, {"error": {"code": code, "message": "Key sk-secret is no good"}}, {})
    server.answer = lambda body: refusal if server.requests[2:] else by_seed(body)
    output = lab("run", fails=True)
    assert said in output
    assert "sk-secret" not in output
    assert (len(server.requests), [row.status for row in lab.rows()]) == (3, ["answered"] * 2)


def test_a_server_that_is_not_there_is_named_and_other_models_still_run(lab, served):
    with stand_in() as gone:
        lab.set(base_url=gone.url, retries=8)
    configure(lab.study, models={"other": served})
    assert f"m: {gone.url} can't be reached" in lab("run", fails=True)
    assert [p.done for p in samples.progress(lab.study)] == [0, 6]


def test_a_key_meant_for_openai_goes_to_no_other_server(lab, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-private")
    lab("run")
    assert server.keys == {"Bearer none"}


def test_a_dry_run_shows_prompt_count_and_cost_and_asks_nothing(lab, server):
    lab.set(conditions=WARM, input_price=0, output_price=100, max_tokens=2000)
    output = lab("run", "--dry-run")
    assert samples.missing(lab.study, "m").requests[0].prompt in output
    assert "In all: 36 requests, about $3.60 and at most $7.20" in output
    assert server.requests == lab.rows() == []


@pytest.mark.parametrize("priced_by", ["server", "settings"])
def test_max_cost_is_not_passed_even_with_many_in_flight(lab, server, priced_by):
    lab.set(conditions=WARM)
    if priced_by == "server":
        server.answer = lambda _: completion(reasoning="hmm", usage={"cost": 0.25})
    else:
        lab.set(input_price=1250, output_price=2500)
    assert "Stopped at --max-cost, with $2.50 spent" in lab("run", "--max-cost", "2.6")
    assert len(server.requests) == len(lab.rows()) == 10


def test_max_cost_stops_where_the_price_is_unknown(lab, server):
    assert "Set `input_price`" in lab("run", "--max-cost", "5", fails=True)
    assert len(server.requests) == len(lab.rows()) == 1


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_loses_only_what_was_in_flight(lab, server, ending):
    lab.set(
        conditions=WARM,
        concurrency=4,
    )
    released, answered = threading.Event(), threading.Semaphore(10)
    server.answer = lambda body: (answered.acquire(False) or released.wait()) and by_seed(body)
    with start(lab) as runner:
        try:
            wait_until(lambda: len(server.requests) == 14 and len(lab.rows()) == 10)
            runner.send_signal(ending)
            assert "Traceback" not in runner.communicate(timeout=120)[0]
        finally:
            runner.kill()
            released.set()
    lab("run")
    assert (len(lab.rows()), len(server.requests)) == (36, 36 + 4)


def test_a_second_runner_waits_and_pays_for_nothing(lab, server):
    released = threading.Event()
    server.answer = lambda body: released.wait() and by_seed(body)
    first = threading.Thread(target=lab, args=("run",))
    first.start()
    try:
        wait_until(lambda: server.requests)
        second = start(lab)
        assert "waiting for another runner" in second.stdout.readline()
    finally:
        released.set()
        first.join()
    assert "nothing is pending" in second.communicate(timeout=120)[0]
    assert len(server.requests) == len(lab.rows()) == 6


def test_runners_on_two_machines_never_store_a_sample_twice(make_lab, served, database_url):
    lab = make_lab(database_url, **served, conditions=WARM)
    work, stored = samples.missing(lab.study, "m"), []

    def runner(choice):
        reading = samples.Reading(reader="think", status="answered", choice=choice)
        for request in work.requests:
            sample = samples.Sample(**request.model_dump(), reply={}, reading=reading)
            with lab.study.write() as db:  # `save` would line the threads up
                stored.append(saving._store(db, work.versions, [sample], None))

    runners = [threading.Thread(target=runner, args=(choice,)) for choice in "AB"]
    for action in ("start", "join"):
        for thread in runners:
            getattr(thread, action)()
    assert (len(stored), sum(stored), len(lab.rows())) == (72, 36, 36)


def test_a_providers_count_is_announced_and_mended_by_naming_a_tokenizer(lab, server, served):
    usage = {"completion_tokens_details": {"reasoning_tokens": 9}}
    server.answer = lambda _: completion(reasoning=". word word", usage=usage)
    lab.set(tokenizer=None)
    assert "6 counts are the provider's own" in lab("run")
    lab.set(tokenizer=served["tokenizer"])
    assert "6 changed" in lab("run")
    assert {(row.thinking_tokens, row.provider_tokens) for row in lab.rows()} == {(3, 9)}
    lab.set(tokenizer=None)
    assert "needs one" in lab("traces", "reread", fails=True)
    assert ({row.thinking_tokens for row in lab.rows()}, len(server.requests)) == ({3}, 6)


def test_advice_on_missing_tokenizers_is_given_once(lab, server, served, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    usage = {"completion_tokens_details": {"reasoning_tokens": 9}}
    server.answer = lambda _: completion(reasoning=". word word", usage=usage)
    lab.set(tokenizer=None, model="lab/one")
    del served["tokenizer"]
    configure(lab.study, models={"other": served | {"model": "lab/two"}})
    said = lab("run")
    assert "other: The tokenizer of lab/two can't be loaded: Hugging Face can't be reached" in said
    assert (said.count("can't be loaded"), said.count("Without a tokenizer")) == (2, 1)


@pytest.mark.parametrize("folder", ["./no/such/folder", "only-config"])
def test_a_named_tokenizer_that_is_missing_stops_before_any_request(lab, server, folder):
    (lab.study.folder / "only-config").mkdir()
    (lab.study.folder / "only-config" / "config.json").write_text('{"model_type": "qwen2"}')
    lab.set(tokenizer=folder)
    assert f"{folder} can't be loaded" in lab("run", fails=True)
    assert not server.requests


def test_rereading_applies_a_mended_parser_and_leaves_the_reply(lab, server, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr("thinkcost.harness.parsing.reader.read_answer", lambda *_: None)
        lab("run")
    replies = [row.reply for row in lab.rows()]
    assert "read 6 replies; 6 changed" in lab("traces", "reread")
    lab.set(model="stand-in:2b")
    assert "read 6 replies; 0 changed" in lab("traces", "reread", "m")
    assert [(row.choice, row.reply) for row in lab.rows()] == [("B", reply) for reply in replies]
    assert len(server.requests) == 6


def test_a_trace_is_shown_as_text(lab, server):
    server.answer = lambda _: completion(reasoning="[bold]hmm\x1b[2J")
    lab("run")
    row = lab.rows()[0]
    shown = lab("traces", "show", "m", row.item_id)
    assert "--- trace ---\n[bold]hmm\\x1b[2J\n--- answer ---\nAnswer: B" in shown
    assert json.loads(lab("traces", "show", "m", row.item_id, "--raw")) == row.reply
    assert "has no sample" in lab("traces", "show", "m", row.item_id, "--run", 2, fails=True)


def test_unknown_names_are_named(lab, study, cli):
    assert "no model `n`. It has m." in lab("run", "n", fails=True)
    assert "is called `hot`" in lab("run", "--condition", "hot", fails=True)
    assert "has no model" in cli("-C", study.folder, "run", fails=True).output


def test_all_servers_run_at_once_beside_a_local_model(lab, served, server, tiny_model):
    local = {"backend": "transformers", "model": str(tiny_model), "trace": "think", "max_tokens": 4}
    configure(lab.study, models={"local": local, "other": served | {"model": "stand-in:2b"}})
    local_is_done = threading.Event()

    def once_all_are_under_way(body):
        wait_until(lambda: len(server.requests) >= 8 and local_is_done.is_set())
        return by_seed(body)

    server.answer = once_all_are_under_way
    summary = run_models(lab.study, progress=lambda s: s.models[1].is_over and local_is_done.set())
    assert [(m.name, m.done) for m in summary.models] == [("m", 6), ("local", 6), ("other", 6)]
    assert summary.models[1].tokens == 6 * 4


def test_the_library_is_silent_and_works_in_an_event_loop(lab, served, capfd):
    async def cell():
        return run_models(lab.study, ["m"], max_cost=1, progress=seen.append)

    lab.set(input_price=1, output_price=2)
    seen = []
    summary = asyncio.run(cell())
    assert (summary.pending, summary.dollars, seen[-1]) == (0, pytest.approx(0.0012), summary)
    lab.set(max_tokens=9)
    with pytest.raises(StudyError, match="new_versions"):
        run_models(lab.study)
    configure(lab.study, models={"keyless": served | {"api_key_env": "NO_SUCH_KEY"}})
    with pytest.raises(RunError, match="keyless: Put the key") as failure:
        run_models(lab.study, new_versions=True)
    assert [model.pending for model in failure.value.summary.models] == [0, 6]
    assert capfd.readouterr() == ("", "")


def test_one_limit_covers_all_models(lab, served, server):
    configure(lab.study, models=dict.fromkeys("xyz", served))
    server.answer = lambda _: completion(reasoning="hmm", usage={"cost": 0.25})
    assert "with $2.50 spent" in lab("run", "--max-cost", "2.6")
    assert len(server.requests) == 10
    assert "must be 0 or more" in lab("run", "--max-cost", "nan", fails=True)


def test_a_better_parser_makes_nothing_pending_and_needs_no_server(lab, server, monkeypatch):
    with monkeypatch.context() as old:
        old.setattr("thinkcost.harness.parsing.reader.PARSER", 1)
        old.setattr("studydb.models.replies._BROKEN_OFF", re.compile("no such"))
        server.answer = lambda _: completion(finish="aborted", reasoning="hmm")
        assert "6 answered" in lab("run")
    tokenizer = lab.study.settings.models["m"].tokenizer
    lab.set(tokenizer="./gone")
    assert "and not their counts" in update_readings(lab.study)[0]
    assert {row.status for row in lab.rows()} == {"answered"}
    lab.set(tokenizer=tokenizer)
    assert update_readings(lab.study) == ["m: read 6 replies; 6 changed"]
    assert update_readings(lab.study) == []
    assert {(row.status, row.choice) for row in lab.rows()} == {("unfinished", None)}
    assert (run_models(lab.study).pending, len(server.requests)) == (0, 6)


def test_a_model_keeps_the_precision_of_its_first_samples(make_lab, tiny_model, monkeypatch):
    lab = make_lab(backend="transformers", model=str(tiny_model), trace="think", max_tokens=2)
    lab("run")
    assert frames.load(lab.study).versions["spec"].iloc[0]["precision"] == "float32"
    lab.set(conditions=WARM)
    work = samples.missing(lab.study, "m")
    assert (work.model.options, len(work.requests)) == ({"dtype": "float32"}, 30)
    reading = samples.Reading(reader="think", status="answered")
    key = work.requests[0].model_dump() | {"condition": "greedy", "run": 2}
    other = samples.Sample(**key, reply={"precision": "bfloat16"}, reading=reading)
    with pytest.raises(StudyError, match="made in float32, and these in bfloat16"):
        saving.save(lab.study, work.versions, [other])


def test_another_wording_is_sent_and_marked_and_changes_no_other_condition(lab, server):
    lab("run")
    (lab.study.folder / "plain.md").write_text("Pick one.")
    lab.set(conditions={"plain": {"temperature": 0, "instructions": "plain.md"}})
    assert "not what participants read" in lab("run", "--dry-run")
    lab("run")
    assert [r["messages"][0]["content"][:9] for r in server.requests[6:]] == ["Pick one."] * 6
    assert [p.description for p in samples.progress(lab.study)] == [
        "temperature 0",
        "temperature 0, wording of plain.md, not what participants read",
    ]


def test_an_imported_trace_is_shown(lab, tmp_path):
    item = samples.missing(lab.study, "m").requests[0].item_id
    (path := tmp_path / "samples.csv").write_text(
        f"model,item_id,thinking_tokens,choice,trace\nold,{item},2,B,Let me see\n"
    )
    lab("import", "models", path)
    assert "one under imported" in lab("traces", "show", "old", item, fails=True)
    assert "Let me see" in lab("traces", "show", "old", item, "--condition", "imported")
