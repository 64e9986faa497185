import itertools
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studydb.errors import StudyError
from studydb.payments import bonuses, lists, pay, rates
from studydb.payments.pay import Route
from tests.support.participant import PREVIEW, prolific_link
from tests.support.studies import configure
from thinkcost.webexp.admin import words

STATUSES = ("ACTIVE", "AWAITING REVIEW", "RETURNED", "TIMED-OUT", "REJECTED", "NOVEL", "APPROVED")


def test_nobody_who_worked_falls_between_approval_and_the_owed_list(make_lab, database_url):
    lab = make_lab(database_url=database_url).launch(99)
    configure(lab.study, design={"people_per_block": 30})
    lab.prolific.checked = False  # Prolific has statuses that its OpenAPI file lacks
    ways = {
        "finished": (lambda person: person.take_part(), 200),
        "excluded": (lambda person: person.take_part(rt_ms=400), 200),
        "stopped": (lambda person: person.answer_half(), 120),
        "withdrew": (lambda person: person.answer_half().withdraw(), 120),
        "withdrew at the end": (lambda person: person.arrive().answer().withdraw(), 200),
        "practised": (lambda person: person.arrive().answer(1), 40),
    }
    people = {case: lab.recruit() for case in itertools.product(ways, STATUSES)}
    for (way, status), person in people.items():
        ways[way][0](person)
        person.end(status)
    lab.recruit().arrive()
    lab.stranger(PREVIEW).take_part()
    assert len(lab.debts()) == len(people), "owed before any sync, too"

    lab.run("prolific", "sync")
    expected = {}
    for (way, status), person in people.items():
        cents = ways[way][1]
        if status == "AWAITING REVIEW" and cents == 200:
            expected[person.label] = "approve", cents
        elif status in ("RETURNED", "TIMED-OUT"):
            expected[person.label] = "bonus", cents
        elif status == "REJECTED":
            expected[person.label] = "rejected", 0
        elif status != "APPROVED":
            expected[person.label] = "review" if status == "AWAITING REVIEW" else "wait", cents
    assert lab.debts() == expected

    summary = pay.summary(lab.study)
    for route in {route for route, _ in expected.values()}:
        sums = [cents for theirs, cents in expected.values() if theirs == route]
        assert (summary.routes[route].people, summary.routes[route].cents) == (len(sums), sum(sums))
    assert summary.unearned == summary.routes[Route.REVIEW].people == 3


def test_a_second_submission_pays_for_the_first_ones_work_once(live, prolific):
    first = live.recruit().complete().end("TIMED-OUT")
    prolific.submissions[first.visit.submission]["participant_id"] = "taken again"
    second = live.recruit(first.pid)
    prolific.submissions[first.visit.submission]["participant_id"] = first.pid
    assert second.open().status_code != 200
    live.run("prolific", "sync")
    assert live.debts() == {first.label: ("wait", 200)}, "a bonus now could pay twice"
    second.submit("NOCODE")
    live.run("prolific", "approve", "--yes")
    assert (prolific.payments, live.debts()) == ([second.visit.submission], {})
    assert "given no second block" in live.run("people", "show", first.pid)


def test_a_made_up_second_submission_does_not_hold_up_a_bonus(by_hand, prolific):
    by_hand.publish_by_hand(4)
    person = by_hand.recruit().complete().end("RETURNED")
    by_hand.stranger(person.link | {"SESSION_ID": "c" * 24}).open()
    by_hand.read_export(prolific.export())
    assert by_hand.debts() == {person.label: ("bonus", 200)}


def test_no_bonus_is_offered_while_a_submission_can_still_be_approved(live, prolific):
    stopped, withdrew = live.recruit().answer_half(), live.recruit().answer_half()
    withdrew.submit(withdrew.withdraw())
    live.run("prolific", "sync")
    assert "No bonus can be paid" in live.run("prolific", "bonus", "--yes")
    assert bonuses.hand_out(live.study) == []
    stopped.submit(stopped.answer().finish())
    live.run("prolific", "approve", "--yes")

    prolific.pass_days(15)
    said, summary = live.run("prolific", "sync"), pay.summary(live.study)
    assert abs(summary.deadline - datetime.now(UTC) - timedelta(days=6)) < timedelta(hours=1)
    assert words.is_near(summary.deadline)
    for text in (said, live.run("status"), live.run("prolific", "owed")):
        assert f"by itself on {summary.deadline.day} {summary.deadline:%B %Y}" in text
    prolific.pass_days(6)
    live.run("prolific", "sync")
    assert (live.debts(), prolific.paid) == ({}, {stopped.pid: 200, withdrew.pid: 200})
    assert pay.summary(live.study).warnings == []


def test_submissions_with_no_work_here_are_warned_of_too(live):
    never_came, came = live.recruit().submit("NOCODE"), live.recruit().arrive().submit("NOCODE")
    said = live.run("prolific", "sync")
    assert never_came.pid in said
    assert came.pid in said
    assert "for more than is owed here: 2 submissions" in live.run("status")


def test_someone_who_had_a_bonus_is_never_approved_on_top(live, prolific):
    person = live.recruit().answer_half()
    live.record(f"{person.pid},1.20")
    person.submit(person.answer().finish())
    assert "No finisher" in live.run("prolific", "approve", "--yes")
    assert (live.debts(), prolific.payments) == ({person.label: ("review", 80)}, [])


def test_rejected_and_unknown_participants_are_on_no_list_and_the_reason_is_given(
    by_hand, prolific
):
    study_id = by_hand.publish_by_hand(4)
    by_hand.stranger(prolific_link(STUDY_ID=study_id)).take_part()
    by_hand.recruit().complete().end("REJECTED")
    by_hand.read_export(prolific.export())
    assert "Nobody is owed anything" in by_hand.run("prolific", "lists")
    said = by_hand.run("prolific", "owed")
    assert "is owed nothing: their submission was rejected" in said
    assert "is owed nothing: Prolific has not listed them" in said
    assert "to pay" not in by_hand.run("status")


def test_a_partial_approval_is_neither_taken_as_full_pay_nor_topped_up_by_a_guess(live, prolific):
    prolific.checked = False  # the OpenAPI file has this status for one submission, but not lists
    person = live.recruit().complete().end("PARTIALLY APPROVED")
    live.record(f"{live.recruit().complete().end('PARTIALLY APPROVED').pid},1.84")
    said = live.run("prolific", "sync")
    assert live.debts() == {person.label: ("partly paid", 0)}, "8% is the least that it pays"
    assert "No bonus can be paid" in live.run("prolific", "bonus", "--yes")
    for text in (said, live.run("status"), live.run("prolific", "owed")):
        assert "Partly approved, for a sum that only Prolific's site shows: 1 participant" in text
        assert "Nobody is owed" not in text
    for command in (["erase", person.label], ["drop-ids"]):
        assert "is owed an unknown sum" in live.run(*command, input="n\n", fails=True)


def test_the_owed_list_ends_with_its_total(live):
    assert live.run("prolific", "owed") == "Nobody is owed anything.\n"
    live.recruit().complete()
    live.recruit().answer_half()
    assert live.run("prolific", "owed").endswith("$3.20 is owed to 2 participants.\n")


def test_someone_on_the_approval_list_is_offered_no_bonus_too(live):
    person = live.recruit().arrive().answer().end("AWAITING REVIEW")
    person.withdraw()
    live.run("prolific", "sync")
    assert live.debts() == {person.label: ("approve", 200)}
    assert bonuses.hand_out(live.study) == []


def test_participants_are_owed_what_their_wave_offered(live):
    person = live.recruit()
    configure(live.study, prolific={"reward": 1.5})
    person.complete()
    assert live.debts() == {person.label: ("wait", 200)}


def test_a_new_reward_makes_nobody_owed_again(by_hand, prolific):
    first = by_hand.publish_by_hand(4)
    paid = by_hand.recruit().complete().end("RETURNED")
    by_hand.read_export(prolific.export())
    by_hand.record(f"{paid.pid},2.00")
    configure(by_hand.study, prolific={"reward": 3})
    by_hand.publish_by_hand(4)
    late, new = by_hand.recruit(study=first).complete(), by_hand.recruit().complete()
    assert by_hand.debts() == {late.label: ("wait", 200), new.label: ("wait", 300)}


@pytest.mark.parametrize(
    ("currency", "reward", "too_low"),
    [("USD", 1.6, False), ("USD", 1.59, True), ("GBP", 1.2, False), ("GBP", 1.19, True)],
)
def test_the_minimum_is_prolifics(study, currency, reward, too_low):
    configure(study, prolific={"currency": currency, "reward": reward, "minutes": 12})
    assert rates.hourly(study).too_low == too_low


def test_a_malformed_bonus_list_notes_nothing(live):
    person = live.recruit().complete().end("RETURNED")
    path = live.study.folder / "mine.csv"

    @given(st.text("ab,.1-e \0٣", min_size=1).filter(str.strip))
    def refuse(line):
        path.write_text(f"{person.pid},2.00\n{line}")
        with pytest.raises(StudyError):
            lists.record_paid(live.study, str(path))

    refuse()
    assert live.debts()[person.label][1] == 200
