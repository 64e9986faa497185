import json
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from studydb.db import log, schema, tables
from studydb.design import blocks
from studydb.errors import StudyError
from studydb.operations import backup, password
from studydb.operations.restore import restore
from studydb.payments.codes import completion_code
from studydb.study import Study
from tests.studydb.operations.contents import rows, saved
from tests.support.studies import configure


@pytest.fixture
def opened(small, newcomer):
    blocks.open_blocks(small, [1, 2])
    newcomer(small).take_part()
    return small


def repacked(archive, to, **changed):
    with zipfile.ZipFile(archive) as old, zipfile.ZipFile(to, "w", zipfile.ZIP_DEFLATED) as new:
        for name, content in ({n: old.read(n) for n in old.namelist()} | changed).items():
            new.writestr(name, content)
    return to


@pytest.mark.parametrize("onto", ["sqlite", "postgresql"])
def test_a_backup_restores_whole_onto_either_database(
    live, onto, newcomer, cli, tmp_path, monkeypatch, request
):
    newcomer(live).take_part(comment='Größe: "null" \\ 🙂')
    halfway = newcomer(live).arrive().answer(3)
    with live.write() as db:
        db.execute(tables.participants.insert().values(label="007", kind="imported", status="x"))
    cli("-C", live.folder, "backup", tmp_path / "elsewhere")
    (archive,) = (tmp_path / "elsewhere").iterdir()
    before, new = rows(live.folder), tmp_path / "new"

    with monkeypatch.context() as shell:
        if onto == "postgresql":
            shell.setenv("THINKCOST_DATABASE_URL", request.getfixturevalue("new_database")())
        assert "3 participants, 11 trials" in cli("-C", new, "restore", archive).output

    assert rows(new) == before
    for name in ("study.toml", "consent.md", "frozen-design.json", ".gitignore"):
        assert (new / name).read_bytes() == (live.folder / name).read_bytes()
    for private in (archive, new / ".env", *new.glob("study.db")):
        assert private.stat().st_mode & 0o077 == 0
    with Study.open(new) as restored:
        assert restored.engine.name == onto
        resumed = newcomer(restored, halfway.link).join()
        assert resumed.saved == halfway.saved
        assert resumed.answer().finish() == completion_code(live, "completed")
        assert newcomer(restored).take_part()
    assert rows(live.folder) == before  # the original's database was never reached


def test_restoring_refuses_to_lose_newer_trials_and_then_keeps_a_copy(
    live, newcomer, cli, tmp_path
):
    person = newcomer(live).arrive().answer(3)
    archive, _ = backup.back_up(live)
    old = rows(live.folder)
    person.answer(2)
    newer = rows(live.folder)

    assert "holds 2 trials" in cli("-C", live.folder, "restore", archive, fails=True).output
    assert rows(live.folder) == newer

    done = restore(archive, live.folder, discard_newer=True)
    assert rows(live.folder) == old
    restore(done.replaced, tmp_path / "undone")
    assert rows(tmp_path / "undone") == newer
    assert newcomer(live).take_part()


def test_a_restore_that_fails_midway_changes_nothing(live, newcomer, monkeypatch):
    archive, _ = backup.back_up(live)
    newcomer(live).take_part()
    before, copy_rows = rows(live.folder), backup.copy_rows

    def fail(source, target):
        copy_rows(source, target)
        if source.dialect.name == "sqlite":
            raise OSError("No space left on device")

    monkeypatch.setattr(backup, "copy_rows", fail)
    with pytest.raises(OSError, match="No space"):
        restore(archive, live.folder, discard_newer=True)
    assert rows(live.folder) == before


def test_a_restore_keeps_newer_tokens_the_password_and_the_list_of_copies(opened, tmp_path):
    password.renew(opened)
    archive, _ = backup.back_up(opened)
    current = password.renew(opened)
    later, _ = backup.back_up(opened, tmp_path / "usb")
    with opened.write() as db:
        log.record(db, "write report", path="elsewhere")
    with (opened.folder / ".env").open("a") as env:
        env.write("PROLIFIC_TOKEN=newer\n")
    (opened.folder / "study.toml").write_text("broken")

    restore(archive, opened.folder)
    with Study.open(opened.folder) as study, study.read() as db:
        assert [e.detail["path"] for e in log.entries(db, "backup")] == [str(archive), str(later)]
        assert log.count(db, "write report") == 1
        assert study.env("PROLIFIC_TOKEN") == "newer"
        assert password.sign_in(study, current)


def test_a_secret_from_the_environment_is_backed_up_too(opened, tmp_path, monkeypatch):
    with monkeypatch.context() as shell:
        shell.setenv("THINKCOST_SECRET", opened.env("THINKCOST_SECRET"))
        (opened.folder / ".env").unlink()
        archive, _ = backup.back_up(opened)
    restore(archive, opened.folder)
    with Study.open(opened.folder) as study:
        assert completion_code(study, "completed") == completion_code(opened, "completed")


def test_a_study_that_lost_its_env_file_stays_on_postgresql(make_study, new_database, newcomer):
    study = make_study(blocks=1, block_size=2, database_url=new_database())
    blocks.open_blocks(study, [1])
    Study.open_to_serve(study.folder).close()
    archive, _ = backup.back_up(study)
    newcomer(study).take_part()
    (study.folder / ".env").unlink()
    with pytest.raises(StudyError, match="that this backup lacks"):
        restore(archive, study.folder)
    assert not (study.folder / "study.db").exists()


def test_an_env_file_saved_as_utf_16_is_backed_up_and_restored(small, tmp_path):
    env = small.folder / ".env"
    env.write_text(env.read_text() + "PROLIFIC_TOKEN=kept\n", encoding="utf-16")
    archive, _ = backup.back_up(small)
    for folder in (small.folder, tmp_path / "new"):
        restore(archive, folder)
        with Study.open(folder) as restored:
            assert restored.env("PROLIFIC_TOKEN") == "kept"


def test_a_backup_with_a_large_file_of_unsaved_replies_can_be_restored(small, tmp_path):
    (small.folder / ".abc.unsaved").write_bytes(bytes(21_000_000))
    restore(backup.back_up(small)[0], tmp_path / "new")
    assert (tmp_path / "new/.abc.unsaved").stat().st_size == 21_000_000


def test_a_study_moves_to_postgresql_in_its_own_folder(opened, new_database, cli):
    archive, _ = backup.back_up(opened)
    before = rows(opened.folder)
    with (opened.folder / ".env").open("a") as env:
        env.write(f"THINKCOST_DATABASE_URL={new_database()}\n")
    assert "on PostgreSQL" in cli("-C", opened.folder, "restore", archive).output
    assert rows(opened.folder) == before
    assert "study.db" in cli("-C", opened.folder, "drop-ids", "--yes").output


def test_a_move_to_postgresql_leaves_no_newer_trial_behind(opened, newcomer, new_database, cli):
    person = newcomer(opened).arrive().answer(3)
    archive, _ = backup.back_up(opened)
    person.answer(2)
    with (opened.folder / ".env").open("a") as env:
        env.write(f"THINKCOST_DATABASE_URL={new_database()}\n")
    restoring = ("-C", opened.folder, "restore", archive)
    assert "study.db holds 2 trials" in cli(*restoring, fails=True).output
    assert "on PostgreSQL" in cli(*restoring, "--discard-newer").output


def test_a_backup_works_with_migrations_due_and_is_migrated_when_restored(
    live, newcomer, cli, tmp_path, monkeypatch
):
    newcomer(live).take_part()
    before = rows(live.folder)
    with live.read() as db:
        head = schema.revision(db)
    migrations = shutil.copytree(schema.resource("migrations"), tmp_path / "migrations")
    (migrations / "versions" / "9999_next.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9999', {head!r}\n"
        "def upgrade(): op.execute('ALTER TABLE trials ADD COLUMN extra TEXT')\n"
    )
    monkeypatch.setattr(schema, "resource", lambda _: migrations)

    cli("-C", live.folder, "backup")
    (archive,) = live.folder.glob("backups/[!.]*")
    assert "thinkcost migrate" in cli("-C", live.folder, "restore", archive, fails=True).output
    restore(archive, tmp_path / "new")
    assert rows(tmp_path / "new") == before


def test_another_study_is_never_overwritten(opened, make_study):
    archive, _ = backup.back_up(opened)
    other = make_study(blocks=1, block_size=2)
    before = rows(other.folder)
    with pytest.raises(StudyError, match="another study"):
        restore(archive, other.folder, discard_newer=True)
    (other.folder / ".env").unlink()
    with pytest.raises(StudyError, match="other than this study"):
        restore(archive, other.folder, discard_newer=True)
    assert rows(other.folder) == before


def test_a_lost_database_comes_back(opened):
    archive, _ = backup.back_up(opened)
    before = rows(opened.folder)
    opened.close()
    (opened.folder / "study.db").unlink()
    with pytest.raises(StudyError, match=r"no study\.db"):
        backup.rotate(opened)
    (opened.folder / "debrief.md").write_text("Written since.")
    done = restore(archive, opened.folder)
    assert rows(opened.folder) == before
    assert (done.replaced / "debrief.md").read_text() == "Written since."


def test_a_backup_from_before_the_freeze_leaves_no_frozen_design(small):
    archive, _ = backup.back_up(small)
    blocks.open_blocks(small, [1])
    done = restore(archive, small.folder, discard_newer=True)
    assert not (small.folder / "frozen-design.json").exists()
    with zipfile.ZipFile(done.replaced) as replaced:
        assert "frozen-design.json" in replaced.namelist()


@pytest.mark.parametrize("start", [0, 8192], ids=["its header", "its pages"])
def test_a_damaged_database_is_moved_aside_only_on_request(opened, start):
    archive, _ = backup.back_up(opened)
    before, file = rows(opened.folder), opened.folder / "study.db"
    opened.close()
    damaged = file.read_bytes()[:start].ljust(file.stat().st_size, b"?")
    file.write_bytes(damaged)

    with pytest.raises(StudyError, match="can't be used"):
        backup.rotate(opened)
    opened.close()
    with pytest.raises(StudyError, match="damaged"):
        restore(archive, opened.folder)
    done = restore(archive, opened.folder, discard_newer=True)
    assert rows(opened.folder) == before
    assert (done.replaced / "study.db").read_bytes() == damaged


def test_a_database_is_not_moved_from_under_a_running_program(opened):
    archive, _ = backup.back_up(opened)
    opened.close()
    holder = "import sqlite3; db = sqlite3.connect('study.db'); db.execute('select * from meta')"
    command = [sys.executable, "-uc", f"{holder}; print(); input()"]
    with subprocess.Popen(command, cwd=opened.folder, stdin=-1, stdout=-1) as server:
        server.stdout.readline()
        (opened.folder / "study.db").unlink()
        with pytest.raises(StudyError, match="Stop the server"):
            restore(archive, opened.folder, discard_newer=True)
        server.communicate(b"\n")


def test_a_damaged_archive_is_refused_or_restores_exactly(opened, tmp_path):
    whole, before = backup.back_up(opened)[0].read_bytes(), saved(opened.folder)
    archive, new = tmp_path / "damaged.zip", tmp_path / "new"
    place = st.integers(0, len(whole)) | st.integers(len(whole) - 600, len(whole))

    @settings(max_examples=25)
    @given(place, st.binary(min_size=1, max_size=4), st.booleans())
    def attempt(at, noise, cut):
        archive.write_bytes(whole[:at] + noise + (b"" if cut else whole[at + len(noise) :]))
        with suppress(StudyError):
            restore(archive, new)
            assert saved(new) == before
            shutil.rmtree(new)
        assert not new.exists()

    attempt()


def test_an_odd_archive_is_refused_by_cause_and_writes_nowhere_else(opened, tmp_path):
    archive, manifest = backup.back_up(opened)
    odd, new = tmp_path / "odd.zip", tmp_path / "new"
    for members, cause in [
        ({"manifest.json": json.dumps(manifest.model_dump() | {"format": 2})}, "can read"),
        ({"consent.md": bytes(21_000_000)}, "too large"),
        ({"study.db": b""}, "damaged"),
        ({"erased.jsonl": b"{"}, "erased.jsonl"),
    ]:
        with pytest.raises(StudyError, match=cause):
            restore(repacked(archive, odd, **members), new)
    restore(repacked(archive, odd, **{"../../stray": b"", "stray": b""}), new)
    assert not list(tmp_path.rglob("stray"))


def test_a_backup_never_takes_the_last_of_the_disk(opened, monkeypatch):
    usage = shutil.disk_usage(opened.folder)._replace(free=50_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(StudyError, match="only 50 MB are free"):
        backup.back_up(opened)
    assert not list(opened.folder.glob("backups/[!.]*"))


def test_rotation_keeps_a_day_of_hours_a_month_of_days_and_every_manual_backup(opened):
    manual, _ = backup.back_up(opened)
    noon = tables.now().replace(hour=12) - timedelta(days=1)
    for hours in range(24 * 40):
        (manual.parent / f"timed-{noon - timedelta(hours=hours):%Y%m%d-%H}0000-0.zip").touch()
    newest, _ = backup.rotate(opened)

    kept = sorted(path.name for path in manual.parent.glob("timed-*"))
    assert manual.exists()
    assert kept[-1] == newest.name
    assert len({name[:14] for name in kept}) == 30
    assert len(kept) == 24 + 27  # the newest 24 span three days


def test_a_typo_in_the_settings_stops_neither_a_backup_nor_its_restore(opened, cli, tmp_path):
    with (opened.folder / "study.toml").open("a") as settings_file:
        settings_file.write("[unclosed")
    cli("-C", opened.folder, "backup", "--rotate")
    (archive,) = opened.folder.glob("backups/*.zip")
    assert restore(archive, tmp_path / "new").manifest.people == 1
    assert (tmp_path / "new/study.toml").read_text().endswith("[unclosed")


def test_a_backup_carries_the_instructions_that_conditions_name(small, tmp_path):
    for name in ("reworded.md", "notes.md"):
        (small.folder / name).write_text("Pick one.")
    conditions = {"reworded": {"temperature": 0, "instructions": "reworded.md"}}
    model = {"backend": "transformers", "model": "m", "trace": "none", "conditions": conditions}
    configure(small, models={"m": model})
    restore(backup.back_up(small)[0], tmp_path / "new")
    with Study.open(tmp_path / "new") as restored:
        assert restored.other_instructions == {"reworded.md": "Pick one."}
    assert not (tmp_path / "new/notes.md").exists()


def test_a_damaged_study_is_restored_without_the_modules_that_windows_lacks(opened):
    archive, _ = backup.back_up(opened)
    before = rows(opened.folder)
    opened.close()
    (opened.folder / "study.db").write_bytes(b"?" * 5000)
    program = (
        "import sys, types; sys.modules.update(fcntl=None, resource=None);"
        "from studydb.operations import restore; from thinkcost.cli import main;"
        "restore.sys = types.SimpleNamespace(platform='win32'); main()"
    )
    command = ["-C", opened.folder, "restore", archive, "--discard-newer"]
    subprocess.run([sys.executable, "-c", program, *command], check=True)
    assert rows(opened.folder) == before
