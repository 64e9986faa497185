"""What a sync does to the study, from the API and from an export."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studydb.errors import StudyError
from tests.support.needs import shared_data
from tests.support.participant import prolific_link
from tests.webexp.admin.lab import words
from thinkcost.webexp.prolific.client import Client
from thinkcost.webexp.prolific.sync import NOT_KNOWN, read_export

A, B, C = "0" * 24, "1e" + "3" * 22, "c" * 24  # a spreadsheet would take two for numbers


@pytest.fixture(params=["api", "export"])
def sync(request, live, tmp_path, monkeypatch):
    def run(export=None):
        if request.param == "api":
            return live.run("prolific", "sync")
        monkeypatch.delenv("PROLIFIC_TOKEN", raising=False)
        (tmp_path / "export.csv").write_text(export or live.prolific.export())
        return live.run("prolific", "sync", tmp_path / "export.csv")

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


def test_people_whom_prolific_does_not_know_are_set_aside_once(live, sync):
    first = live.recruit().complete()
    forged = [live.stranger(), live.stranger(prolific_link(STUDY_ID=first.visit.study))]
    for person in forged:
        person.take_part()
    live.recruit().complete()
    said = sync()
    for person in forged:
        assert person.label in said
        assert live.row(person).set_aside == NOT_KNOWN
        assert live.debts()[person.label][0] == "unknown"
    assert live.total("usable") == 2
    live.run("people", "reinstate", forged[0].label)
    sync()
    assert live.total("usable") == 3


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
        latecomers.append(live.recruit().complete())
        return found

    monkeypatch.setattr(Client, "submissions", fetch_and_admit)
    live.run("prolific", "sync")
    assert [live.row(person).set_aside for person in latecomers] == [None]


def test_an_old_or_partial_export_does_no_lasting_harm(live, admin):
    def read(text):
        return words(admin.post("/prolific/export", file=(io.BytesIO(text.encode()), "x.csv")))

    early, middle, last = (live.recruit().arrive() for _ in range(3))
    old = live.prolific.export()
    newcomer = live.recruit().complete()
    partial = "\n".join(line for line in old.splitlines() if middle.pid not in line)
    assert middle.label in read(partial)
    assert live.row(newcomer).set_aside is None, "they came after the export was made"

    early.submit(early.answer().finish()).end("APPROVED")
    last.answer().end("RETURNED")
    read(live.prolific.export())
    read(old)
    assert live.row(middle).set_aside is None
    assert early.label not in live.debts()
    assert live.row(last).verdict == "returned"
    assert "Is it this study's export?" in read(
        f"Submission id,Participant id,Status\n{A},{B},ACTIVE"
    )


def test_a_study_made_by_hand_is_run_and_paid_without_a_token(make_lab, monkeypatch, tmp_path):
    lab, by_hand = make_lab(), make_lab().launch(9).prolific  # the stand-in's study isn't lab's
    monkeypatch.delenv("PROLIFIC_TOKEN")
    sheet = lab.run("prolific", "link")
    assert "https://study.example.org/?PROLIFIC_PID={{%PROLIFIC_PID%}}&" in sheet
    people = [lab.recruit().complete(rt_ms=rt) for rt in (None, None, None, 400)]
    assert f"{people[0].finish()} (review manually)" in sheet
    quitter = lab.recruit().arrive().answer(2).end("RETURNED")
    export = tmp_path / "export.csv"
    export.write_text(by_hand.export())
    assert "needs 1 more: raise places to 5" in lab.run("prolific", "sync", export)

    lab.run("prolific", "lists")
    folder, study_id = lab.study.folder / "payments", quitter.visit.study
    assert (folder / f"approve-{study_id}.txt").read_text().split() == [p.pid for p in people]
    assert (folder / f"bonuses-{study_id}.csv").read_text() == f"{quitter.pid},0.40\n"
    assert "Noted 1" in lab.run("prolific", "paid", folder / f"bonuses-{study_id}.csv")
    for person in people:
        person.end("APPROVED")
    export.write_text(by_hand.export())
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
    assert (row.id, row.participant_id, row.status) == (A, B, "TIMED-OUT")


def test_the_real_header_is_read(tmp_path):
    header = shared_data("prolific/export-header.csv").read_text().strip()
    (tmp_path / "export.csv").write_text(f"{header}\n{A},{B},APPROVED,,,,,,600,C0DE,DATA_EXPIRED\n")
    (row,) = read_export(tmp_path / "export.csv")
    assert (row.status, row.study_code) == ("APPROVED", "C0DE")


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
    assert all({row.id, row.participant_id} <= {A, C} for row in found)
