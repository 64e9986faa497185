"""The state machine's second part: an experimenter who holds on to prices and lists."""

from contextlib import suppress
from dataclasses import dataclass

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    precondition,
    rule,
)

from studydb.errors import StudyError
from studydb.payments import bonuses, lists
from studydb.payments.prices import Expense, StalePrice
from tests.webexp.prolific.crowd import Crowd, any_one, pick
from thinkcost.webexp.prolific import actions, paying, sync
from thinkcost.webexp.prolific.client import Unanswered

replies = st.sampled_from(["arrives", "is lost", "is lost, as was the request"])
SPENDING_REQUESTS = [
    ("POST", "/pay/"),
    ("POST", "bulk-approve/"),
    ("POST", "transition/"),
    ("PATCH", "/"),
]


@dataclass(eq=False)
class Download:
    """A bonus list that the experimenter has taken away, and what they have done with it."""

    receipt: str
    study: str
    filename: str
    text: str
    pasted: bool = False
    settled: bool = False  # recorded as paid, or cancelled


class Paymaster(Crowd):
    # Spending with the token. A price is kept, and may be accepted at any later time.

    def accept(self, price, reply="arrives"):
        prolific, places = self.prolific, self.places_on_offer()
        paid, approved = prolific.paid.total(), len(prolific.payments)
        if reply != "arrives":
            for method, ending in SPENDING_REQUESTS:
                prolific.fail(method, ending, done=reply == "is lost")
        with suppress(StalePrice, Unanswered):
            actions.accept(self.study, price.token)
        prolific.stop_failing()
        spent = prolific.paid.total() - paid + self.places_on_offer() - places
        assert spent <= (0 if price.token in self.accepted else price.cents)
        self.accepted.add(price.token)
        self.world.approved_for_us.update(prolific.payments[approved:])

    def places_on_offer(self):
        """In cents, of all the published studies."""
        published = (s for s in self.prolific.studies.values() if s["status"] != "UNPUBLISHED")
        return sum(s["reward"] * s["total_available_places"] for s in published)

    @precondition(Crowd.can_sync)
    @rule(spending=st.sampled_from([Expense.BONUS, Expense.APPROVE, Expense.TOP_UP]))
    def ask_a_price(self, spending):
        if spending == Expense.TOP_UP:
            sync.sync(self.study)  # which finds a study that was made by hand
        if not isinstance(price := actions.price(self.study, spending), str):
            self.prices.append(price)

    @precondition(lambda self: self.prices)
    @rule(which=any_one, reply=replies)
    def accept_a_price(self, which, reply):
        self.accept(pick(self.prices, which), reply)

    def spend(self, spending, reply="arrives"):
        if not isinstance(price := actions.price(self.study, spending), str):
            self.prices.append(price)
            self.accept(price, reply)

    @rule(by_list=st.booleans(), reply=replies)
    def approve(self, by_list, reply="arrives"):
        if self.can_sync() and not by_list:
            return self.spend(Expense.APPROVE, reply)
        self.approval_lists += lists.approval_lists(self.study).items()
        return self.paste_the_approval_lists()

    @rule(by_list=st.booleans(), reply=replies)
    def pay_bonuses(self, by_list, reply="arrives"):
        if self.can_sync() and not by_list:
            return self.spend(Expense.BONUS, reply)
        self.sync_everything()
        self.take_lists_away()
        for which in range(len(self.downloads)):
            self.paste_a_list(which)
            self.settle_a_list(which, "by its file")
        return None

    @precondition(lambda self: self.has_token)
    @rule()
    def give_up_on_lost_bonuses(self):
        """Without looking on Prolific first, so that some of them were in fact paid."""
        for one in bonuses.bonus_lists(self.study):
            if one.state == "sent":
                with suppress(StudyError):
                    lists.cancel(self.study, one.receipt)
                    for pid in (line.account.prolific_pid for line in one.lines):
                        self.world.unseen[pid] = self.prolific.bonuses[pid]

    # Paying on Prolific's own site. The experimenter pastes only what the product shows as current.

    def tell_the_product(self):
        """Whoever has paid someone on the side syncs before trusting a list."""
        if self.world.unseen:
            self.sync_by_token()

    @rule()
    def take_lists_away(self):
        new = paying.hand_out_lists(self.study)
        lists.write_files(self.study)
        self.approval_lists += lists.approval_lists(self.study).items()
        for one in bonuses.bonus_lists(self.study):
            if one.receipt in new:
                text = (lists.folder(self.study) / one.filename).read_text()
                self.downloads.append(Download(one.receipt, one.study_id, one.filename, text))

    @precondition(lambda self: self.approval_lists)
    @rule()
    def paste_the_approval_lists(self):
        self.tell_the_product()
        before = len(self.prolific.payments)
        for study, text in set(self.approval_lists):
            if self.admin.get(f"/admin/pay/approval-list?study={study}").text == text:
                self.prolific.approve_list(study, text)
        self.world.approved_for_us.update(self.prolific.payments[before:])

    @precondition(lambda self: self.downloads)
    @rule(which=any_one)
    def paste_a_list(self, which):
        self.tell_the_product()
        one = pick(self.downloads, which)
        shown = self.admin.get(f"/admin/pay/bonus-list?receipt={one.receipt}")
        if shown.status_code == 200:
            assert (shown.text, one.settled) == (one.text, False)
            if not one.pasted:
                self.prolific.pay_bonuses(one.study, one.text)
                one.pasted = True

    @precondition(lambda self: self.downloads)
    @rule(
        which=any_one, how=st.sampled_from(["by its file", "by a copy", "in a tab", "twice over"])
    )
    def settle_a_list(self, which, how):
        """Record it if it was pasted, and otherwise cancel it, even if that was done before."""
        one = pick(self.downloads, which)
        path = lists.folder(self.study) / one.filename
        with suppress(StudyError):  # it is cancelled already, or everyone on it is erased
            if not one.pasted:
                self.admin.post("/pay/cancel", receipt=one.receipt, state="out", sure="yes")
            elif how == "in a tab":
                self.admin.post("/pay/paid", receipt=one.receipt)
            elif how == "by a copy":
                (copy := self.study.folder / one.filename).write_text(one.text)
                lists.record_paid(self.study, str(copy))
            else:
                lists.record_paid(self.study, str(path))
                if how == "twice over":  # a slip, and then its repair
                    lists.cancel(self.study, one.receipt)
                    lists.record_paid(self.study, one.receipt)
        one.settled = True

    def left_unpaid(self):
        """Those whom only a bonus can pay, with the cents that the stand-in's ledger lacks."""
        found = []
        for person in self.on_prolific("RETURNED", "TIMED-OUT"):
            pid, rows = person.visit.participant, self.prolific.submissions.values()
            rest = person.earned(self.world.reward(person.visit.study)) - self.prolific.paid[pid]
            if person.here and rest > 0 and sum(row["participant_id"] == pid for row in rows) == 1:
                found.append((person, rest))
        return found

    @precondition(left_unpaid)
    @rule(who=any_one, cents=st.sampled_from([10, 1000]), records=st.booleans())
    def pay_by_hand(self, who, cents, records):
        """With no list. It is recorded here if nothing else would tell, and sometimes anyway."""
        person, rest = pick(self.left_unpaid(), who)
        pid, cents = person.visit.participant, min(cents, rest)
        if not self.has_token and any(
            pid in one.text and not one.settled for one in self.downloads
        ):
            return
        line = f"{pid},{cents / 100:.2f}"
        self.prolific.pay_bonuses(person.visit.study, line)
        self.prolific.deliver_bonuses()
        if records or not self.has_token:
            self.lab.record(line, "--again")
        if self.has_token:
            self.world.unseen[pid] += cents

    @precondition(left_unpaid)
    @rule(who=any_one)
    def approve_by_hand_after_a_time_out(self, who):
        person, rest = pick(self.left_unpaid(), who)
        if rest == self.world.reward(person.visit.study) and person in self.on_prolific(
            "TIMED-OUT"
        ):
            self.prolific.end(person.visit.submission, "APPROVED")
            self.world.approved_for_us.add(person.visit.submission)
            self.sync_everything()

    @precondition(lambda self: self.downloads or self.accepted)
    @rule()
    def click_again_in_stale_tabs(self):
        """Every button that was pressed before, and Cancel beside a list that is now paid."""
        before = [(one.receipt, one.state) for one in bonuses.bonus_lists(self.study)]
        for one in self.downloads:
            if one.settled and one.pasted:
                self.admin.post("/pay/paid", receipt=one.receipt)
                self.admin.post("/pay/cancel", receipt=one.receipt, state="out", sure="yes")
        for token in self.accepted:
            with pytest.raises(StudyError, match="Nothing was spent"):
                actions.accept(self.study, token)
        assert [(one.receipt, one.state) for one in bonuses.bonus_lists(self.study)] == before
