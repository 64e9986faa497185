"""A study that release 0.1.0 left in mid-flight, upgraded as the changelog says."""

import json
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from sqlalchemy import MetaData, func, make_url, select

import thinkcost
from studydb.db import database, schema
from studydb.operations import backup, password
from studydb.payments import pay
from tests.harness.server import completion, stand_in
from tests.support.participant import DEVICE, Participant, prolific_link
from thinkcost.webexp.app import create_app

RECORDS = ("participants", "trials", "submissions", "samples", "item_versions", "actions")


def unpack(home, name="0.1.0.zip"):
    with zipfile.ZipFile(Path(__file__).with_name(name)) as archive:
        archive.extractall(home)
    return SimpleNamespace(home=home, **json.loads((home / "facts.json").read_text()))


def counts(engine):
    with database.reading(engine) as db:
        found = MetaData()
        found.reflect(db, only=RECORDS)
        return {n: db.scalar(select(func.count()).select_from(found.tables[n])) for n in RECORDS}


def move_to_postgresql(folder, url):
    """As the old release would have stored it there."""
    target = database.connect(make_url(url))
    with (
        backup.sqlite_file(folder / "study.db") as file,
        database.reading(file) as source,
        database.writing(target) as db,
    ):
        schema.upgrade(db, schema.revision(source))
        backup.copy_rows(source, db)
    target.dispose()
    (folder / "study.db").unlink()
    with (folder / ".env").open("a") as env:
        env.write(f"THINKCOST_DATABASE_URL={url}\n")


@pytest.fixture
def old(tmp_path, database_url, cli):
    old = unpack(tmp_path)
    folder = tmp_path / "study"
    with backup.sqlite_file(folder / "study.db") as file:
        before = counts(file)
    if database_url:
        move_to_postgresql(folder, database_url)
    old.run = lambda *args, **options: cli("-C", folder, *args, **options).output
    assert "thinkcost migrate" in old.run("status", fails=True)
    old.run("migrate")
    with thinkcost.open(folder) as old.study:
        after = counts(old.study.engine)
        assert after.pop("actions") >= before.pop("actions")
        assert after == before
        yield old


def assert_same_paper_figures(home, results, tables=("alignment", "comparisons")):
    for name in tables:
        then = pd.read_csv(home / f"tables/{name}.csv").query("method == 'paper'")
        now = results.tables[name].query("method == 'paper'")
        # A share of the ceiling is now withheld where the ceiling is too uncertain.
        shared = [column for column in then if not column.startswith("share")]
        assert len(then) >= 3
        then, now = (table[shared].reset_index(drop=True) for table in (then, now))
        given = now.where(then.notna())  # a later release may fill a blank
        pd.testing.assert_frame_equal(then, given, check_dtype=False, rtol=1e-8)


def test_it_opens_whole_with_nothing_pending_and_the_same_figures(old):
    status = json.loads(old.run("status", "--json"))
    for name, keys in ("blocks", ("state", "usable", "excluded")), ("models", ("wanted", "done")):
        now, then = ([[row[k] for k in keys] for row in s[name]] for s in (status, old.status))
        assert now == then
    assert old.study.run("served", "transformers", "vllm").pending == 0  # no server is there
    assert set(old.study.samples["status"]) == {"answered"}  # 23 were unparsed
    assert old.study.traces["trace"].str.contains("word").all()
    assert {debt.label: debt.cents for debt in pay.owed(old.study)} == old.owed
    assert old.labels["erased"] not in set(old.study.participants["participant_id"])
    assert old.run("blocks", "list").split("Frozen")[1] == old.blocks.split("Frozen")[1]
    assert password.sign_in(old.study, old.password)
    assert_same_paper_figures(old.home, old.study.analyze(old_trials="pool"))


def test_participants_and_a_cluster_carry_on(old, monkeypatch):
    client, halfway = create_app(old.study).test_client(), old.halfway
    # What the page that 0.1.0 served sends, having stayed open through the upgrade.
    signed = {"token": halfway["token"], "answers": halfway["unsent"]}
    assert client.post("/api/save", json=signed | {"answers": halfway["unsent"][:2]}).json["visit"]
    assert client.post("/api/finish", json=signed | {"comment": ""}).json["code"] == old.code
    again = {"link": halfway["link"], "agreed_to": None, "device": DEVICE}
    assert client.post("/api/join", json=again).json["ending"]["code"] == old.code
    assert "complete" in old.run("recover", old.home / "answers.json")

    fresh = prolific_link()
    published = fresh | {"STUDY_ID": halfway["link"]["STUDY_ID"], "key": ""}  # it had none
    assert Participant(client, published).take_part() == old.code
    assert old.study.participants["excluded"].eq("").sum() == 12 + 3

    monkeypatch.chdir(old.study.folder)
    with stand_in(lambda _: completion(reasoning="hmm word")) as server:
        for shard in ("1/2", "2/2"):
            old.run(
                "jobs", "run", old.home / "job.jsonl", "--shard", shard, "--base-url", server.url
            )
        assert len(server.requests) == 10  # the first shard was done before the upgrade
    old.run("jobs", "import", old.home / "results")
    assert old.study.run().pending == 0
    assert old.study.samples.query("model == 'cluster'")["status"].tolist() == ["answered"] * 20

    trials = len(old.study.trials)
    old.run("import", "humans", old.home / "trials.csv")
    assert len(old.study.trials) == trials


def test_its_backup_restores(tmp_path, database_url, cli, monkeypatch):
    old = unpack(tmp_path)
    monkeypatch.setenv("THINKCOST_DATABASE_URL", database_url or "")
    cli("-C", tmp_path / "new", "restore", *tmp_path.glob("backups/*.zip"))
    with thinkcost.open(tmp_path / "new") as study:
        assert {debt.label: debt.cents for debt in pay.owed(study)} == old.owed
        assert_same_paper_figures(tmp_path, study.analyze(old_trials="pool"))


def test_its_export_imports(tmp_path, cli):
    unpack(tmp_path)
    data = {path.name.split("-")[-1]: path for path in tmp_path.glob("export/data/*")}
    folder = tmp_path / "new"
    cli("init", folder, "--items", data["items_data.csv"])
    cli("-C", folder, "import", "humans", data["trials_data.csv"], "--column", "old_version=")
    cli("-C", folder, "import", "models", data["samples_data.csv"])
    with thinkcost.open(folder) as study:
        assert_same_paper_figures(tmp_path, study.analyze())
