"""What a sync does to the study, from the API and from an export."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studydb import frames
from studydb.errors import StudyError
from studydb.payments import listings
from tests.support.needs import shared_data
from tests.support.participant import prolific_link
from tests.support.studies import configure
from thinkcost.webexp.prolific import sync as syncing
from thinkcost.webexp.prolific.client import Client
from thinkcost.webexp.prolific.sync import read_export

A, B, C = "0" * 24, "1e" + "3" * 22, "c" * 24  # a spreadsheet would take two for numbers


@pytest.fixture(params=["api", "export"])
def sync(request, live, monkeypatch):
    """Nobody is checked on arrival, so that it is the sync that finds out."""
    monkeypatch.delenv("PROLIFIC_TOKEN")

    def run():
        if request.param == "export":
            return live.read_export(live.prolific.export())
        with monkeypatch.context() as patched:
            patched.setenv("PROLIFIC_TOKEN", live.prolific.env["PROLIFIC_TOKEN"])
            return live.run("prolific", "sync")

    return run


def test_returns_and_time_outs_reopen_places_and_a_late_finisher_is_kept(live, sync):
    live.prolific.checked = False  # Prolific has statuses that its OpenAPI file lacks
    returned = live.recruit().complete().end("RETURNED")
    live.recruit().arrive().answer(3).end("RETURNED")
    slow = live.recruit().arrive().answer(3).end("TIMED-OUT")
    live.recruit().arrive().answer(3).end("SOMETHING NEW")
    assert live.total("open") == 0
    assert "2 returned, 1 something new, 1 timed-out" in sync()
    assert (live.total("usable"), live.total("under_way")) == (0, 1)
    assert live.row(returned).verdict == "returned"
    slow.answer().finish()
    sync()
    assert live.total("usable") == 1
    assert live.debts()[slow.label] == ("bonus", 200)


def test_made_up_ids_hold_no_place_and_enter_no_analysis_after_a_sync(live, sync):
    real = live.recruit().complete()
    forged = [live.stranger(), live.stranger(prolific_link(STUDY_ID=real.visit.study))]
    for person in forged:
        person.take_part()
    forged.append(live.stranger(prolific_link(STUDY_ID=real.visit.study)).arrive())
    assert "4 participants came with no sync so far" in live.run("status")
    said = sync()
    assert all(person.label in said for person in forged)
    assert (live.total("usable"), live.total("under_way")) == (1, 0)
    trials = frames.load(live.study).trials
    assert set(trials["participant_id"][trials["excluded"] == ""]) == {real.label}
    assert live.debts()[forged[1].label] == ("unknown", 0)
    assert "never checked" not in live.run("status")
    live.run("people", "reinstate", forged[0].label)
    sync()
    assert live.total("usable") == 2


def test_a_sync_keeps_the_experimenters_own_reason_and_works_without_ids(live, sync):
    aside, returned = live.recruit().complete(), live.recruit().complete().end("RETURNED")
    live.run("people", "set-aside", aside.pid, "--reason", "asleep")
    live.run("drop-ids", "--yes")
    sync()
    assert (live.row(aside).set_aside, live.row(returned).verdict) == ("asleep", "returned")
    assert "id dropped" in live.run("prolific", "owed")
    assert aside.pid not in live.run("prolific", "owed")


def test_someone_who_arrives_during_a_sync_is_not_set_aside(live, monkeypatch):
    fetch, latecomers = Client.submissions, []

    def fetch_and_admit(client, listing):
        found = fetch(client, listing)
        live.prolific.fail("GET", "/", 503, times=2)  # so that they come in unconfirmed
        latecomers.append(live.recruit().complete())
        return found

    monkeypatch.setattr(Client, "submissions", fetch_and_admit)
    live.run("prolific", "sync")
    assert [live.row(person).set_aside for person in latecomers] == [None]


def test_an_older_export_undoes_nothing(by_hand, prolific):
    by_hand.publish_by_hand(9)
    paid, returner = by_hand.recruit().complete(), by_hand.recruit().complete()
    old = prolific.export()
    paid.end("APPROVED"), returner.end("RETURNED"), by_hand.recruit().submit("NOCODE")
    assert "raise places to 5" in by_hand.read_export(prolific.export())
    newcomer = by_hand.recruit().arrive()
    said = by_hand.read_export(old)
    assert "older than one read before" in said
    assert "raise places to 5" in said
    assert by_hand.debts() == {returner.label: ("bonus", 200)}
    assert (by_hand.row(returner).verdict, by_hand.row(newcomer).set_aside) == ("returned", None)
    stranger = f"Submission id,Participant id,Status\n{A},{B},ACTIVE"
    assert "Is it this study's export?" in by_hand.read_export(stranger, fails=True)


def test_someone_missing_from_an_export_counts_again_once_a_later_one_has_them(by_hand, prolific):
    by_hand.publish_by_hand(9)
    by_hand.recruit().complete()
    downloaded = prolific.export()
    newcomer = by_hand.recruit().complete()
    assert newcomer.label in by_hand.read_export(downloaded)
    assert "raise places to 4" in by_hand.read_export(downloaded), (
        "their place is not counted twice"
    )
    by_hand.read_export(prolific.export())
    assert (by_hand.total("usable"), by_hand.debts()[newcomer.label]) == (2, ("approve", 200))


def test_one_studys_export_says_nothing_of_another_studys_participants(by_hand, prolific):
    one, other = by_hand.publish_by_hand(9), by_hand.publish_by_hand(9)
    by_hand.recruit(study=one).complete()
    early = by_hand.recruit(study=other).complete()
    assert f"If Prolific study {other} is yours" in by_hand.read_export(prolific.export(one))
    assert by_hand.debts()[early.label] == ("wait", 200)
    by_hand.read_export(prolific.export(other))
    by_hand.recruit(study=other).complete()
    by_hand.recruit(study=one).complete()
    assert "Set aside" not in by_hand.read_export(prolific.export(one))
    assert by_hand.total("usable") == 4


def test_the_api_shows_a_return_to_be_undone(live):
    person = live.recruit().complete().end("RETURNED")
    live.run("prolific", "sync")
    person.end("AWAITING REVIEW")
    live.run("prolific", "sync")
    assert (live.debts(), live.total("usable")) == ({person.label: ("approve", 200)}, 1)


def test_a_sync_that_another_has_overtaken_undoes_nothing(live, monkeypatch):
    person, fetch = live.recruit().complete(), Client.submissions

    def fetch_slowly(client, listing):
        found = fetch(client, listing)
        monkeypatch.setattr(Client, "submissions", fetch)
        person.end("RETURNED")
        syncing.sync(live.study)
        return found

    monkeypatch.setattr(Client, "submissions", fetch_slowly)
    syncing.sync(live.study)
    assert live.debts() == {person.label: ("bonus", 200)}


def test_places_are_advised_for_the_main_study_whichever_export_is_read_last(by_hand, prolific):
    configure(by_hand.study, design={"people_per_block": 4})
    by_hand.run("blocks", "close", "--all")
    by_hand.run("blocks", "open", 1, "--pilot")
    assert "As many as you want in the pilot" in by_hand.run("prolific", "link")
    pilot = by_hand.publish_by_hand(2)
    by_hand.recruit().complete(), by_hand.recruit().complete()
    by_hand.run("blocks", "open", "--all")
    assert "was the pilot, so give a new study 8 places" in by_hand.read_export(prolific.export())

    main = by_hand.publish_by_hand(8)
    finisher, *_ = [by_hand.recruit().complete(rt_ms=rt) for rt in (None, 400, 400, 400)]
    by_hand.recruit().submit("NOCODE")
    assert "places" not in by_hand.read_export(prolific.export(pilot))
    for export in (main, pilot):
        said = by_hand.read_export(prolific.export(export))
        assert f"raise places to 12 in Prolific study …{main[-4:]}" in said
    by_hand.run("erase", finisher.label, "--yes")
    assert "raise places to 13" in by_hand.run("status")
    assert "raise places to 13" in by_hand.read_export(prolific.export(main))


def test_a_server_syncs_by_itself_only_while_there_may_be_news(lab, prolific, monkeypatch):
    assert not syncing.is_due(lab.study)
    lab.launch(1)
    assert syncing.is_due(lab.study)
    lab.recruit().complete()
    syncing.sync(lab.study)
    assert not syncing.is_due(lab.study)
    monkeypatch.setattr(listings, "SYNC_WHILE_RECRUITING", timedelta(0))
    assert not syncing.is_due(lab.study)
    monkeypatch.setattr(listings, "SYNC_WHILE_IN_REVIEW", timedelta(0))
    assert syncing.is_due(lab.study)
    lab.run("prolific", "approve", "--yes")
    assert not syncing.is_due(lab.study)


def test_a_study_made_by_hand_is_run_and_paid_without_a_token(by_hand, prolific, tmp_path):
    lab = by_hand
    lab.publish_by_hand(9)
    sheet = lab.run("prolific", "link")
    assert "https://study.example.org/?PROLIFIC_PID={{%PROLIFIC_PID%}}&" in sheet
    people = [lab.recruit().complete(rt_ms=rt) for rt in (None, None, None, 400)]
    assert f"{people[0].finish()} (review manually)" in sheet
    quitter = lab.recruit().arrive().answer(2).end("RETURNED")
    export = tmp_path / "export.csv"
    export.write_text(prolific.export())
    assert "needs 1 more: raise places to 5" in lab.run("prolific", "sync", export)

    lab.run("prolific", "lists")
    folder, study_id = lab.study.folder / "payments", quitter.visit.study
    assert (folder / f"approve-{study_id}.txt").read_text().split() == [p.pid for p in people]
    assert (folder / f"bonuses-{study_id}.csv").read_text() == f"{quitter.pid},0.40\n"
    assert "Noted 1" in lab.run("prolific", "paid", folder / f"bonuses-{study_id}.csv")
    for person in people:
        person.end("APPROVED")
    export.write_text(prolific.export())
    lab.run("prolific", "sync", export)
    assert "Nobody is owed anything" in lab.run("prolific", "lists")
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize(
    "saved",
    [
        f"Submission id,Participant id,Status\n{A},{B},TIMED-OUT\n".encode(),
        f"Title\n\nSTATUS; participant_id ;Submission ID\n;;\nTimed out;{B.upper()};{A}".encode(),
        f"Submission id\tParticipant id\tStatus\n{A}\t{B}\ttimed_out\n".encode("utf-16"),
    ],
)
def test_an_export_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "export.csv").write_bytes(saved)
    (row,) = read_export(tmp_path / "export.csv")
    assert (row.submission_id, row.prolific_pid, row.status) == (A, B, "TIMED-OUT")


def test_the_real_header_is_read(tmp_path):
    header = shared_data("prolific/export-header.csv").read_text().strip()
    (tmp_path / "export.csv").write_text(f"{header}\n{A},{B},APPROVED,,,,,,600,C0DE,DATA_EXPIRED\n")
    (row,) = read_export(tmp_path / "export.csv")
    assert (row.status, row.code) == ("APPROVED", "C0DE")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (f"{A},1.33E+22,APPROVED", "row 2: column 'Participant id' holds '1.33E+22'"),
        (f"{A},{B},", "row 2: column 'Status' is empty"),
        (f"{A},{B},APPROVED\n{A},{B},RETURNED", "row 3: an earlier row differs"),
    ],
)
def test_a_spoilt_export_is_refused_by_row(tmp_path, rows, cause):
    (tmp_path / "export.csv").write_text(f"Submission id,Participant id,Status\n{rows}\n")
    with pytest.raises(StudyError) as refusal:
        read_export(tmp_path / "export.csv")
    assert cause in str(refusal.value)


@given(st.lists(st.lists(st.sampled_from([A, C, "ACTIVE", '"']) | st.text(max_size=4), max_size=4)))
def test_any_export_is_read_or_refused(tmp_path, rows):
    lines = ["Submission id,Participant id,Status", *map(",".join, rows)]
    (tmp_path / "export.csv").write_bytes("\n".join(lines).encode())
    try:
        found = read_export(tmp_path / "export.csv")
    except StudyError:
        return
    assert all({row.submission_id, row.prolific_pid} <= {A, C} for row in found)
