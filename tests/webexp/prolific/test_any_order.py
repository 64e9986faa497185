"""All that can happen to a study, in any order. `world` has what must be true after each step.

For a longer search, set THINKCOST_SEARCH to a number of studies, and give `--hypothesis-seed`.
"""

import itertools
import os
import sys
from contextlib import suppress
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
from studydb.db.tables import now, participants
from studydb.design.blocks import close_blocks, open_blocks
from studydb.design.items import main_items
from studydb.errors import StudyError
from studydb.operations import erase, password, response_times
from studydb.participants import state
from studydb.payments import lists
from studydb.payments.pay import Route
from studydb.payments.recruiting import places_needed
from tests.support.participant import Participant, prolific_link
from tests.support.studies import configure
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
from thinkcost.webexp.prolific import actions, offer, sync
from thinkcost.webexp.prolific.actions import Spending

SEARCH = int(os.environ.get("THINKCOST_SEARCH", "0"))
any_one = st.integers(0, 999)  # an index, taken modulo the choices
trials_done = st.sampled_from([PRACTICE + ITEMS] * 3 + [0, 1, 3])
# How far each newcomer gets, whether they rush, and whether they forget to submit.
plans = st.lists(st.tuples(trials_done, st.booleans(), st.booleans()), min_size=2, max_size=4)
WAYS = ["drafted", "by hand", "by hand, with a token"]


def pick(choices, index):
    return choices[-1 - index % len(choices)]


class Recruiting(RuleBasedStateMachine):
    def __init__(self, lab, monkeypatch):
        super().__init__()
        self.lab, self.study, self.prolific, self.patch = lab, lab.study, lab.prolific, monkeypatch
        self.client, admin = lab.app.test_client(), lab.app.test_client()
        with admin.session_transaction() as session:
            session["token"] = password.sign_in(self.study, password.renew(self.study))
        self.world = World(self.study, self.prolific, admin)
        self.serials, self.exports, self.tabs, self.quotes = itertools.count(), [], [], []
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

    # The experimenter.

    @rule()
    def begin_or_end_a_pilot(self):
        self.piloting = not self.piloting
        close_blocks(self.study, [1, 2])
        open_blocks(self.study, [1] if self.piloting else [1, 2], pilot=self.piloting)

    @precondition(lambda self: len(self.prolific.studies) < 3)
    @rule(reward=st.sampled_from([300, 200, 149]), places=st.integers(1, 4))
    def new_wave(self, reward, places):
        configure(self.study, prolific={"reward": reward / 100})
        if self.drafts:
            actions.pause(self.study)
            actions.draft(self.study, places=places, new_wave=True)
            self.spend(Spending.PUBLISH)
            self.waves = list(self.prolific.studies)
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

    def note_api_sync(self):
        known = [*self.waves, *self.world.shown]
        studies = [s for s in self.prolific.studies if s in known or self.been_here(s)]
        self.world.note_sync([self.snapshot(study) for study in studies], self.waves)

    def can_sync(self):
        return self.has_token and any(
            self.waves or self.world.shown or self.been_here(s) for s in self.prolific.studies
        )

    @precondition(can_sync)
    @rule()
    def sync_by_token(self):
        sync.sync(self.study)
        self.note_api_sync()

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

    def spend(self, spending):
        quote = actions.quote(self.study, spending)
        if not isinstance(quote, str):
            before = self.prolific.paid.total()
            actions.carry_out(self.study, quote.token)
            assert self.prolific.paid.total() - before <= quote.cents
            self.quotes.append(quote)

    @rule(by_list=st.booleans())
    def approve(self, by_list):
        before = len(self.prolific.payments)
        if by_list or not self.can_sync():
            for listed in lists.pay_lists(self.study, Route.APPROVE):
                self.prolific.approve_list(listed.study_id, listed.text)
        else:
            self.spend(Spending.APPROVE)
            self.note_api_sync()
        self.world.approved_for_us.update(self.prolific.payments[before:])

    @rule(syncs=st.booleans(), from_file=st.booleans(), misclicks=st.booleans())
    def pay_bonuses(self, syncs, from_file, misclicks):
        if syncs:
            self.sync_everything()
        for listed in lists.pay_lists(self.study, Route.BONUS) * misclicks:
            noted = lists.record_bonuses(self.study, listed.text, listed.stamp)
            lists.undo_bonuses(self.study, noted.receipt)
        for path, listed in lists.write_lists(self.study).items():
            if listed.route == Route.BONUS:
                before = self.prolific.paid.copy()
                self.prolific.pay_bonuses(listed.study_id, path.read_text())
                self.world.bonuses += self.prolific.paid - before
                if from_file:
                    lists.record_bonus_file(self.study, path)
                else:
                    lists.record_bonuses(self.study, listed.text, listed.stamp)
                assert not path.exists()
                self.tabs.append(listed)

    @precondition(lambda self: self.tabs or self.quotes)
    @rule()
    def click_again_in_stale_tabs(self):
        for listed in self.tabs:
            assert lists.record_bonuses(self.study, listed.text, listed.stamp).people == 0
        for quote in self.quotes:
            with pytest.raises(StudyError, match="Nothing was spent"):
                actions.carry_out(self.study, quote.token)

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
        self.pay_bonuses(syncs=True, from_file=True, misclicks=False)
        self.all_is_well()
        for person in set(self.on_prolific("APPROVED", "RETURNED", "TIMED-OUT")):
            earned = person.earned(self.world.reward(person.visit.study))
            assert person.erased or self.prolific.paid[person.visit.participant] >= earned

    def teardown(self):
        if self.sound and sys.exception() is None:
            self.finish_the_study()
        self.study.close()


@pytest.fixture
def new_machine(request, database_url, make_study, cli, prolific, monkeypatch):
    monkeypatch.setattr(scrub, "_PAUSE_S", 0)
    monkeypatch.setattr(response_times, "follow", lambda study: None)
    prolific.checked = False  # the other tests hold these same requests to the OpenAPI file

    def make():
        url = database_url and request.getfixturevalue("new_database")()
        study = make_study(database_url=url, blocks=2, block_size=ITEMS, practice=PRACTICE)
        server = {"public_url": "https://study.example.org"}
        configure(study, design={"people_per_block": WANTED}, server=server)
        prolific.forget_everything()
        return Recruiting(Lab(study, cli, prolific), monkeypatch)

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
        ("pay_bonuses", True, False, True),
        ("carry_on_late", 0, whole, True),
        ("return_or_be_rejected", 1, False),
        ("new_wave", 300, 2),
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
    assert machine.world.bonuses
    assert machine.world.approved_for_us
    assert machine.world.lacking() == 0
