"""Participants who come by a link, at the server."""

import re

import pytest

from studydb.db import tables as t
from studydb.errors import StudyError
from studydb.participants import visitors
from studydb.participants.admission import link_key
from studydb.payments import pay
from studydb.payments.codes import completion_code
from studydb.settings.messages import DEFAULT_MESSAGES, LINK_MESSAGES
from tests.support.participant import DEVICE, PREVIEW, page_settings
from tests.support.studies import configure
from tests.webexp.task.lab import Lab
from thinkcost.webexp.task.links import resume_link

CREDIT = "https://pool.example.org/credit?token=s3cret&code={id}"
POOL = {"source": "link", "id_parameter": "id", "completion_url": CREDIT}


@pytest.fixture
def pool(make_study):
    return Lab(make_study(blocks=1, block_size=4), recruiting=POOL)


def test_only_a_finisher_is_given_the_address_that_gives_credit(pool):
    finisher, quitter, confused = (pool.newcomer({"id": f"100{n}"}) for n in range(3))
    assert "s3cret" not in finisher.open().text + str(finisher.arrive().answer(7).session)
    assert "s3cret" not in finisher.send("finish").text
    assert finisher.answer().post("finish") == {
        "outcome": "completed",
        "code": None,
        "url": "https://pool.example.org/credit?token=s3cret&code=1000",
    }
    confused.join().post("check", attempt=1, choice=1)
    preview = pool.newcomer(PREVIEW).arrive().answer()
    for ending in (
        quitter.arrive().answer(3).post("withdraw")["ending"],
        confused.post("check", attempt=2, choice=1)["ending"],
        preview.post("finish"),
        *page_settings(finisher.open().text)["endings"].values(),
    ):
        assert (ending["code"], ending["url"]) == (None, None)


@pytest.mark.parametrize("given", [None, "", "%SURVEY_CODE%", "{id}", "=1+1", "7" * 101, "1\0"])
def test_a_link_without_a_real_id_is_refused(pool, given):
    page = pool.newcomer({} if given is None else {"id": given}).open()
    assert (page.status_code, "where you signed up" in page.text) == (400, True)


def test_an_id_that_the_recruiter_adds_after_the_placeholder_counts(pool):
    page = pool.client.get(f"/?id={{id}}&key={link_key(pool.study)}&id=A1B2")
    assert page_settings(page.text)["link"]["id"] == "A1B2"


def test_an_id_alone_neither_resumes_nor_starts_again(make_lab):
    lab = make_lab(recruiting=POOL)
    first = lab.newcomer({"id": "ab12"}).arrive().answer(3)
    other = lab.newcomer({"id": "AB12"})
    assert (other.open().status_code, "opened this study before" in other.open().text) == (403, 1)
    guess = other.link | {"browser": "0" * 32}
    assert other.send("join", link=guess, agreed_to=None, device=DEVICE).json["error"] == "repeat"
    assert lab.client.post("/api/leave", json={"link": guess, "outcome": "no_consent"}).json[
        "error"
    ]

    token = resume_link(lab.study, first.label).partition("resume=")[2]
    assert first.join().saved == lab.newcomer({"resume": token}).join().saved == {0, 1, 2}
    assert [(one.kind, one.status) for one in lab.people()] == [("link", "started")]
    assert sum(lab.taken()) == 1


def test_the_list_of_finishers_has_the_excluded_too_and_nobody_is_owed_pay(pool, cli):
    careful, hasty = (pool.newcomer({"id": code}).arrive() for code in ("0071", "0072"))
    careful.answer()
    hasty.answer(rt_ms=1)
    pool.newcomer({"id": "0073"}).arrive().answer(3)
    lines = cli("-C", pool.study.folder, "link", "--finished").stdout.splitlines()
    assert [line.split(",")[:2] for line in lines] == [
        ["id", "label"],
        ["0071", careful.label],
        ["0072", hasty.label],
    ]
    assert pay.owed(pool.study) == []


def test_ids_are_erased_and_dropped_as_any_others(make_lab, cli):
    lab = make_lab(recruiting=POOL)
    folder = lab.study.folder
    lab.newcomer({"id": "erased77"}).take_part()
    kept = lab.newcomer({"id": "dropped88"})
    kept.take_part(comment="I am dropped88.")
    cli("-C", folder, "erase", "erased77", "--yes")
    cli("-C", folder, "drop-ids", "--yes")

    stored = b"".join(path.read_bytes() for path in folder.glob("study.db*"))
    assert not re.search(b"erased77|dropped88", stored)
    assert [(one.recruiter_id, one.label) for one in visitors.finishers(lab.study)] == [
        (None, kept.label)
    ]
    assert lab.newcomer({"id": "dropped88"}).open().status_code == 403
    assert kept.join().session["ending"]["code"] == completion_code(lab.study, "completed")
    cli("-C", folder, "erase", "dropped88", "--yes")
    assert lab.rows(t.visitors) == []


def test_nothing_that_a_participant_reads_names_prolific(pool):
    assert "prolific" not in pool.newcomer({"id": "12"}).open().text.lower()
    assert not re.search("Prolific", str((DEFAULT_MESSAGES | LINK_MESSAGES).values()))
    assert set(LINK_MESSAGES) < set(DEFAULT_MESSAGES)


def test_participants_keep_the_recruiter_that_sent_them_when_the_setting_changes(make_study):
    lab = Lab(make_study(blocks=1, block_size=4))
    early = lab.newcomer().arrive()
    configure(lab.study, recruiting={"source": "link"})
    late, in_the_lab = lab.newcomer().arrive(), lab.newcomer({}).arrive()
    configure(lab.study, recruiting={"source": "prolific"})
    urls = [person.answer().post("finish")["url"] for person in (early, late, in_the_lab)]
    assert [bool(url and "prolific" in url) for url in urls] == [True, True, False]
    assert [account.label for account in pay.owed(lab.study)] == [early.label, late.label]


def test_the_link_command_prints_the_address_alone(pool, study, cli):
    configure(pool.study, server={"public_url": "https://lab.example.org"})
    address = f"https://lab.example.org/?id={{id}}&key={link_key(pool.study)}\n"
    assert cli("-C", pool.study.folder, "link").output == address
    assert 'source = "link"' in cli("-C", study.folder, "link", fails=True).output


@pytest.mark.parametrize(
    ("recruiting", "fault"),
    [
        ({"id_parameter": "id"}, 'need source = "link"'),
        (POOL | {"id_parameter": "key"}, "its own use for `key`"),
        (POOL | {"completion_url": "javascript:alert(1)"}, "must be a web address"),
        (POOL | {"completion_url": CREDIT.replace("{id}", "XXXX")}, "write {id} for `XXXX`"),
        ({"source": "link", "completion_url": CREDIT}, "id_parameter must be set"),
    ],
)
def test_settings_that_would_credit_nobody_are_refused(study, recruiting, fault):
    with pytest.raises(StudyError, match=re.escape(fault)):
        configure(study, recruiting=recruiting)
