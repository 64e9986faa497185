"""Bonuses, from lists and with the token. The stand-in's ledger says what was really paid."""

import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest

from studydb.errors import StudyError
from studydb.payments import bonuses
from studydb.payments.prices import Expense
from tests.support.participant import instructed_side
from tests.support.studies import configure
from thinkcost.webexp.prolific import actions


@pytest.fixture
def tokenless(by_hand):
    by_hand.publish_by_hand(9)
    return by_hand


def sync(lab):
    return lab.read_export(lab.prolific.export())


def take_lists(lab):
    """Give the files that `lists` says to pay, oldest first."""
    commands = re.findall(r"then run: thinkcost prolific paid (.*)", lab.run("prolific", "lists"))
    return [Path(shlex.split(command)[0]) for command in commands]


def paste(lab, path):
    lab.prolific.pay_bonuses(next(iter(lab.prolific.studies)), path.read_text())


def test_the_command_printed_for_a_list_records_that_list_and_no_later_one(tokenless):
    lab, first = tokenless, tokenless.recruit().complete().end("RETURNED")
    sync(lab)
    (one,) = take_lists(lab)
    paste(lab, one)
    second = lab.recruit().answer_half().end("RETURNED")
    sync(lab)
    *_, two = take_lists(lab)
    assert two.read_text() == f"{second.pid},1.20\n"
    assert "You may have paid it" in lab.run("prolific", "lists")
    for _ in range(2):
        lab.run("prolific", "paid", one)
        assert (lab.debts(), one.exists()) == ({second.label: ("listed", 120)}, False)
    paste(lab, two)
    lab.run("prolific", "paid", two)
    assert (lab.debts(), lab.prolific.paid) == ({}, {first.pid: 200, second.pid: 120})


@pytest.mark.parametrize("was_paid", [False, True])
def test_a_list_goes_out_of_date_when_someone_on_it_is_approved(tokenless, was_paid):
    lab = tokenless
    late, other = (
        lab.recruit().complete().end("TIMED-OUT"),
        lab.recruit().complete().end("RETURNED"),
    )
    sync(lab)
    (path,) = take_lists(lab)
    late.end("APPROVED")
    why = f"is out of date: {late.label} has been paid since"
    assert why in sync(lab)
    assert not path.exists()
    for command in ("status", "prolific owed", "prolific lists", "prolific paid"):
        assert why in lab.run(*command.split())
    assert take_lists(lab) == [], "it may have been paid, so nobody on it gets another"
    if was_paid:
        assert "Noted 2 bonuses" in lab.run("prolific", "paid", path)
        assert lab.debts() == {}
    else:
        lab.run("prolific", "cancel", bonuses.bonus_lists(lab.study)[0].receipt)
        assert [path.read_text() for path in take_lists(lab)] == [f"{other.pid},2.00\n"]


@pytest.mark.parametrize("has_new_list", [True, False])
def test_a_second_bonus_of_the_same_sum_is_recorded_from_a_copy(tokenless, has_new_list):
    lab = tokenless
    person = lab.recruit().arrive().end("TIMED-OUT")
    unscored = [n for n, trial in enumerate(person.due) if not instructed_side(trial)]
    person.answer(unscored[2 + 1])
    sync(lab)
    lab.run("prolific", "paid", *take_lists(lab))
    for main_trials, noted in ((2, "Noted 1"), (3, "Noted 1" if has_new_list else "before")):
        person.answer(unscored[2 + main_trials] - len(person.saved))
        if has_new_list:
            assert take_lists(lab)[0].read_text() == f"{person.pid},0.16\n"
        assert noted in lab.record(f"{person.pid},0.16\n")
        assert "Noted 1" not in lab.record(f"{person.pid},0.16\n")
    if not has_new_list:
        assert "Noted 1" in lab.record(f"{person.pid},0.16\n", "--again")
    assert lab.debts() == {}
    assert [one.total for one in bonuses.bonus_lists(lab.study)] == ["$0.16", "$0.16", "$0.56"]


def test_a_list_that_was_edited_is_recorded_as_it_was_paid(tokenless):
    lab = tokenless
    kept, dropped = (lab.recruit().complete().end("RETURNED") for _ in range(2))
    sync(lab)
    (path,) = take_lists(lab)
    path.write_text(f'"{kept.pid.upper()}";1.5\r\n{"f" * 24},1\r\n')
    assert "Left out 1 line" in lab.run("prolific", "paid", path)
    lab.run("prolific", "paid", path)
    assert lab.debts() == {kept.label: ("bonus", 50), dropped.label: ("bonus", 200)}


def test_a_record_can_be_undone_and_a_cancelled_list_can_still_be_recorded(make_lab, database_url):
    lab = make_lab(database_url=database_url).launch(4)
    person, leaver = (lab.recruit().complete().end("RETURNED") for _ in range(2))
    receipt = lab.run("prolific", "paid", *take_lists(lab)).split()[-1].strip(".")
    assert "Cancelled" in lab.run("prolific", "paid", "--undo", receipt.lower())
    assert "cancelled already" in lab.run("prolific", "cancel", receipt, fails=True)
    take_lists(lab)
    lab.run("erase", leaver.label, "--yes")
    assert "someone on it was erased" in lab.run("status")
    lab.run("prolific", "paid", receipt)
    assert f"{person.label} has been paid since" in lab.run("status")
    assert lab.debts() == {}
    for wrong in ("FFFFFFFF", "payments/none.csv", "\0"):
        assert "Error: " in lab.run("prolific", "paid", wrong, fails=True)


def test_sums_keep_their_currency(tokenless):
    lab = tokenless
    lab.recruit().complete().end("RETURNED")
    sync(lab)
    lab.run("prolific", "paid", *take_lists(lab))
    configure(lab.study, prolific={"currency": "GBP"})
    lab.recruit().complete()
    lab.publish_by_hand(2)
    lab.recruit().complete()
    assert "$2.00" in lab.run("prolific", "paid")
    assert re.findall(r"is owed (\S+):", lab.run("prolific", "owed")) == ["$2.00", "£2.00"]


def test_the_token_pays_bonuses_after_a_price_and_once(live, prolific):
    people = [
        live.recruit().answer_half().end("RETURNED"),
        live.recruit().complete().end("TIMED-OUT"),
    ]
    said = live.run("prolific", "bonus", input="n\n", fails=True)
    assert "Pay 2 bonuses, $3.20 in all" in said
    assert "$4.27 with fees" in said
    prolific.funds = 0
    assert "Insufficient funds" in live.run("prolific", "bonus", "--yes", fails=True)
    assert not prolific.paid

    prolific.funds = 1000
    assert "Sent 2 bonuses" in live.run("prolific", "bonus", "--yes")
    assert "No bonus can be paid" in live.run("prolific", "bonus", "--yes")
    assert take_lists(live) == []
    prolific.deliver_bonuses()
    live.run("prolific", "sync")
    assert (live.debts(), prolific.paid) == ({}, {people[0].pid: 120, people[1].pid: 200})


@pytest.mark.parametrize("done", [True, False])
def test_a_bonus_whose_reply_is_lost_is_never_sent_again(live, prolific, monkeypatch, done):
    person = live.recruit().answer_half().end("RETURNED")
    prolific.fail("POST", "/pay/", done=done)
    assert "won't be sent again" in live.run("prolific", "bonus", "--yes", fails=True)
    assert "No bonus can be paid" in live.run("prolific", "bonus", "--yes")
    (sent,) = bonuses.bonus_lists(live.study)
    assert "may still be paying" in live.run("prolific", "cancel", sent.receipt, fails=True)

    prolific.deliver_bonuses()
    monkeypatch.setattr(bonuses, "ARRIVES_WITHIN", timedelta(0))
    assert "Look on Prolific" in live.run("status")
    live.run("prolific", "cancel", sent.receipt)  # without looking
    live.run("prolific", "bonus", "--yes")
    assert prolific.paid == {person.pid: 120}


@pytest.mark.parametrize("recorded", ["never", "at once", "after the rest"])
def test_a_bonus_paid_by_hand_counts_once(live, prolific, recorded):
    person = live.recruit().answer_half().end("TIMED-OUT")
    prolific.pay_bonuses(person.visit.study, line := f"{person.pid},0.50")
    prolific.deliver_bonuses()
    if recorded == "at once":
        live.record(line)
    assert "$0.70 in all" in live.run("prolific", "bonus", "--yes")
    prolific.deliver_bonuses()
    if recorded == "after the rest":
        live.record(line)
    person.answer()
    live.run("prolific", "bonus", "--yes")
    assert prolific.paid == {person.pid: 200}


def test_the_token_pays_nobody_on_a_list_that_is_out(live, prolific):
    person = live.recruit().complete().end("RETURNED")
    price = actions.price(live.study, Expense.BONUS)
    (path,) = take_lists(live)
    with pytest.raises(StudyError, match="Nothing was spent"):
        actions.accept(live.study, price.token)
    paste(live, path)
    person.end("AWAITING REVIEW")
    assert "No finisher" in live.run("prolific", "approve", "--yes")
    prolific.deliver_bonuses()
    live.run("prolific", "sync")
    assert [one.state for one in bonuses.bonus_lists(live.study)] == ["paid"]
    assert prolific.paid == {person.pid: 200}


def test_a_list_and_the_token_at_the_same_moment_pay_once(make_lab, database_url, monkeypatch):
    lab = make_lab(database_url=database_url).launch(4)
    monkeypatch.setattr(bonuses, "LINES_A_LIST", 2)
    people = [lab.recruit().complete().end("RETURNED") for _ in range(3)]
    price = actions.price(lab.study, Expense.BONUS)
    with ThreadPoolExecutor(4) as pool:
        for _ in range(2):
            pool.submit(actions.accept, lab.study, price.token)
            pool.submit(bonuses.hand_out, lab.study)
    for path in take_lists(lab):
        paste(lab, path)
    assert lab.prolific.paid == {person.pid: 200 for person in people}
