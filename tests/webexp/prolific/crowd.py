"""The state machine's first part: what participants do, and how syncs bring the news."""

import itertools
from datetime import timedelta

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    precondition,
    rule,
)

from studydb.db.tables import bonus_lists, now, participants
from studydb.errors import StudyError
from studydb.operations import password
from studydb.participants import state
from studydb.payments import pay
from tests.support.participant import Participant, prolific_link
from tests.webexp.admin.lab import Dashboard
from tests.webexp.prolific.lab import link_of
from tests.webexp.prolific.world import (
    FAST_MS,
    ITEMS,
    PRACTICE,
    SLOW_MS,
    Person,
    Snapshot,
    World,
)
from thinkcost.webexp.prolific import sync

FROM_API = sync.from_api
any_one = st.integers(0, 999)  # an index, taken modulo the choices
trials_done = st.sampled_from([PRACTICE + ITEMS] * 3 + [0, 1, 3])
# How far each newcomer gets, whether they rush, and whether they forget to submit.
plans = st.lists(st.tuples(trials_done, st.booleans(), st.booleans()), min_size=2, max_size=4)


def pick(choices, index):
    return choices[-1 - index % len(choices)]


class Crowd(RuleBasedStateMachine):
    def __init__(self, lab, monkeypatch):
        super().__init__()
        self.lab, self.study, self.prolific, self.patch = lab, lab.study, lab.prolific, monkeypatch
        self.client, self.admin = lab.app.test_client(), Dashboard(lab.app)
        self.password = password.renew(self.study)
        with self.admin.client.session_transaction() as session:
            session["token"] = password.sign_in(self.study, self.password)
        self.world = World(self.study, self.prolific, self.admin)
        self.serials, self.exports, self.workless = itertools.count(), [], []
        self.downloads, self.approval_lists, self.prices, self.accepted = [], [], [], set()
        monkeypatch.setattr(sync, "from_api", self.sync_and_note)
        self.waves, self.simulated, self.sound = [], False, False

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

    @rule()
    def heed_the_warnings(self):
        """Have each submission returned that thinkcost says approval would overpay."""
        self.workless = []
        self.sync_everything()
        unearned = [one for account in pay.accounts(self.study) for one in account.unearned]
        for one in (named := [*self.workless, *unearned]):
            self.prolific.end(one.submission_id, "RETURNED")
        if named:
            self.sync_everything()

    @rule(days=st.sampled_from([21, 1, 20]), heeds=st.booleans())
    def let_days_pass(self, days, heeds=True):
        if heeds:
            self.heed_the_warnings()
        # Nothing warns of a Prolific study that can't be synced, as nobody from it is stored.
        self.pass_days(
            days, [s for s in self.prolific.studies if heeds and self.world.is_synced(s)]
        )

    def pass_days(self, days, heeded):
        """`heeded` has the Prolific studies in which nobody may then be overpaid."""
        approved = len(self.prolific.payments)
        self.prolific.pass_days(days)
        for row in map(self.prolific.submissions.get, self.prolific.payments[approved:]):
            pid = row["participant_id"]
            if row["study"] not in heeded and self.prolific.paid[pid] > self.world.earned(pid):
                self.world.left_in_review.add(pid)
        self.fall_silent(participants.c.status == "started")
        with self.study.write() as db:
            db.execute(
                bonus_lists.update().filter_by(state="sent").values(made_at=now() - timedelta(days))
            )

    @precondition(lambda self: self.prolific.on_their_way)
    @rule()
    def let_minutes_pass(self):
        self.prolific.deliver_bonuses()

    # Syncs.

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
        self.workless += synced.workless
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
            self.workless += sync.sync(self.study, path).workless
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
