"""What earlier releases knew of pay, places and the link is carried forward."""

import sqlite3
from contextlib import closing

import pytest

from studydb.payments import bonuses, listings, lists, pay
from studydb.payments.recruiting import places_needed
from studydb.study import Study
from tests.support.participant import PREVIEW, Participant, prolific_link
from tests.support.studies import configure
from tests.upgrade.archives import move_to_postgresql, unpack
from thinkcost.webexp.app import create_app

NOBODY_CAME = "DELETE FROM submissions; DELETE FROM meta WHERE key = 'prolific_strangers'"


@pytest.fixture
def old(tmp_path):
    return unpack(tmp_path, "0.1.0")


def upgraded(old, script=""):
    """`script` changes the old database first."""
    folder = old.home / "study"
    with closing(sqlite3.connect(folder / "study.db")) as db:
        db.executescript(script)
    with Study(folder) as study:
        study.migrate()
    return Study.open(folder)


def lets_in(study, link):
    person = Participant(create_app(study).test_client(), link | {"key": ""})
    return person.open().status_code == 200


def test_bonuses_waves_and_the_count_of_places_are_kept(old):
    with upgraded(
        old,
        "UPDATE meta SET value = json_set(value, '$.places', 3) WHERE key = 'prolific_strangers'",
    ) as study:
        assert {account.label: account.cents for account in pay.owed(study)} == old.owed
        paid, (payment,) = pay.account(study, old.labels["paid"]), bonuses.bonus_lists(study)
        assert (paid.route, paid.bonus_cents) == ("paid", payment.lines[0].cents)
        (copy := old.home / "copy.csv").write_text(payment.text)
        assert "recorded as paid before" in lists.record_paid(study, str(copy))
        (wave,) = listings.listings(study)
        assert (wave.wave, wave.places, wave.reward_cents) == (1, 20, 200)
        assert places_needed(study).spent == 8 + 1 + 3  # approved, awaiting review, absent


def test_a_study_made_by_hand_keeps_the_reward_that_it_had(old):
    settings = old.home / "study" / "study.toml"
    settings.write_text(settings.read_text().replace("reward = 2.00", "reward = 1.50"))
    with upgraded(old, "DELETE FROM listings") as study:
        configure(study, prolific={"reward": 3})
        assert pay.account(study, old.labels["awaiting"]).cents == 150
        assert pay.account(study, old.labels["paid"]).route == "paid"
        assert places_needed(study).listing.study_id == old.halfway["link"]["STUDY_ID"]


@pytest.mark.parametrize(
    ("script", "has_gone_out"),
    [
        ("DELETE FROM listings", True),
        (NOBODY_CAME, True),
        (f"{NOBODY_CAME}; UPDATE listings SET status = 'UNPUBLISHED'", False),
    ],
    ids=["participants", "published", "only drafted"],
)
def test_a_link_that_has_gone_out_needs_no_key(old, script, has_gone_out):
    with upgraded(old, script) as study:
        assert lets_in(study, prolific_link()) == has_gone_out
        assert not lets_in(study, PREVIEW)


def test_a_bonus_list_that_0_2_0_left_becomes_a_record(tmp_path, database_url, cli, prolific):
    old, folder = unpack(tmp_path, "0.2.0"), tmp_path / "study"
    prolific.studies, prolific.submissions, prolific.currency = old.studies, old.submissions, "GBP"
    prolific.choices["previous_studies_blocklist"] = dict.fromkeys(old.studies, "")
    (left,) = folder.glob("payments/bonuses-*")
    if database_url:
        move_to_postgresql(folder, database_url)
    cli("-C", folder, "migrate")
    with Study.open(folder) as study:
        found = {(one.state, one.total, one.filename) for one in bonuses.bonus_lists(study)}
        assert found == {("paid", "£2.00", None), ("out", "£1.20", left.name)}
        assert "Sent 1 bonus, £2.00" in cli("-C", folder, "prolific", "bonus", "--yes").output
        assert "Noted 1" in cli("-C", folder, "prolific", "paid", left).output
        routes = {one.label: one.route for one in pay.owed(study)}
        assert (routes.get(old.labels["listed"]), routes[old.labels["since"]]) == (None, "sent")
        configure(study, prolific={"title": "Changed since the draft"})
        said = cli("-C", folder, "prolific", "publish", "--yes").output
    assert "7 places at £2.00" in said
    assert [one["name"] for one in old.studies.values()][-1] == "Changed since the draft"
