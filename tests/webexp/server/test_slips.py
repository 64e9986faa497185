"""A slip in any of a live study's files leaves the last good ones served."""

import html
from pathlib import Path

import pytest

from studydb.design.blocks import open_blocks
from studydb.operations import password
from studydb.study import Study
from tests.support.participant import Participant
from tests.webexp.admin.lab import Dashboard, words
from thinkcost.webexp.app import create_app

SLIPS = [
    (".env", "PROLIFIC_TOKEN=abc\n", "no longer has this study's THINKCOST_SECRET"),
    (".env", "THINKCOST_SECRET=another\n", "no longer has this study's THINKCOST_SECRET"),
    (".env", None, "no longer has this study's THINKCOST_SECRET"),
    ("consent.md", " \n", "consent.md is empty"),
    ("instructions.md", "", "instructions.md is empty"),
    ("study.toml", "", "study.toml is empty"),
    ("study.toml", None, "study.toml is missing"),
]


@pytest.mark.parametrize(("name", "text", "fault"), SLIPS)
def test_participants_carry_on_and_a_restart_changes_nothing(make_study, name, text, fault):
    study = make_study(blocks=1, block_size=2)
    (study.folder / "consent.md").write_text("You may stop.")
    (study.folder / "instructions.md").write_text("Choose well.")
    study.refresh()
    open_blocks(study, [1])
    secret, path = password.renew(study), study.folder / name
    good = path.read_text()

    def takes_part(served, person):
        app = create_app(served)
        person.client = app.test_client()
        assert len(person.answer(1).saved) > 2
        page = html.unescape(Participant(person.client).open().text)
        assert "You may stop." in page
        assert "Choose well." in page
        admin = Dashboard(app)
        form = {"csrf_token": admin.token(), "password": secret}
        admin.client.post("/admin/sign-in", data=form)
        assert fault in words(admin.get("/admin/log"))

    with Study.open_to_serve(study.folder) as served:
        person = Participant(create_app(served).test_client()).arrive().answer(2)
        path.unlink() if text is None else path.write_text(text)
        takes_part(served, person)
    with Study.open_to_serve(study.folder) as restarted:
        takes_part(restarted, person)
        path.write_text(good)
        restarted.follow_edits()
        assert restarted.settings_error is None


def test_no_study_is_made_where_a_server_would_use_an_earlier_one_s_secret(make_study, cli):
    study = make_study(blocks=1, block_size=2)
    Study.open_to_serve(study.folder).close()
    study.close()
    for path in filter(Path.is_file, study.folder.iterdir()):
        path.unlink()
    refusal = cli("init", study.folder, "--example", "abduction", fails=True)
    assert "already holds backups/.env" in refusal.output


def test_a_worker_that_missed_a_good_edit_serves_it_after_a_faulty_one(make_study):
    folder = make_study(blocks=1, block_size=2).folder
    with Study.open_to_serve(folder) as busy, Study.open_to_serve(folder) as idle:
        (folder / "consent.md").write_text("Newer words.")
        busy.follow_edits()
        (folder / "consent.md").write_text("")
        create_app(idle).test_client().get("/healthz")
        assert idle.consent == "Newer words."
    assert (folder / "backups/.env").stat().st_mode & 0o077 == 0
