"""What really happened in a study, kept apart from thinkcost, and what must then be true of it.

Money comes from the stand-in's ledger, work from what the participants sent, and counts from plain
SQL on the rows. None of it calls the code that it checks.
"""

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from fractions import Fraction

from sqlalchemy import DateTime, text

from studydb import frames
from studydb.operations.status import status
from studydb.payments import pay
from studydb.payments.recruiting import places_needed
from tests.support.participant import instructed_side

PRACTICE, ITEMS, WANTED = 1, 4, 2
SLOW_MS, FAST_MS = 6000, 400
SPENT = ("AWAITING REVIEW", "APPROVED")


@dataclass(eq=False)
class Person:
    browser: object  # a scripted participant
    visit: object = None  # none for made-up ids
    repeats: object = None  # their earlier self, if this is a further submission
    rt_ms: int = SLOW_MS
    joined: bool = False
    confirmed: bool = False  # by Prolific, on arrival
    withdrew: bool = False
    erased: bool = False
    set_aside: bool = False  # by the experimenter
    unlisted: bool = False  # a sync has looked for them in vain

    @property
    def here(self):
        return self.joined and not self.erased

    @property
    def scored(self):
        """The positions of their practice and main trials."""
        return [t["position"] for t in self.browser.session["trials"] if not instructed_side(t)]

    @property
    def finished(self):
        return self.joined and not self.browser.due and not self.withdrew

    def earned(self, reward):
        if not (self.joined and self.browser.saved):
            return 0
        answered = len(self.browser.saved & set(self.scored[PRACTICE:]))
        return math.ceil(reward * (Fraction(1, 5) + Fraction(4 * answered, 5 * ITEMS)))


@dataclass(frozen=True)
class Snapshot:
    """One Prolific study's submissions at one time."""

    study: str
    statuses: dict
    export: str
    serial: int


@dataclass
class World:
    study: object
    prolific: object
    dashboard: object  # a signed-in client
    people: list = field(default_factory=list)
    shown: dict = field(default_factory=dict)  # by Prolific study, the newest snapshot synced
    # Cents paid by hand and not recorded, by Prolific id, that no sync has had a chance to see.
    unseen: Counter = field(default_factory=Counter)
    approved_for_us: set = field(default_factory=set)  # submissions; the rest approved themselves
    # The Prolific ids for which the experimenter went against a warning, by erasing someone who
    # was unpaid, or by leaving a submission in review until Prolific approved it by itself.
    erased_unpaid: set = field(default_factory=set)
    left_in_review: set = field(default_factory=set)
    keeps_rushers: bool = False

    def reward(self, study):
        return self.prolific.studies[study]["reward"]

    def statuses(self, study):
        return {row["id"]: row["status"] for row in self.prolific.of(study)}

    def is_synced(self, study):
        return study in self.shown and self.shown[study].statuses == self.statuses(study)

    def as_shown(self, visit):
        snapshot = visit and self.shown.get(visit.study)
        return snapshot.statuses.get(visit.submission) if snapshot else None

    def note_sync(self, snapshots, ours):
        """`ours` has the Prolific studies that thinkcost has cause to know."""
        looked_at = set()
        for new in snapshots:
            old = self.shown.get(new.study)
            if old is None or old.serial < new.serial or old.statuses == new.statuses:
                self.shown[new.study] = max(old or new, new, key=lambda one: one.serial)
                looked_at.add(new.study)
        for person in self.people:
            named = person.browser.link["STUDY_ID"]
            if self.as_shown(person.visit) or person.confirmed:
                person.unlisted = False
            elif person.here and (named in looked_at or named not in {*ours, *self.shown}):
                person.unlisted = True

    def count_afresh(self):
        """By block and kind of count, from the rows."""
        query = text(
            """SELECT label, block, status, returned, released, set_aside, last_seen_at,
                   (SELECT min(rt_ms) FROM trials WHERE participant = p.id) AS fastest,
                   (SELECT count(marked) FROM trials WHERE participant = p.id) AS marked
            FROM participants AS p WHERE kind IN ('prolific', 'imported', 'simulated')"""
        ).columns(last_seen_at=DateTime)
        recently = datetime.now(UTC).replace(tzinfo=None) - timedelta(minutes=10)
        counts, usable = Counter(), set()
        with self.study.read() as db:
            for row in db.execute(query):
                out = row.returned or row.set_aside
                rushed = row.fastest == FAST_MS and not self.keeps_rushers
                if row.status == "completed" and (out or row.marked or rushed):
                    counts["excluded", row.block] += 1
                elif row.status == "completed":
                    counts["usable", row.block] += 1
                    usable.add(row.label)
                elif row.status == "started" and not (out or row.released):
                    counts["under_way", row.block] += row.last_seen_at > recently
        return +counts, usable

    def lacking(self):
        counts, _ = self.count_afresh()
        with self.study.read() as db:
            opened = db.scalars(text("SELECT number FROM blocks WHERE state = 'open'")).all()
        return sum(max(0, WANTED - counts["usable", block]) for block in opened)

    def workers(self, pid):
        return [p for p in self.people if p.joined and p.visit and p.visit.participant == pid]

    def earned(self, pid):
        return sum(person.earned(self.reward(person.visit.study)) for person in self.workers(pid))

    def check_everyone_has_just_what_they_earned(self):
        """By the ledger, once the experimenter has done all that thinkcost says."""
        rows = self.prolific.submissions
        for pid in {row["participant_id"] for row in rows.values()}:
            paid, earned, workers = self.prolific.paid[pid], self.earned(pid), self.workers(pid)
            is_rejected = any(rows[p.visit.submission]["status"] == "REJECTED" for p in workers)
            assert paid >= earned or is_rejected or pid in self.erased_unpaid, "underpaid"
            assert paid <= earned or pid in self.left_in_review, "overpaid"
        real = {person.browser.label for person in self.people if person.here and person.visit}
        assert not real & {account.label for account in pay.owed(self.study)}

    def check_nobody_is_overpaid(self):
        rows = self.prolific.submissions
        for pid, paid in self.prolific.paid.items():
            if pid not in self.left_in_review:
                assert paid <= self.earned(pid), "paid more than they earned"
                continue
            workers = self.workers(pid)
            own = [person.visit.submission for person in workers]
            offered = sum(self.reward(person.visit.study) for person in workers)
            theirs = [s for s in self.prolific.payments if rows[s]["participant_id"] == pid]
            cents = {s: self.reward(rows[s]["study"]) for s in theirs}
            ours = sum(cents[s] for s in theirs if s in self.approved_for_us)
            assert self.prolific.bonuses[pid] + ours <= self.earned(pid), "we overpaid them too"
            # Prolific pays by itself for any other submission that is left in review.
            other = sum(cents[s] for s in theirs if s not in own and s not in self.approved_for_us)
            assert paid - other <= offered, "paid twice"

    def check_workers_are_paid_or_listed(self):
        listed = {one.label: one for one in pay.accounts(self.study, *pay.OWED, *pay.UNPAYABLE)}
        synced = all(map(self.is_synced, self.shown))
        for person in filter(lambda person: person.here, self.people):
            account = listed.pop(person.browser.label, None)
            if person.visit is None:
                assert not (account and account.route in ("approve", "bonus", "listed", "sent"))
                continue
            pid, earned = person.visit.participant, person.earned(self.reward(person.visit.study))
            if account is None:
                assert self.prolific.paid[pid] >= earned, "neither paid nor listed"
            elif account.route == "rejected":
                assert self.as_shown(person.visit) == "REJECTED"
            elif account.route == "unknown":
                assert person.unlisted
            elif account.route in ("listed", "sent"):  # nobody can know yet whether it is paid
                assert account.cents >= earned - self.prolific.paid[pid]
            else:
                known = self.prolific.bonuses[pid] - self.unseen[pid]
                assert earned - self.prolific.paid[pid] <= account.cents <= earned - known
                has_others = (
                    sum(bool(p.visit) and p.visit.participant == pid for p in self.people) > 1
                )
                if (
                    synced
                    and self.as_shown(person.visit)
                    and not has_others
                    and not self.unseen[pid]
                ):
                    assert account.cents == earned - self.prolific.paid[pid]
        assert not listed, "nobody else is owed"

    def check_advice(self):
        """Just right for what the syncs have shown. An erasure can only make it more."""
        need, newest = places_needed(self.study), list(self.prolific.studies)[-1]
        if need is None:
            assert newest not in self.shown or self.has_sent_only_pilots(newest)
            return
        study = need.listing.study_id
        assert study == newest or newest not in self.shown
        assert sum(need.short.values()) == self.lacking()
        if not need.short:
            return
        shown = self.shown[study].statuses
        theirs = [person for person in self.people if person.browser.link["STUDY_ID"] == study]
        about_to_submit = sum(
            p.finished and p.here and not p.unlisted and self.as_shown(p.visit) in (None, "ACTIVE")
            for p in theirs
        )
        right = sum(one in SPENT for one in shown.values()) + about_to_submit + self.lacking()
        assert need.places >= right
        if need.listing.status != "COMPLETED" and not any((p.repeats or p).erased for p in theirs):
            assert need.places == right
        assert need.listing.name in str(need)

    def has_sent_only_pilots(self, study):
        query = text(
            """SELECT DISTINCT kind FROM participants
            JOIN submissions ON participant = participants.id WHERE study_id = :study"""
        )
        with self.study.read() as db:
            return db.scalars(query, {"study": study}).all() == ["pilot"]

    def check_counts_agree(self):
        counts, usable = self.count_afresh()
        now = status(self.study)
        kinds = ("usable", "under_way", "excluded")
        assert +Counter({(k, b.block): getattr(b, k) for b in now.blocks for k in kinds}) == counts
        owed = re.findall(r'data-count="owed"[^>]*>\s*(\d+)', self.dashboard.get("/admin/pay").text)
        assert now.owed == sum(map(int, owed)) == len(pay.owed(self.study))

        page = self.dashboard.get("/admin/").text
        found = re.findall(r'data-count="(usable|under-way|excluded)-(\d+)"[^>]*>\s*(\d+)', page)
        assert +Counter({(k.replace("-", "_"), int(b)): int(n) for k, b, n in found}) == counts

        trials = frames.load_trials(self.study)
        analysed = set(trials["participant_id"][trials["excluded"] == ""])
        assert analysed == usable
        for person in filter(lambda person: person.here, self.people):
            if person.unlisted or person.withdrew or self.as_shown(person.visit) == "RETURNED":
                assert person.browser.label not in analysed
        with self.study.read() as db:
            aside = set(db.scalars(text("SELECT label FROM participants WHERE set_aside <> ''")))
        here = [person for person in self.people if person.here]
        assert aside == {p.browser.label for p in here if p.unlisted or p.set_aside}

    def check_download(self, held, *, is_export, as_current):
        """`held` has each label in it, with the reason why it is excluded."""
        for person in self.people:
            has_left = person.withdrew or self.as_shown(person.visit) == "RETURNED"
            if person.erased or (person.joined and has_left and is_export):
                assert person.browser.label not in held, "it holds someone who must be left out"
        with self.study.read() as db:
            pilots = set(db.scalars(text("SELECT label FROM participants WHERE kind = 'pilot'")))
        counted = {label for label, reason in held.items() if not reason} - pilots
        _, usable = self.count_afresh()
        assert counted <= usable, "it counts someone who is excluded"
        assert counted == usable or not as_current, "it lacks someone, and doesn't say so"
