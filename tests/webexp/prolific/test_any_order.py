"""All that can happen to a study, in any order. `world` has what must be true after each step.

For a longer search, set THINKCOST_SEARCH to a number of studies, and give `--hypothesis-seed`.
"""

import os
import sys
from contextlib import suppress

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from studydb.db import scrub
from studydb.design.blocks import close_blocks, open_blocks
from studydb.design.items import main_items
from studydb.errors import StudyError
from studydb.operations import response_times
from studydb.operations.response_times import ResponseTimes
from studydb.payments import bonuses
from studydb.payments.prices import Expense
from studydb.payments.recruiting import places_needed
from tests.support.studies import configure
from tests.webexp.prolific.crowd import plans
from tests.webexp.prolific.desk import TYPED_OVER, Desk
from tests.webexp.prolific.lab import Lab, link_of
from tests.webexp.prolific.paymaster import replies
from tests.webexp.prolific.world import (
    ITEMS,
    PRACTICE,
    SLOW_MS,
    WANTED,
)
from thinkcost.analysis.simulation import simulate
from thinkcost.webexp.prolific import actions, drafts, offer, publishing

SEARCH = int(os.environ.get("THINKCOST_SEARCH", "0"))
WAYS = ["drafted", "by hand", "by hand, with a token"]


class AnyOrder(Desk):
    @initialize(how=st.sampled_from(WAYS), pilot=st.booleans(), first=plans)
    def launch(self, how, pilot, first):
        self.drafts, self.has_token = how == "drafted", how != "by hand"
        self.patch.setenv("PROLIFIC_TOKEN", self.prolific.env["PROLIFIC_TOKEN"] * self.has_token)
        self.piloting = pilot
        open_blocks(self.study, [1] if pilot else [1, 2], pilot=pilot)
        self.new_wave(200, 4)
        self.arrive(first, 0, answered=True)
        for tab in TYPED_OVER:
            self.open_a_form(tab)
        self.make_a_download("report")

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
            early = actions.price(self.study, Expense.PUBLISH)
            configure(self.study, prolific=terms)
            self.accept(early)
            *_, new = self.prolific.studies.values()
            assert new["status"] == "UNPUBLISHED"
            self.waves = list(self.prolific.studies)
            self.spend(Expense.PUBLISH, reply)
            self.spend(Expense.PUBLISH)
            assert (new["status"], new["total_available_places"]) == ("ACTIVE", places)
            assert (new["reward"], new["name"]) == (reward, terms["title"])
        else:
            study = self.prolific.publish_by_hand(offer.entry_link(self.study), places, reward)
            # Only a first arrival tells the server that the study exists, and what it offers.
            visit = self.start(study=study)
            if (person := self.come(link_of(visit), visit)).joined:
                self.work(person, 0, SLOW_MS)

    @rule(reward=st.sampled_from([300, 149]), currency=st.sampled_from(["GBP", "USD"]))
    def edit_the_settings(self, reward, currency):
        """Without a draft, the reward in the settings must be Prolific's until someone has come."""
        changes = {"reward": reward / 100} if self.drafts else {}
        configure(self.study, prolific=changes | {"currency": currency, "countries": []})

    @rule()
    def follow_the_advice(self):
        """Then whoever is still at work drops out, and good participants take each place."""
        self.heed_the_warnings()
        heeded = list(filter(self.world.is_synced, self.prolific.studies))
        need, study = places_needed(self.study), list(self.prolific.studies)[-1]
        if self.simulated or need is None or need.listing.study_id != study:
            return
        if self.has_token:
            self.spend(Expense.TOP_UP)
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
        self.pass_days(1, heeded)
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
        self.follow_every_link()
        self.sound = True

    @rule()
    def settle_up(self):
        """Do all that thinkcost says about pay, and everyone then has just what they earned."""
        self.let_days_pass(1)
        self.sync_everything()
        self.give_up_on_lost_bonuses()
        for which in range(len(self.downloads)):
            self.settle_a_list(which, "by its file")
        self.heed_the_warnings()
        self.approve(by_list=False)
        self.pay_bonuses(by_list=False)
        self.let_minutes_pass()
        self.sync_everything()
        self.world.check_everyone_has_just_what_they_earned()
        assert not {one.state for one in bonuses.bonus_lists(self.study)} & {"out", "sent"}

    def finish_the_study(self):
        self.follow_the_advice()
        self.settle_up()
        self.let_days_pass(21)
        self.all_is_well()
        self.world.check_everyone_has_just_what_they_earned()

    def teardown(self):
        if self.sound and sys.exception() is None:
            self.finish_the_study()
        self.study.close()


@pytest.fixture
def new_machine(request, database_url, make_study, cli, prolific, monkeypatch):
    monkeypatch.setattr(scrub, "_PAUSE_S", 0)
    monkeypatch.setattr(response_times, "follow", lambda study: (ResponseTimes(), False))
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
    by_token = [("ask_a_price", Expense.BONUS), ("accept_a_price", 0, "is lost")]
    steps = [
        ("launch", "drafted" if database_url else "by hand", True, [(whole, False, False)]),
        *[("erase_someone", 0)] * (1 if database_url else 2),
        ("simulate_or_clear",),
        ("simulate_or_clear",),
        ("begin_or_end_a_pilot",),
        ("arrive", [(whole, True, False), (3, False, False), (1, False, False)], 0, False),
        ("download_an_export", 0, False),
        ("make_a_download", "export", "a finisher"),
        ("edit_in_a_second_tab", "settings"),
        ("save_a_form", 0),
        ("come_with_made_up_ids", True, True, False, whole),
        ("submit_without_coming",),
        ("stall", 0, True),
        ("withdraw", 2, True),
        ("sync_everything",),
        ("take_lists_away",),
        ("paste_a_list", 0),
        ("edit_the_settings", 300, "GBP"),
        ("save_a_form", 1),
        ("make_a_download", "report"),
        ("set_aside_or_reinstate", 0),
        ("make_a_download", "export", "a new rule"),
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
        ("let_days_pass", 21, False),
        ("arrive", [(3, False, False), (whole, False, False)], 0, True),
        ("make_a_download", "report", "an erasure"),
        ("withdraw", 0, True),
        ("finish_the_study",),
    ]
    for name, *arguments in steps:
        getattr(machine, name)(*arguments)
        machine.all_is_well()
    assert machine.prolific.bonuses
    assert machine.world.approved_for_us
    assert machine.world.lacking() == 0
