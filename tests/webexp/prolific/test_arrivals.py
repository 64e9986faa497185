"""Who is let in: the key in the link, and the check against Prolific."""

import pytest

from studydb.operations import password
from studydb.participants.submissions import unchecked_participants
from tests.support.participant import PREVIEW, prolific_link
from thinkcost.webexp.prolific import arrivals


def refusal(person):
    """Why they are refused, at the page and when they go round it."""
    assert person.open().status_code == 403
    return person.send("join", link=person.link, agreed_to=None, device=person.device).json["error"]


@pytest.mark.parametrize("key", ["", "0" * 16, "ключ"])
def test_without_the_key_there_is_no_place_and_no_preview(by_hand, key):
    for link in (prolific_link(), PREVIEW, prolific_link(SESSION_ID="035orbpf1pk3")):
        assert refusal(by_hand.stranger(link | {"key": key})) == "no_key"
    assert by_hand.total("taken") == 0


def test_a_signed_in_experimenter_needs_no_key(by_hand):
    person = by_hand.stranger(PREVIEW | {"key": ""})
    with person.client.session_transaction() as session:
        session["token"] = password.sign_in(by_hand.study, password.renew(by_hand.study))
    assert person.take_part()


def test_an_arrival_that_prolific_denies_is_refused(live):
    real = live.recruit()
    for link in (
        prolific_link(STUDY_ID=real.visit.study),
        real.link | {"PROLIFIC_PID": "c" * 24},
        real.link | {"STUDY_ID": "c" * 24},
        live.recruit().end("RETURNED").link,
    ):
        assert refusal(live.stranger(link)) == "denied"
    assert live.total("taken") == 0
    real.arrive()
    assert unchecked_participants(live.study) == 0


def test_prolific_is_not_asked_about_someone_who_comes_back(live, prolific):
    person = live.recruit().arrive().answer(3).end("TIMED-OUT")
    asked = len(prolific.requests)
    assert person.join().answer().finish()
    assert len(prolific.requests) == asked


@pytest.mark.parametrize("status", [401, 404, 503])
def test_nobody_is_turned_away_for_prolifics_own_trouble(live, prolific, status):
    prolific.fail("GET", "/", status, times=2)
    assert live.recruit().take_part()
    assert unchecked_participants(live.study) == 1
    live.run("prolific", "sync")
    assert (unchecked_participants(live.study), live.total("usable")) == (0, 1)


def test_a_token_of_another_account_turns_nobody_away(lab, prolific):
    study_id = lab.publish_by_hand(4)
    assert refusal(lab.stranger(prolific_link(STUDY_ID=study_id))) == "denied"
    person = lab.recruit()
    prolific.forget_everything()  # as the study looks from that account
    assert person.take_part()


def test_nobody_waits_for_a_silent_prolific(live, prolific, monkeypatch):
    monkeypatch.setattr(arrivals, "PATIENCE_S", 0.05)
    prolific.answering.clear()
    assert live.recruit().take_part()
    assert unchecked_participants(live.study) == 1


def test_no_transaction_is_open_while_prolific_is_asked(live, monkeypatch):
    connections = []

    def ask(study, ids):
        connections.append(study.engine.pool.checkedout())
        return ids

    monkeypatch.setattr("thinkcost.webexp.task.links.confirm", ask)
    live.recruit().arrive()
    assert connections == [0, 0]
