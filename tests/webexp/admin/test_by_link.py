"""The dashboard and the commands of a study whose participants come by a link."""

import json
import random
import re
import secrets

import pytest

from studydb.design.freeze import deviations, frozen_design
from studydb.errors import StudyError
from studydb.operations import backup, password
from studydb.operations.erase import erase_person
from studydb.operations.restore import restore
from studydb.participants import roster, state
from studydb.participants.admission import link_key
from studydb.participants.record import by_label
from studydb.study import Study
from tests.support.participant import Participant
from tests.support.studies import configure
from tests.webexp.admin.lab import Dashboard, settle, words
from thinkcost.webexp.app import create_app


@pytest.fixture
def make_pool(make_study):
    def make(block_size=4):
        study = make_study(blocks=1, block_size=block_size)
        (study.folder / "consent.md").write_text("You may stop at any time.")
        admin = Dashboard(create_app(study)).signed_in(password.renew(study))
        for typed in {"recruiting.source": "link"}, {"recruiting.id_parameter": "id"}:
            assert "Saved" in words(
                admin.submit(admin.get("/admin/words?tab=terms"), "/words", **typed)
            )
        admin.post("/blocks", action="open", block=1, sure="yes")
        client = admin.client.application.test_client()
        return study, admin, lambda id_: Participant(client, {"id": id_}).arrive()

    return make


def test_the_link_and_finishers_are_shown_with_no_word_of_prolific_or_pay(make_pool, cli):
    study, admin, arrive = make_pool()
    finisher, crashed = arrive("1001").answer(), arrive("1002").answer(3)
    finisher.finish()
    configure(study, prolific={"reward": 0.1})
    assert "reward" not in json.dumps(frozen_design(study))
    assert deviations(study) == []

    paths = ["", "launch", "blocks", "words", "words?tab=terms", "people", "link", "results", "log"]
    paths += [f"person?label={one.label}" for one in (finisher, crashed)]
    said = {path: admin.get(f"/admin/{path}").text for path in paths}
    said["closed"] = admin.post("/blocks", action="close", block=1).text
    for command in "backup", "status", "check", "people list", "people show 1002":
        said[command] = cli("-C", study.folder, *command.split()).output
    for where, text in said.items():
        assert not re.findall(r"(?i)prolific|\bpay\b|\bpaid\b|\bowed\b|\$\d", text), where

    for where in ("launch", "link", "words?tab=terms", "status", "check"):
        assert f"/?id={{id}}&key={link_key(study)}" in said[where].replace("&amp;", "&"), where
    assert ("1001" in said["link"], "1002" in said["link"]) == (True, False)
    assert admin.get("/admin/link/finished.csv").text.splitlines()[1].startswith("1001,")
    assert "Finished: 1." in said["status"]
    page = words(admin.post("/person/find", who="1002"))
    assert "send them the resume link" in page
    link = {"resume": re.search(r"\?resume=(\S+)", page)[1]}
    assert Participant(finisher.client, link).join().saved == crashed.saved


def test_an_id_that_is_also_an_imported_label_never_picks_the_wrong_person(make_pool, cli):
    study, admin, arrive = make_pool()
    visitor = arrive("17").answer()
    with state.writing(study) as writer:
        writer.add(label="17", kind="imported", status="completed", block=1)

    def left():
        return [entry.participant.label for entry in roster.list_group(study, roster.Group.ALL)]

    for said in (
        cli("-C", study.folder, "erase", "17", "--yes", fails=True).output,
        cli("-C", study.folder, "people", "set-aside", "17", "--reason", "odd", fails=True).output,
        words(admin.post("/person/find", who="17")),
    ):
        assert "label=17" in said
        assert f"label={visitor.label}" in said
    assert left() == ["17", visitor.label]

    cli("-C", study.folder, "people", "set-aside", "label=17", "--reason", "a duplicate")
    assert "a duplicate" in words(admin.get("/admin/person?label=17"))
    admin.post("/person/erase", who="17", sure="on")
    settle()
    assert left() == [visitor.label] == [roster.find(study, "17")]


def test_someone_who_answers_at_random_is_flagged_everywhere(make_pool, cli):
    study, admin, arrive = make_pool(block_size=40)
    random.seed(1)

    def by_item(trial):
        return 3000 * (1 + len(trial["context"][0]["text"]) % 5) * random.uniform(0.9, 1.1)

    for number in range(5):
        arrive(f"honest{number}").answer(rt_ms=by_item, accuracy=0.95, study=study)
    guesser = arrive("guesser").answer(rt_ms=lambda _: random.uniform(3000, 9000))
    admin.get("/admin")
    settle()
    assert "1 flagged" in words(admin.get("/admin"))
    assert f"{guesser.label} usable" in words(admin.get("/admin/people?group=flagged"))
    assert "accuracy is at chance" in words(admin.post("/person/find", who="guesser"))
    assert "Flagged: 1." in cli("-C", study.folder, "status").output
    assert guesser.label in cli("-C", study.folder, "people", "list", "flagged").output


def test_closing_answers_are_shown_survive_a_restore_and_go_with_an_erasure(make_pool, tmp_path):
    study, admin, arrive = make_pool()
    person, remark = arrive("1001").answer(), secrets.token_hex()
    too_early, _ = backup.back_up(study)
    with state.writing(study) as writer:
        answers = {"attributes": {"age": 23.0}, "free_text": {"remark": remark}}
        writer.change(by_label(writer.db, person.label).id, **answers)
    assert f"age 23 remark {remark}" in words(admin.post("/person/find", who="1001"))
    assert remark in words(admin.get("/admin/people?group=commented"))
    with pytest.raises(StudyError, match="1 participants that this backup lacks"):
        restore(too_early, study.folder)

    archive, _ = backup.back_up(study)
    restore(archive, tmp_path / "copy")
    with Study.open(tmp_path / "copy") as copy, copy.read() as db:
        assert answers.items() <= vars(by_label(db, person.label)).items()
    erase_person(study, roster.find(study, "1001"))
    restore(archive, tmp_path / "later")
    for folder in (study.folder, tmp_path / "later"):
        assert not any(remark.encode() in path.read_bytes() for path in folder.glob("study.db*"))
