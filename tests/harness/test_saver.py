"""No reply that arrived is lost, whatever the database does."""

import sqlite3
import time
from contextlib import closing

import pytest
from sqlalchemy import event

from studydb.models import samples, saving, spool
from tests.harness.server import by_seed, completion
from thinkcost.harness import saver
from thinkcost.harness.run import run_models
from thinkcost.harness.summary import RunError

WARM = {"warm": {"temperature": 0.6, "runs": 5}}


def each_connection(study, pragma):
    study.engine.dispose()
    event.listen(study.engine, "checkout", lambda db, *_: db.execute(f"PRAGMA {pragma()}"))


def test_a_full_database_pauses_the_spending_until_there_is_room(lab, server):
    lab.set(conditions=WARM, concurrency=2)
    server.answer = lambda _: time.sleep(0.05) or completion(reasoning=" word" * 5000)
    pages, asked = [1], []
    each_connection(lab.study, lambda: f"max_page_count={pages[0]}")

    def make_room(run):
        if "disk is full" in run.models[0].activity:
            asked.append(len(server.requests))
            pages[0] = 10**6 if len(asked) > 1 else 1

    assert run_models(lab.study, progress=make_room).pending == 0
    assert asked[0] == asked[1] < 36 == len(server.requests) == len(lab.rows())


def test_what_a_locked_database_never_took_is_stored_by_the_next_run(lab, server, monkeypatch):
    monkeypatch.setattr(saver, "PATIENCE_S", 0.3)
    lab.set(concurrency=2)
    server.answer = lambda body: time.sleep(0.1) or by_seed(body)
    each_connection(lab.study, lambda: "busy_timeout=1")
    with closing(sqlite3.connect(lab.study.folder / "study.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(RunError, match=r"replies could not be saved\. The next run stores"):
            run_models(lab.study)
    assert lab.rows() == []
    assert "replies that the last run had kept" in lab("run")
    assert (len(lab.rows()), len(server.requests)) == (6, 6)
    assert not list(lab.study.folder.glob(".*.unsaved"))


def test_a_spool_writes_into_the_room_that_it_took_and_outlives_a_kill(lab, tmp_path):
    work, path = samples.missing(lab.study, "m"), tmp_path / "spool"
    reading = samples.Reading(reader="think", status="answered", trace="hmm " * 1000)
    made = [samples.Sample(**r.model_dump(), reply={}, reading=reading) for r in work.requests]
    unsaved = spool.Spool(path, work.versions, 6)
    size = path.stat().st_size
    unsaved.add(made[:4])
    unsaved.clear()
    assert unsaved.add(made[3:])
    assert path.stat().st_size == size
    path.write_bytes(path.read_bytes().rstrip(b"\0")[:-9])
    assert spool.recover(lab.study, "m", path) == 2


def test_samples_are_written_a_few_at_a_time(lab):
    lab.set(conditions=WARM)
    work, commits = samples.missing(lab.study, "m"), []
    reading = samples.Reading(reader="think", status="answered")
    made = [samples.Sample(**r.model_dump(), reply={}, reading=reading) for r in work.requests]
    event.listen(lab.study.engine, "commit", commits.append)
    assert (saving.save(lab.study, work.versions, made), len(commits)) == (36, 2)


def test_replies_that_a_damaged_tokenizer_could_not_read_are_not_bought_again(lab, server, served):
    (folder := lab.study.folder / "damaged").mkdir()
    (folder / "tokenizer.json").write_text("{")
    lab.set(tokenizer="damaged")
    assert "can't be loaded" in lab("run", fails=True)
    lab.set(tokenizer=served["tokenizer"])
    assert "read 4 replies; 4 changed" in lab("run")
    assert ([row.status for row in lab.rows()], len(server.requests)) == (["answered"] * 6, 6)
