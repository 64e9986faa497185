"""The closing questions."""

import json
import re

import pytest

from studydb.errors import StudyError
from tests.support.participant import Player
from tests.support.studies import configure
from tests.webexp.task.lab import Lab

JOB = {"name": "job", "text": "What is your job?", "type": "text"}


def with_job(study):
    asked = [question.model_dump() for question in study.wording.questions]
    configure(study, task={"questions": [*asked, JOB]})


def test_answers_are_stored_once_and_one_that_does_not_fit_holds_nobody_up(lab):
    with_job(lab.study)
    person, odd = (lab.newcomer().arrive().answer() for _ in range(2))
    configure(lab.study, task={"questions": []})  # they keep the questions that they started with
    given = {"age": 31, "gender": "Woman", "job": f" Baker {person.link['PROLIFIC_PID']}\0"}
    person.post("finish", questions=given)
    person.post("finish", questions={"age": 99})
    assert odd.post("finish", questions={"age": 1990, "gender": "x", "job": 3, "y": "z"})["code"]
    assert [(one.attributes, one.free_text) for one in lab.people()] == [
        ({"age": 31, "gender": "Woman"}, {"job": "Baker [id]"}),
        (None, None),
    ]


def test_the_page_asks_each_kind_and_an_answers_file_brings_them_in(site, page, cli, tmp_path):
    with_job(site.study)
    player = Player(page, site.url).arrive().answer().on("comment")
    assert "does not affect your pay" in page.inner_text("#question-used_tools")
    page.fill("#question-age", "1990")
    assert player.comment().page.is_visible("#comment")

    page.fill("#question-age", "34")
    page.check("#question-gender [value=Man]")
    page.check("#question-gender [value='']")
    page.check("#question-used_tools [value=No]")
    page.fill("#question-job", "Zookeeper")
    page.route("**/api/finish", lambda route: route.abort())
    page.clock.install()
    player.comment().on("saving")
    page.clock.fast_forward(15_000)
    with page.expect_download() as download:
        page.click("#saving [download]")
    download.value.save_as(tmp_path / "answers.json")
    cli("-C", site.study.folder, "recover", tmp_path / "answers.json")
    (person,) = site.people()
    assert person.attributes == {"age": 34, "used_tools": "No"}
    assert person.free_text == {"job": "Zookeeper"}

    cli("-C", site.study.folder, "erase", person.label, "--yes")
    assert not any(b"Zookeeper" in db.read_bytes() for db in site.study.folder.glob("study.db*"))


def test_an_export_has_only_totals_and_no_free_text(make_study, cli, tmp_path):
    lab = Lab(make_study(blocks=1, block_size=4))
    with_job(lab.study)
    for age in (101, 105):
        lab.newcomer().arrive().answer().post("finish", questions={"age": age, "job": "Zookeeper"})
    cli("-C", lab.study.folder, "export", tmp_path / "out")
    files = {p.name: p.read_text() for p in (tmp_path / "out").rglob("*") if p.is_file()}
    assert not any("Zookeeper" in text for text in files.values())
    assert re.search(r"^age,.*\b103\b", files.pop("participant-totals.csv"), re.MULTILINE)
    headers = [text.partition("\n")[0] for name, text in files.items() if name.endswith(".csv")]
    assert "age" not in ",".join(headers).split(",")


def test_a_study_without_questions_asks_none(make_site):
    site = make_site(task={"questions": []})
    assert "data-question" not in site.newcomer().open().text
    assert "questions" not in json.dumps(list(site.study.wording.model_dump(mode="json")))


@pytest.mark.parametrize(
    ("questions", "fault"),
    [
        ([JOB, JOB], "a name of its own"),
        ([JOB | {"options": ["a", "b"]}], 'need type = "choice"'),
        ([JOB | {"type": "choice", "options": ["a", "a"]}], "all different"),
        ([JOB | {"type": "number", "min": 5, "max": 1}], "less than max"),
    ],
)
def test_a_faulty_question_is_refused(study, questions, fault):
    with pytest.raises(StudyError, match=re.escape(fault)):
        configure(study, task={"questions": questions})
