import random
import re
import sqlite3
import subprocess
from contextlib import closing

import pytest
from sqlalchemy import event, select

import thinkcost
from studydb.db import log, tables
from studydb.design import blocks
from studydb.design.items import block_items
from studydb.operations import backup, erase
from studydb.operations.restore import restore
from studydb.participants import erasures, roster, state
from studydb.participants.places import places
from studydb.participants.submissions import ProlificIds, person_hash, record
from studydb.study import Study
from tests.studydb.operations.contents import rows, saved
from tests.support.needs import ROOT
from tests.support.participant import Participant
from tests.support.server import serving
from tests.webexp.admin.lab import import_samples
from thinkcost.analysis.report import page


@pytest.fixture
def leaver(newcomer):
    """Takes part, leaving every kind of trace. Gives the person, and those traces."""

    def take_part(study):
        person = newcomer(study)
        pid, second = person.link["PROLIFIC_PID"], "e" * 24
        person.take_part(comment="My cat Quillfeather helped. " * 70, key="Ŋ-key")
        roster.set_aside(study, roster.find(study, pid), "wrote of a marmalade cat")
        with study.write() as db:
            record(db, study, ProlificIds(pid, "5" * 24, second), None)
        ids = [pid, person.link["SESSION_ID"], second, person_hash(study, pid), person.label]
        return person, [*ids, "Quillfeather", "marmalade", "Ŋ-key"]

    return take_part


def found(study, traces):
    """Those that are in any table, or in any file of the study but its backups."""
    # Another process reads the files: closing one here would drop this process's SQLite locks.
    files = [path for path in study.folder.iterdir() if path.is_file()]
    content = subprocess.run(["cat", *files], capture_output=True, check=True).stdout
    content += str(rows(study.folder, without=())).encode()
    return [trace for trace in traces if trace.encode() in content]


def test_erasing_leaves_nothing_of_one_person_and_all_of_the_others(live, leaver, newcomer, cli):
    newcomer(live).take_part()
    others = rows(live.folder)
    person, traces = leaver(live)
    roster.reinstate(live, person.label)
    assert sum(block.usable for block in places(live)) == 2

    said = cli("-C", live.folder, "erase", person.link["PROLIFIC_PID"], input="y\n").output
    assert said.index("is owed $2.00") < said.index("Erase ")
    assert found(live, traces) == []
    assert rows(live.folder) == others
    with live.read() as db:
        (entry,) = log.entries(db, "erase")
        assert erasures.erased_count(db) == 1
    assert entry.detail["receipt"] in said
    assert person.send("save", answers=[]).status_code // 100 == 4


def test_nothing_is_erased_unasked_or_for_a_stranger(small, leaver, cli):
    blocks.open_blocks(small, [1])
    person, traces = leaver(small)
    cli("-C", small.folder, "erase", person.label, input="\n", fails=True)
    cli("-C", small.folder, "drop-ids", input="\n", fails=True)
    for stranger in ("f" * 24, "", "%", "\0"):
        assert (
            "Nobody here" in cli("-C", small.folder, "erase", stranger, "--yes", fails=True).output
        )
    assert found(small, traces) == traces
    assert erasures.read(small.folder) == []


def test_erasing_clears_free_pages_and_the_wal_while_the_server_runs(small, leaver):
    blocks.open_blocks(small, [1, 2])
    with serving(small.folder) as server:
        working = Participant(server.url).arrive().answer(2)
        person, traces = leaver(small)
        # Another program, with no secure_delete, leaves a copy in pages that it frees.
        with closing(sqlite3.connect(small.folder / "study.db")) as other:
            other.executescript(
                "PRAGMA secure_delete=OFF;"
                "CREATE TABLE mine AS SELECT * FROM participants; DROP TABLE mine;"
            )
        assert found(small, traces) == traces

        assert erase.erase_person(small, person.label).wiped
        assert found(small, traces) == []
        assert working.answer().finish()


def test_a_long_reader_is_reported_and_wipe_finishes_the_job(live, leaver, cli, monkeypatch):
    monkeypatch.setattr(erase, "WIPE_SECONDS", 0)
    person, traces = leaver(live)
    with live.read() as reader:
        reader.execute(select(tables.participants)).all()
        said = cli("-C", live.folder, "erase", person.label, "--yes", fails=True).output
    assert "thinkcost wipe" in said
    assert saved(live.folder) == set()
    cli("-C", live.folder, "wipe")
    assert found(live, traces) == []


def test_the_receipt_names_just_the_copies_that_hold_them(small, leaver, tmp_path):
    blocks.open_blocks(small, [1])
    backup.back_up(small, tmp_path / "before")
    person, _ = leaver(small)
    holding = [backup.back_up(small, tmp_path / "after")[0], backup.rotate(small)[0]]
    with small.write() as db:
        log.record(db, "export", path=str(tmp_path / "published"))
    lists = small.folder / "payments"
    lists.mkdir()
    (lists / "theirs.txt").write_text(f"{person.link['PROLIFIC_PID']},1.00\n")
    (lists / "other.txt").write_text(f"{'f' * 24},1.00\n")

    receipt = erase.erase_person(small, person.label)
    assert set(receipt.copies) == {*holding, tmp_path / "published", lists / "theirs.txt"}
    assert f"{tmp_path / 'published'} (moved or deleted)" in str(receipt)


def test_the_receipt_names_reports_that_were_written_from_python(
    small, make_study, newcomer, cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(page, "write", lambda _, folder: folder.resolve() / "index.html")
    studies = [small, make_study(blocks=1, block_size=2)]
    for study in studies:
        blocks.open_blocks(study, [1])
        person = newcomer(study)
        person.take_part()
        import_samples(study, cli)
    with thinkcost.open(study.folder) as opened:
        results = opened.analyze()
    results.write(tmp_path / "from python")
    cli("compare", *(one.folder for one in studies), "--out", tmp_path / "compared")
    copies = erase.erase_person(study, person.label).copies
    assert copies == [tmp_path / "compared", tmp_path / "from python"]


def test_restoring_erases_them_again(live, leaver, newcomer):
    newcomer(live).take_part()
    others = saved(live.folder)
    person, traces = leaver(live)
    archive, _ = backup.back_up(live)
    erase.erase_person(live, person.label)

    assert restore(archive, live.folder).erasures == 1
    assert found(live, traces) == []
    assert saved(live.folder) == others
    with live.read() as db:
        assert erasures.erased_count(db) == 1


def test_on_a_new_machine_a_later_backup_tells_of_the_erasure(small, leaver, tmp_path):
    blocks.open_blocks(small, [1])
    person, traces = leaver(small)
    archive, _ = backup.back_up(small, tmp_path / "laptop")
    erase.erase_person(small, person.label)
    backup.back_up(small, tmp_path / "laptop")

    restore(archive, tmp_path / "new")
    with Study.open(tmp_path / "new") as restored:
        assert found(restored, traces) == []
    assert erasures.read(tmp_path / "new") == erasures.read(small.folder)


def test_a_look_inside_an_old_backup_does_not_revive_them(small, leaver, tmp_path):
    blocks.open_blocks(small, [1])
    person, traces = leaver(small)
    archive, _ = backup.back_up(small)
    erase.erase_person(small, person.label)

    assert restore(archive, tmp_path / "new").erasures == 1
    with Study.open(tmp_path / "new") as restored:
        assert found(restored, traces) == []


def test_the_ledger_survives_an_editor_that_drops_its_last_line_end(small):
    erase.drop_ids(small)
    path = small.folder / erasures.ERASURES_FILE
    path.write_text(path.read_text().strip())
    erase.drop_ids(small)
    assert len(erasures.read(small.folder)) == 2


def test_a_full_disk_still_gives_the_receipt(small):
    @event.listens_for(small.engine, "before_cursor_execute")
    def fail(_db, _cursor, statement, *_):
        if statement.startswith("CREATE TEMP"):
            raise sqlite3.OperationalError("database or disk is full")

    assert "thinkcost wipe" in str(erase.drop_ids(small))


def test_dropping_ids_keeps_the_answers_and_still_keeps_returners_out(live, newcomer, cli):
    person = newcomer(live)
    ids = [person.link["PROLIFIC_PID"], person.link["SESSION_ID"]]
    person.take_part(comment=f"My id is{ids[0]}, thanks")
    roster.set_aside(live, person.label, f"see {ids[1]}")
    with state.writing(live) as writer:
        writer.change(roster.labelled(writer.db, person.label).id, free_text={"job": ids[0]})
    before, (archive, _) = saved(live.folder), backup.back_up(live)

    said = cli("-C", live.folder, "drop-ids", input="y\n").output
    assert said.index(f"({ids[0]}) is owed") < said.index("Drop every")
    assert str(archive) in said
    assert found(live, ids) == []
    assert saved(live.folder) == before
    restore(archive, live.folder)
    assert found(live, ids) == []
    again = newcomer(live, person.link | {"SESSION_ID": "e" * 24})
    assert again.open().status_code != 200


def test_ids_that_came_after_a_drop_survive_a_restore(small, newcomer, tmp_path):
    blocks.open_blocks(small, [1])
    erase.drop_ids(small)
    later = newcomer(small).arrive()
    assert restore(backup.back_up(small)[0], tmp_path / "new").erasures == 0
    assert later.link["PROLIFIC_PID"] in str(rows(tmp_path / "new"))


def test_importing_their_file_again_does_not_bring_them_back(small, cli, tmp_path):
    with small.read() as db:
        item = block_items(db, 1)[0].item_id
    file, pid = tmp_path / "trials.csv", "c" * 24
    file.write_text(f"participant_id,item_id,rt_ms,choice\n{pid},{item},5000,A\ns2,{item},6000,B\n")
    cli("-C", small.folder, "import", "humans", file)
    cli("-C", small.folder, "erase", pid, "--yes")
    cli("-C", small.folder, "import", "humans", file)
    assert {label for label, _ in saved(small.folder)} == {"s2"}


def test_nor_does_a_file_that_spells_their_id_in_another_case(small, cli, tmp_path):
    with small.read() as db:
        item = block_items(db, 1)[0].item_id
    file, header = tmp_path / "trials.csv", "participant_id,item_id,rt_ms,choice"
    file.write_text(f"{header}\nAnnaB,{item},5000,A\n")
    cli("-C", small.folder, "import", "humans", file)
    cli("-C", small.folder, "erase", "AnnaB", "--yes")
    file.write_text(f"{header}\nANNAB,{item},5000,A\ns2,{item},6000,B\n")
    cli("-C", small.folder, "import", "humans", file)
    assert {label for label, _ in saved(small.folder)} == {"s2"}


def personal_tables():
    linked = {"participants"}
    for table in tables.metadata.sorted_tables:
        if any(key.column.table.name in linked for key in table.foreign_keys):
            linked.add(table.name)
    return [tables.metadata.tables[name] for name in sorted(linked)]


@pytest.mark.parametrize("table", personal_tables(), ids=str)
def test_the_privacy_page_names_exactly_what_is_stored(table):
    page = (ROOT / "docs" / "privacy.md").read_text()
    section = page.split(f"`{table.name}`\n")[1].split("\n#")[0]
    cells = [line.split("|")[1] for line in section.splitlines() if line.startswith("|")]
    assert set(re.findall(r"`(\w+)`", " ".join(cells))) == set(table.c.keys())


def test_erasing_writes_little_however_many_traces_are_stored(small, leaver):
    """Saves wait for as long as it writes."""
    blocks.open_blocks(small, [1])
    person, traces = leaver(small)
    version = {"id": 1, "model": "m", "condition": "c", "hash": "h", "source": "run", "spec": {}}
    sample = {"version": 1, "item_version": 1, "status": "answered", "trace": "hmm " * 25_000}
    with small.write() as db:
        db.execute(tables.sample_versions.insert(), version)
        db.execute(tables.samples.insert(), [sample | {"run": run} for run in range(200)])
    assert erase.wipe(small)
    sizes = []

    @event.listens_for(small.engine, "after_cursor_execute")
    def note(*_):
        sizes.append((small.folder / "study.db-wal").stat().st_size)

    assert erase.erase_person(small, person.label).wiped
    assert max(sizes) < 1_000_000  # of 20 MB
    assert found(small, traces) == []


def test_no_stale_copy_outlasts_an_erasure_from_full_pages(small):
    """SQLite moves rows between pages as they grow, and leaves their old bytes behind."""
    labels = [f"label-{number:04}-" for number in range(300)]
    with state.writing(small) as writer:
        ids = writer.add_many([{"label": n, "kind": "pilot", "status": "started"} for n in labels])
        for size in (90, 400, 10):
            for label in random.Random(size).sample(labels, 200):
                writer.change(ids[label], comment=label + "x" * size)
        writer.remove(tables.participants.c.label.in_(labels[::2]))
    assert erase.wipe(small)
    assert found(small, labels) == labels[1::2]
