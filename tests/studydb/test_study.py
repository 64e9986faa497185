import os
import shutil
import stat

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import text

from studydb.db.tables import metadata
from studydb.decoding import read_text
from studydb.errors import StudyError
from studydb.participants import state
from studydb.settings import parse_settings
from studydb.study import Study


def edit(study, name, old, new):
    path = study.folder / name
    assert old in path.read_text()
    stamp = path.stat().st_mtime_ns + 1
    path.write_text(path.read_text().replace(old, new, 1))
    os.utime(path, ns=(stamp, stamp))


def test_the_migrations_make_exactly_the_tables(make_study, database_url):
    with make_study(database_url=database_url).read() as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []


def test_secrets_and_ids_are_private(study):
    for name in (".env", "study.db"):
        assert stat.S_IMODE((study.folder / name).stat().st_mode) == 0o600
        assert name in (study.folder / ".gitignore").read_text()


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("people_per_block", "poeple_per_block", "unknown key `design.poeple_per_block`"),
        ("answer = 2", "anwser = 2", "unknown key `task.comprehension.anwser`"),
        ("answer = 2", "answer = 9", "answer is 9, but there are 3 options"),
        ('["q", "p"]', '["q", "Q"]', "the keys must differ"),
        ("min_rt_ms = 300", "min_rt_ms = nan", "exclusions.min_rt_ms"),
        ("[design]", "[design", "not valid TOML"),
    ],
)
def test_a_mistake_in_the_settings_gets_one_line_that_names_it(study, cli, old, new, named):
    edit(study, "study.toml", old, new)
    (line,) = cli("-C", study.folder, "status", fails=True).output.splitlines()
    assert named in line


@given(st.binary(max_size=200) | st.text(max_size=200).map(str.encode))
def test_any_other_settings_file_is_refused_plainly(tmp_path, content):
    (tmp_path / "study.toml").write_bytes(content)
    with pytest.raises(StudyError, match=r"study\.toml"):
        parse_settings(read_text(tmp_path / "study.toml"))


def test_a_faulty_edit_leaves_the_last_good_settings(study):
    edit(study, "study.toml", "people_per_block = 30", "people_per_block = 12")
    assert study.refresh()
    edit(study, "study.toml", "people_per_block = 12", "people_per_block = -1")
    with pytest.raises(StudyError):
        study.refresh()
    assert not study.refresh()
    assert study.settings.design.people_per_block == 12


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_instructions_saved_on_windows_are_the_same_wording(study, encoding):
    words = "Pick the café’s “best” answer.\n\nBe quick."
    (study.folder / "instructions.md").write_text(words, encoding=encoding, newline="\r\n")
    with Study.open(study.folder) as reopened:
        assert reopened.wording.instructions == words


def test_another_study_s_database_is_refused(make_study):
    mine, theirs = make_study(), make_study()
    shutil.copy(theirs.folder / ".env", mine.folder)
    with pytest.raises(StudyError, match="another secret"):
        Study.open(mine.folder)


def test_an_analyst_needs_no_secret(study):
    (study.folder / ".env").unlink()
    with Study.open(study.folder) as copy, pytest.raises(StudyError, match="THINKCOST_SECRET"):
        copy.keyed_hash("anything")


def test_a_copy_without_the_secret_still_sets_someone_aside_by_label(study, cli):
    with state.writing(study) as writer:
        writer.add(label="anna", kind="imported", status="completed")
    (study.folder / ".env").unlink()
    said = cli("-C", study.folder, "people", "set-aside", "anna", "--reason", "odd").output
    assert said == "anna is set aside.\n"


def test_a_lost_or_damaged_database_is_named_and_not_made_anew(study):
    study.close()
    (study.folder / "study.db").write_text("not a database" * 100)
    with pytest.raises(StudyError, match="can't be used"):
        Study.open(study.folder)
    (study.folder / "study.db").unlink()
    with pytest.raises(StudyError, match=r"has no study\.db"):
        Study.open(study.folder)
    assert not (study.folder / "study.db").exists()


def test_a_later_release_s_database_is_left_alone(study, cli):
    assert "up to date" in cli("-C", study.folder, "migrate").output
    with study.write() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    assert "later thinkcost" in cli("-C", study.folder, "migrate", fails=True).output


def test_a_database_that_holds_a_study_takes_no_second_one(make_study, new_database, tmp_path):
    url = new_database()
    make_study(database_url=url)
    with pytest.raises(StudyError, match="not empty"):
        make_study(database_url=url)
    assert not (tmp_path / "study2").exists()


def test_a_database_that_fails_during_a_command_gets_one_line(study, cli):
    with study.write() as db:
        db.execute(text("DROP TABLE actions"))
    (line,) = cli("-C", study.folder, "blocks", "close", "1", fails=True).output.splitlines()
    assert "The database can't be used" in line
