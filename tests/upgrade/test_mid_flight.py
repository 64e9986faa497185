"""Studies that earlier releases left in mid-flight, upgraded as the changelog says."""

import json
import re

import pandas as pd
import pytest
from sqlalchemy import MetaData, func, select

import thinkcost
from studydb.db import database
from studydb.operations import backup, password
from studydb.payments import pay
from tests.harness.server import completion, stand_in
from tests.support.participant import DEVICE, Participant, prolific_link
from tests.upgrade.archives import import_export, move_to_postgresql, unpack
from thinkcost.webexp.app import create_app

RECORDS = ("participants", "trials", "submissions", "samples", "item_versions", "actions")
TRIAL = ["participant_id", "item_id", "rt_ms", "choice", "correct"]
SAMPLE = ["model", "condition", "version", "item_id", "run", "swapped", "thinking_tokens"]


@pytest.fixture(params=["0.1.0", "0.2.0"])
def old(request, tmp_path):
    return unpack(tmp_path, request.param)


@pytest.fixture
def upgraded(old, database_url, cli):
    folder = old.home / "study"
    with backup.sqlite_file(folder / "study.db") as file:
        before = counts(file)
    if database_url:
        move_to_postgresql(folder, database_url)
    old.run = lambda *args, **options: cli("-C", folder, *args, **options).output
    assert "thinkcost migrate" in old.run("status", fails=True)
    old.run("migrate")
    with thinkcost.open(folder) as study:
        after = counts(study.engine)
        assert after.pop("actions") >= before.pop("actions")
        assert after == before
        yield study


def counts(engine):
    with database.reading(engine) as db:
        found = MetaData()
        found.reflect(db, only=RECORDS)
        return {n: db.scalar(select(func.count()).select_from(found.tables[n])) for n in RECORDS}


def owed(study):
    return {debt.label: debt.cents for debt in pay.owed(study)}


def assert_same_data(old, study):
    """Compare the study's frames with the export that the old release made."""
    for name, columns in ("trials", TRIAL), ("samples", SAMPLE):
        (path,) = old.home.glob(f"export/data/*-{name}_data.csv")
        then, now = pd.read_csv(path, dtype={"version": str}), getattr(study, name)
        if name == "trials":
            then, now = then[then["excluded"].isna()], now[now["excluded"] == ""]
        then, now = (t[columns].sort_values(columns, ignore_index=True) for t in (then, now))
        pd.testing.assert_frame_equal(then.astype(object), now.astype(object))


def assert_same_figures(old, results):
    methods = ["paper"] if old.release == "0.1.0" else ["paper", "robust"]  # 0.2.0 changed `robust`
    for name in ("alignment", "comparisons"):
        then = pd.read_csv(old.home / f"tables/{name}.csv")
        key = [column for column in then if column.startswith(("method", "model", "condition"))]
        # Since 0.2.0, a share of the ceiling is withheld where the ceiling is too uncertain.
        shared = [column for column in then if not column.startswith("share")]
        then, now = (
            table[table["method"].isin(methods)].sort_values(key, ignore_index=True)[shared]
            for table in (then, results.tables[name])
        )
        assert len(then) >= 3
        given = now.where(then.notna())  # a later release may fill a blank
        pd.testing.assert_frame_equal(then, given, check_dtype=False, rtol=1e-6)


def test_it_opens_whole_with_the_same_figures(old, upgraded):
    status = json.loads(old.run("status", "--json"))
    for name, keys in ("blocks", ("state", "usable", "excluded")), ("models", ("wanted", "done")):
        now, then = ([[row[k] for k in keys] for row in s[name]] for s in (status, old.status))
        assert now == then
    assert status.keys() >= old.status.keys()
    assert set(upgraded.samples["status"]) == {"answered"}  # 0.1.0 left 23 unparsed
    assert upgraded.traces["trace"].str.contains("word").all()
    assert owed(upgraded) == old.owed
    assert old.labels["erased"] not in set(upgraded.participants["participant_id"])
    # The design has the same hash, and nothing more has changed since the freeze.
    frozen = old.blocks.split("Frozen")[1].replace("mended", "corrected")
    assert old.run("blocks", "list").split("Frozen")[1] == frozen
    assert password.sign_in(upgraded, old.password)
    assert_same_data(old, upgraded)
    assert_same_figures(old, upgraded.analyze(old_trials="pool"))


def test_participants_carry_on(old, upgraded):
    client, halfway = create_app(upgraded).test_client(), old.halfway
    usable = upgraded.participants["excluded"].eq("").sum()
    # What the old release's page sends, having stayed open through the upgrade.
    signed = {"token": halfway["token"], "answers": halfway["unsent"]}
    assert client.post("/api/save", json=signed | {"answers": halfway["unsent"][:2]}).json["visit"]
    assert client.post("/api/finish", json=signed | {"comment": ""}).json["code"] == old.code
    again = {"link": halfway["link"], "agreed_to": None, "device": DEVICE}
    assert client.post("/api/join", json=again).json["ending"]["code"] == old.code
    assert "complete" in old.run("recover", old.home / "answers.json")

    published = {name: halfway["link"].get(name, "") for name in ("STUDY_ID", "key")}
    assert Participant(client, prolific_link(**published)).take_part() == old.code
    assert upgraded.participants["excluded"].eq("").sum() == usable + 3

    trials = len(upgraded.trials)
    old.run("import", "humans", old.home / "trials.csv")
    assert len(upgraded.trials) == trials


def test_only_what_was_pending_is_bought(old, upgraded, monkeypatch):
    pending = sum(row["wanted"] - row["done"] for row in old.status["models"])
    stored = len(upgraded.samples)
    monkeypatch.chdir(upgraded.folder)
    with stand_in(lambda _: completion(reasoning="hmm word")) as server:
        for shard in ("1/2", "2/2"):
            old.run(
                "jobs", "run", old.home / "job.jsonl", "--shard", shard, "--base-url", server.url
            )
        assert len(server.requests) == 10  # the first shard was done before the upgrade
        old.run("jobs", "import", old.home / "results")

        settings = upgraded.folder / "study.toml"
        settings.write_text(re.sub(r"http://127[^\"]+", server.url, settings.read_text()))
        assert upgraded.run().pending == 0
        assert len(server.requests) == pending - 10
    assert upgraded.samples["status"].tolist() == ["answered"] * (stored + pending)


def test_its_backup_restores(old, database_url, cli, monkeypatch):
    monkeypatch.setenv("THINKCOST_DATABASE_URL", database_url or "")
    cli("-C", old.home / "new", "restore", *old.home.glob("backups/*.zip"))
    with thinkcost.open(old.home / "new") as study:
        assert owed(study) == old.owed
        assert_same_data(old, study)


def test_its_export_imports(old, cli):
    import_export(cli, old.home / "export", old.home / "new", "--column", "old_version=")
    with thinkcost.open(old.home / "new") as study:
        assert_same_figures(old, study.analyze())
