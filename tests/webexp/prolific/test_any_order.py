"""All that can happen to a study, in any order. `world` has what must be true after each step.

For a longer search, set THINKCOST_SEARCH to a number of studies, and give `--hypothesis-seed`.
"""

import itertools
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from studydb.db import scrub
from studydb.db.tables import bonus_lists, now, participants
from studydb.design.blocks import close_blocks, open_blocks
from studydb.design.items import main_items
from studydb.errors import StudyError
from studydb.operations import erase, password, response_times
from studydb.participants import state
from studydb.payments import bonuses, lists
from studydb.payments.prices import Spending, StalePrice
from studydb.payments.recruiting import places_needed
from tests.support.participant import Participant, prolific_link
from tests.support.studies import configure
from tests.webexp.admin.lab import Dashboard
from tests.webexp.prolific.lab import Lab, link_of
from tests.webexp.prolific.world import (
    FAST_MS,
    ITEMS,
    PRACTICE,
    SLOW_MS,
    WANTED,
    Person,
    Snapshot,
    World,
)
from thinkcost.analysis.simulation import simulate
from thinkcost.webexp.prolific import actions, drafts, offer, paying, publishing, sync
from thinkcost.webexp.prolific.client import Unanswered

FROM_API = sync.from_api
SEARCH = int(os.environ.get("THINKCOST_SEARCH", "0"))
any_one = st.integers(0, 999)  # an index, taken modulo the choices
trials_done = st.sampled_from([PRACTICE + ITEMS] * 3 + [0, 1, 3])
# How far each newcomer gets, whether they rush, and whether they forget to submit.
plans = st.lists(st.tuples(trials_done, st.booleans(), st.booleans()), min_size=2, max_size=4)
WAYS = ["drafted", "by hand", "by hand, with a token"]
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


def pick(choices, index):
    return choices[-1 - index % len(choices)]


class AnyOrder(RuleBasedStateMachine):
    def __init__(self, lab, monkeypatch):
        super().__init__()
        self.lab, self.study, self.prolific, self.patch = lab, lab.study, lab.prolific, monkeypatch
        self.client, self.admin = lab.app.test_client(), Dashboard(lab.app)
        with self.admin.client.session_transaction() as session:
            session["token"] = password.sign_in(self.study, password.renew(self.study))
        self.world = World(self.study, self.prolific, self.admin)
        self.serials, self.exports = itertools.count(), []
        self.downloads, self.approval_lists, self.prices, self.accepted = [], [], [], set()
        monkeypatch.setattr(sync, "from_api", self.sync_and_note)
        self.waves, self.simulated, self.sound = [], False, False

    @initialize(how=st.sampled_from(WAYS), pilot=st.booleans(), first=plans)
    def launch(self, how, pilot, first):
        self.drafts, self.has_token = how == "drafted", how != "by hand"
        self.patch.setenv("PROLIFIC_TOKEN", self.prolific.env["PROLIFIC_TOKEN"] * self.has_token)
        self.piloting = pilot
        open_blocks(self.study, [1] if pilot else [1, 2], pilot=pilot)
        self.new_wave(200, 4)
        self.arrive(first, 0, answered=True)

    # Participants.

    def working(self):
        return [p for p in self.world.people if p.here and p.browser.due and not p.withdrew]

    def on_prolific(self, *statuses):
        rows, people = self.prolific.submissions, self.world.people
        return [p for p in people if p.visit and rows[p.visit.submission]["status"] in statuses]

    def come(self, link, visit=None, *, answered=True):
        """`answered` is whether Prolific answers the check."""
        person = Person(Participant(self.client, link), visit)
        self.world.people.append(person)
        self.prolific.busy = not answered
        if person.browser.open().status_code == 200:
            person.browser.arrive()
            person.joined, person.confirmed = True, bool(visit) and self.has_token and answered
        self.prolific.busy = False
        return person

    def work(self, person, upto, rt_ms=None):
        person.rt_ms = rt_ms or person.rt_ms
        last = person.scored[upto] if upto < PRACTICE + ITEMS else None
        due = [t for t in person.browser.due if last is None or t["position"] < last]
        if due:
            person.browser.answer(len(due), rt_ms=person.rt_ms)

    def start(self, pid=None, study=None):
        study = study or list(self.prolific.studies)[-1]
        if self.prolific.studies[study]["status"] != "PAUSED" and not self.prolific.free(study):
            total = self.prolific.studies[study]["total_available_places"]
            self.prolific.raise_places(study, total + 1)  # the experimenter, on Prolific's site
        return self.prolific.start(pid, study)

    @rule(
        plans=plans,
        wave=st.sampled_from([0, 0, 0, 1]),
        answered=st.booleans(),
    )
    def arrive(self, plans, wave, answered):
        for upto, rushes, forgets_to_submit in plans:
            if visit := self.start(study=pick(list(self.prolific.studies), wave)):
                person = self.come(link_of(visit), visit, answered=answered)
                if person.joined:
                    self.work(person, upto, FAST_MS if rushes else SLOW_MS)
                if person.finished and not forgets_to_submit:
                    self.prolific.submit(visit.submission, person.browser.finish())

    @rule(has_key=st.booleans(), real_study=st.booleans(), answered=st.booleans(), upto=trials_done)
    def come_with_made_up_ids(self, has_key, real_study, answered, upto):
        link = prolific_link(STUDY_ID=list(self.prolific.studies)[-1] if real_study else "5" * 24)
        person = self.come(link if has_key else link | {"key": ""}, answered=answered)
        if person.joined:
            assert has_key
            assert not (self.has_token and answered and (real_study or self.waves))
            self.work(person, upto, SLOW_MS)

    @rule()
    def submit_without_coming(self):
        if visit := self.start():
            self.prolific.submit(visit.submission, "NOCODE")

    @precondition(
        lambda self: len(self.prolific.studies) > 1 and self.on_prolific("TIMED-OUT", "RETURNED")
    )
    @rule(who=any_one, submits=st.booleans())
    def take_a_later_study_too(self, who, submits):
        first = pick(self.on_prolific("TIMED-OUT", "RETURNED"), who)
        if first.here and (visit := self.start(first.visit.participant)):
            again = self.come(link_of(visit), visit)
            assert not again.joined
            again.repeats = first
            if submits:
                self.prolific.submit(visit.submission, "NOCODE")

    @precondition(working)
    @rule(who=any_one, times_out=st.booleans())
    def stall(self, who, times_out):
        person = pick(self.working(), who)
        self.fall_silent(participants.c.label == person.browser.label)
        if times_out and person in self.on_prolific("ACTIVE"):
            self.prolific.end(person.visit.submission, "TIMED-OUT")

    def fall_silent(self, who):
        with state.writing(self.study) as writer:
            writer.change_all(who, last_seen_at=now() - timedelta(hours=1))

    @precondition(working)
    @rule(who=any_one, upto=trials_done, submits=st.booleans())
    def carry_on_late(self, who, upto, submits):
        person = pick(self.working(), who)
        person.browser.join()
        self.work(person, upto)
        if submits and person.visit:
            self.prolific.submit(person.visit.submission, "CODE")

    @precondition(lambda self: any(p.here for p in self.world.people))
    @rule(who=any_one, submits=st.booleans())
    def withdraw(self, who, submits):
        person = pick([p for p in self.world.people if p.here], who)
        code, person.withdrew = person.browser.withdraw(), True
        if submits and person.visit:
            self.prolific.submit(person.visit.submission, code)

    @precondition(lambda self: self.on_prolific("ACTIVE", "AWAITING REVIEW"))
    @rule(who=any_one, rejected=st.sampled_from([False, False, True]))
    def return_or_be_rejected(self, who, rejected):
        person = pick(self.on_prolific("ACTIVE", "AWAITING REVIEW"), who)
        rejected &= person in self.on_prolific("AWAITING REVIEW")
        self.prolific.end(person.visit.submission, "REJECTED" if rejected else "RETURNED")

    @rule(days=st.sampled_from([21, 1, 20]))
    def let_days_pass(self, days):
        self.prolific.pass_days(days)
        self.fall_silent(participants.c.status == "started")
        with self.study.write() as db:
            db.execute(
                bonus_lists.update().filter_by(state="sent").values(made_at=now() - timedelta(days))
            )

    @precondition(lambda self: self.prolific.on_their_way)
    @rule()
    def let_minutes_pass(self):
        self.prolific.deliver_bonuses()

    # The experimenter.

    @rule()
    def begin_or_end_a_pilot(self):
        self.piloting = not self.piloting
        close_blocks(self.study, [1, 2])
        open_blocks(self.study, [1] if self.piloting else [1, 2], pilot=self.piloting)

    @precondition(lambda self: len(self.prolific.studies) < 3)
    @rule(reward=st.sampled_from([300, 200, 149]), places=st.integers(1, 4), reply=replies)
    def new_wave(self, reward, places, reply="arrives"):
        """The settings get their last change after the draft is made and priced."""
        terms = {"reward": reward / 100, "title": f"Study {next(self.serials)}"}
        configure(self.study, prolific={"currency": "USD"} if self.drafts else terms)
        if self.drafts:
            publishing.pause(self.study)
            drafts.draft(self.study, places=places, is_further=True)
            early = actions.price(self.study, Spending.PUBLISH)
            configure(self.study, prolific=terms)
            self.accept(early)
            *_, new = self.prolific.studies.values()
            assert new["status"] == "UNPUBLISHED"
            self.waves = list(self.prolific.studies)
            self.spend(Spending.PUBLISH, reply)
            self.spend(Spending.PUBLISH)
            assert (new["status"], new["total_available_places"]) == ("ACTIVE", places)
            assert (new["reward"], new["name"]) == (reward, terms["title"])
        else:
            study = self.prolific.publish_by_hand(offer.entry_link(self.study), places, reward)
            # Only a first arrival tells the server that the study exists, and what it offers.
            visit = self.start(study=study)
            if (person := self.come(link_of(visit), visit)).joined:
                self.work(person, 0, SLOW_MS)

    def snapshot(self, study):
        statuses, export = self.world.statuses(study), self.prolific.export(study)
        return Snapshot(study, statuses, export, next(self.serials))

    def been_here(self, study):
        """The submissions of a Prolific study that the server has a record of."""
        visits = [p.visit for p in self.world.people if p.visit and (p.repeats or p).here]
        return {visit.submission for visit in visits if visit.study == study}

    def sync_and_note(self, *arguments, quick=False):
        """Every sync by token comes through here, including those that come before spending."""
        synced = FROM_API(*arguments, quick=quick)
        if not quick:
            self.world.unseen.clear()
        known = [*self.waves, *self.world.shown]
        studies = [s for s in self.prolific.studies if s in known or self.been_here(s)]
        self.world.note_sync([self.snapshot(study) for study in studies], self.waves)
        return synced

    def can_sync(self):
        return self.has_token and any(
            self.waves or self.world.shown or self.been_here(s) for s in self.prolific.studies
        )

    @precondition(can_sync)
    @rule()
    def sync_by_token(self):
        sync.sync(self.study)

    @rule(wave=any_one, reads=st.sampled_from([True, True, False]))
    def download_an_export(self, wave, reads):
        self.exports.append(self.snapshot(pick(list(self.prolific.studies), wave)))
        if reads:
            self.read_an_old_export(0)

    @precondition(lambda self: self.exports)
    @rule(which=any_one)
    def read_an_old_export(self, which):
        snapshot, path = pick(self.exports, which), self.study.folder / "export.csv"
        path.write_text(snapshot.export)
        if self.been_here(snapshot.study) & snapshot.statuses.keys():
            sync.sync(self.study, path)
            self.world.note_sync([snapshot], self.waves)
        else:
            with pytest.raises(StudyError):
                sync.sync(self.study, path)

    def sync_everything(self):
        if self.can_sync():
            return self.sync_by_token()
        for wave in range(len(self.prolific.studies)):
            self.download_an_export(wave, reads=True)
        return None

    @rule(reward=st.sampled_from([300, 149]), currency=st.sampled_from(["GBP", "USD"]))
    def edit_the_settings(self, reward, currency):
        """Without a draft, the reward in the settings must be Prolific's until someone has come."""
        changes = {"reward": reward / 100} if self.drafts else {}
        configure(self.study, prolific=changes | {"currency": currency, "countries": []})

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

    @precondition(can_sync)
    @rule(spending=st.sampled_from([Spending.BONUS, Spending.APPROVE, Spending.TOP_UP]))
    def ask_a_price(self, spending):
        if spending == Spending.TOP_UP:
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
            return self.spend(Spending.APPROVE, reply)
        self.approval_lists += lists.approval_lists(self.study).items()
        return self.paste_the_approval_lists()

    @rule(by_list=st.booleans(), reply=replies)
    def pay_bonuses(self, by_list, reply="arrives"):
        if self.can_sync() and not by_list:
            return self.spend(Spending.BONUS, reply)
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

    @rule()
    def follow_the_advice(self):
        """Then whoever is still at work drops out, and good participants take each place."""
        self.sync_everything()
        need, study = places_needed(self.study), list(self.prolific.studies)[-1]
        if self.simulated or need is None or need.listing.study_id != study:
            return
        if self.has_token:
            self.spend(Spending.TOP_UP)
        elif need.short:
            self.prolific.raise_places(study, need.places)
            if (
                not self.prolific.restart(study)
                and self.prolific.studies[study]["status"] == "COMPLETED"
            ):
                self.prolific.raise_places(
                    study, self.prolific.studies[study]["total_available_places"] + 1
                )
        for person in self.on_prolific("ACTIVE"):
            if person.here and person.finished:
                self.prolific.submit(person.visit.submission, "CODE")
        self.let_days_pass(1)
        while self.world.lacking():
            visit = self.prolific.start(study=study)
            assert visit, f"Prolific offers no place, after: {need}"
            self.work(person := self.come(link_of(visit), visit), PRACTICE + ITEMS, SLOW_MS)
            self.prolific.submit(visit.submission, person.browser.finish())

    @rule(who=st.integers(0, 1), excluded=st.booleans())
    def import_a_participant(self, who, excluded):
        with self.study.read() as db:
            items = [item for item in main_items(db) if item.block == who + 1]
        rows = [f"lab{who},{item.item_id},A,{SLOW_MS},{'manual' * excluded}" for item in items]
        path = self.study.folder / "trials.csv"
        path.write_text("\n".join(["participant_id,item_id,choice,rt_ms,excluded", *rows]))
        self.lab.cli("-C", self.study.folder, "import", "humans", path, fails=self.simulated)

    @precondition(lambda self: any(p.here for p in self.world.people))
    @rule(who=any_one)
    def erase_someone(self, who):
        person = pick([p for p in self.world.people if p.here], who)
        erase.erase_person(self.study, person.browser.label)
        person.erased = True

    @rule()
    def simulate_or_clear(self):
        if self.simulated:
            simulate.clear(self.study)
            self.simulated = False
            return
        with suppress(StudyError):
            simulate.simulate(self.study, [0.5], [], people=WANTED, seed=1)
            self.simulated = True
        assert not (self.simulated and any(person.here for person in self.world.people))

    @invariant()
    def all_is_well(self):
        self.sound = False
        self.world.check_nobody_is_overpaid()
        self.world.check_workers_are_paid_or_listed()
        self.world.check_advice()
        self.world.check_counts_agree()
        self.sound = True

    def finish_the_study(self):
        """Do as thinkcost says, and in the end every worker whom nobody rejected is paid."""
        self.follow_the_advice()
        self.let_days_pass(1)
        self.sync_everything()
        self.approve(by_list=False)
        self.let_days_pass(21)
        self.sync_everything()
        self.give_up_on_lost_bonuses()
        for which in range(len(self.downloads)):
            self.settle_a_list(which, "by its file")
        self.pay_bonuses(by_list=False)
        self.let_minutes_pass()
        self.sync_everything()
        self.all_is_well()
        for person in set(self.on_prolific("APPROVED", "RETURNED", "TIMED-OUT")):
            earned = person.earned(self.world.reward(person.visit.study))
            assert person.erased or self.prolific.paid[person.visit.participant] >= earned
        assert not {one.state for one in bonuses.bonus_lists(self.study)} & {"out", "sent"}

    def teardown(self):
        if self.sound and sys.exception() is None:
            self.finish_the_study()
        self.study.close()


@pytest.fixture
def new_machine(request, database_url, make_study, cli, prolific, monkeypatch):
    monkeypatch.setattr(scrub, "_PAUSE_S", 0)
    monkeypatch.setattr(response_times, "follow", lambda study: (None, False))
    prolific.checked = False  # the other tests hold these same requests to the OpenAPI file

    def make():
        url = database_url and request.getfixturevalue("new_database")()
        study = make_study(database_url=url, blocks=2, block_size=ITEMS, practice=PRACTICE)
        server = {"public_url": "https://study.example.org"}
        configure(study, design={"people_per_block": WANTED}, server=server)
        prolific.forget_everything()
        return AnyOrder(Lab(study, cli, prolific), monkeypatch)

    return make


def test_pay_places_and_counts_hold_whatever_happens(new_machine):
    options = settings(
        max_examples=SEARCH or 3,
        stateful_step_count=40 if SEARCH else 25,
        derandomize=not SEARCH,
        phases=[Phase.generate],  # shrinking would take hours
    )
    run_state_machine_as_test(new_machine, settings=options)


def test_a_study_in_which_everything_happens(new_machine, database_url):
    """Hypothesis leaves some rules out of each study, so a short search may miss one."""
    machine, whole = new_machine(), PRACTICE + ITEMS
    by_token = [("ask_a_price", Spending.BONUS), ("accept_a_price", 0, "is lost")]
    steps = [
        ("launch", "drafted" if database_url else "by hand", True, [(whole, False, False)]),
        *[("erase_someone", 0)] * (1 if database_url else 2),
        ("simulate_or_clear",),
        ("simulate_or_clear",),
        ("begin_or_end_a_pilot",),
        ("arrive", [(whole, True, False), (3, False, False), (1, False, False)], 0, False),
        ("download_an_export", 0, False),
        ("come_with_made_up_ids", True, True, False, whole),
        ("submit_without_coming",),
        ("stall", 0, True),
        ("withdraw", 2, True),
        ("sync_everything",),
        ("take_lists_away",),
        ("paste_a_list", 0),
        ("edit_the_settings", 300, "GBP"),
        ("carry_on_late", 0, whole, True),
        ("settle_a_list", 0, "by a copy"),
        ("return_or_be_rejected", 1, False),
        ("sync_everything",),
        ("pay_by_hand", 0, 10, True),
        *(by_token if database_url else []),
        ("take_lists_away",),
        ("new_wave", 300, 2, "is lost"),
        ("take_a_later_study_too", 0, True),
        ("import_a_participant", 0, False),
        ("approve", False),
        ("download_an_export", 1, True),
        ("read_an_old_export", -1),
        ("click_again_in_stale_tabs",),
        ("import_a_participant", 0, True),
        ("let_days_pass", 21),
        ("finish_the_study",),
    ]
    for name, *arguments in steps:
        getattr(machine, name)(*arguments)
        machine.all_is_well()
    assert machine.prolific.bonuses
    assert machine.world.approved_for_us
    assert machine.world.lacking() == 0
