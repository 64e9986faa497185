import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studydb.errors import StudyError
from studydb.payments import pay
from tests.support.participant import PREVIEW, instructed_side
from tests.support.studies import configure

STATUSES = ("ACTIVE", "AWAITING REVIEW", "RETURNED", "TIMED-OUT", "REJECTED", "NOVEL", "APPROVED")


def answer_half(person):
    """The two practice trials, and five of the ten main ones."""
    unscored = [n for n, trial in enumerate(person.arrive().due) if not instructed_side(trial)]
    return person.answer(unscored[2 + 5])


def test_nobody_who_worked_falls_between_approval_and_the_owed_list(make_lab, database_url):
    lab = make_lab(database_url=database_url).launch(99)
    configure(lab.study, design={"people_per_block": 30})
    lab.prolific.checked = False  # Prolific has statuses that its OpenAPI file lacks
    ways = {
        "finished": (lambda person: person.take_part(), 200),
        "excluded": (lambda person: person.take_part(rt_ms=400), 200),
        "stopped": (answer_half, 120),
        "withdrew": (lambda person: answer_half(person).withdraw(), 120),
        "withdrew at the end": (lambda person: person.arrive().answer().withdraw(), 200),
        "practised": (lambda person: person.arrive().answer(1), 40),
    }
    people = {case: lab.recruit() for case in itertools.product(ways, STATUSES)}
    for (way, status), person in people.items():
        ways[way][0](person.end(status))
    lab.recruit().arrive()
    lab.stranger(PREVIEW).take_part()
    assert len(lab.debts()) == len(people), "owed before any sync, too"

    lab.run("prolific", "sync")
    expected = {}
    for (way, status), person in people.items():
        cents = ways[way][1]
        if status == "AWAITING REVIEW" and cents == 200:
            expected[person.label] = "approve", cents
        elif way == "withdrew" or status in ("RETURNED", "TIMED-OUT", "REJECTED"):
            expected[person.label] = "bonus", cents
        else:
            expected[person.label] = "review" if status == "AWAITING REVIEW" else "wait", cents
        if status == "APPROVED":
            del expected[person.label]
    assert lab.debts() == expected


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


def test_a_made_up_second_submission_does_not_hold_up_a_bonus(live):
    person = live.recruit().complete().end("RETURNED")
    live.stranger(person.link | {"SESSION_ID": "c" * 24}).open()
    live.run("prolific", "sync")
    assert live.debts() == {person.label: ("bonus", 200)}


def test_a_paid_bonus_is_noted_once_and_later_work_is_owed_on_top(live):
    person = answer_half(live.recruit()).end("TIMED-OUT")
    live.run("prolific", "sync")
    (paid,) = pay.lists(pay.owed(live.study), "bonus").values()
    assert paid == f"{person.pid},1.20\n"
    assert [pay.record_bonuses(live.study, paid) for _ in range(2)] == [1, 0]
    person.answer().finish()
    assert pay.record_bonuses(live.study, paid) == 0, "the old list pays for none of it"
    assert live.debts() == {person.label: ("bonus", 80)}
    assert pay.record_bonuses(live.study, f"{person.pid},0.80") == 1
    assert live.debts() == {}


def test_someone_on_the_approval_list_is_offered_no_bonus_too(live):
    person = live.recruit().arrive().answer().end("AWAITING REVIEW")
    person.withdraw()
    live.run("prolific", "sync")
    assert live.debts() == {person.label: ("approve", 200)}
    assert "As a bonus" not in live.run("people", "show", person.label)


def test_people_are_owed_what_their_wave_offered(live):
    person = live.recruit().complete()
    configure(live.study, prolific={"reward": 1.5})
    assert live.debts()[person.label][1] == 200


@pytest.mark.parametrize(
    ("currency", "reward", "too_low"),
    [("USD", 1.6, False), ("USD", 1.59, True), ("GBP", 1.2, False), ("GBP", 1.19, True)],
)
def test_the_minimum_is_prolifics(study, currency, reward, too_low):
    configure(study, prolific={"currency": currency, "reward": reward, "minutes": 12})
    assert pay.hourly(study).too_low == too_low


def test_a_malformed_bonus_list_notes_nothing(live):
    person = live.recruit().complete().end("RETURNED")

    @given(st.text("ab,.1-e \0٣", min_size=1).filter(str.strip))
    def refuse(line):
        with pytest.raises(StudyError, match="Line 2"):
            pay.record_bonuses(live.study, f"{person.pid},2.00\n{line}")

    refuse()
    assert live.debts()[person.label][1] == 200
