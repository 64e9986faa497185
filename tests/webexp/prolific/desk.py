"""The state machine's third part: an experimenter who leaves forms and links open in many tabs."""

import re
import tomllib
from dataclasses import dataclass

import tomlkit
from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from studydb.operations import erase, outputs
from studydb.participants import roster
from studydb.payments import pay
from tests.support.studies import configure
from tests.webexp.admin.lab import form_of, participants_in, quick_reports, run_commands_here, words
from tests.webexp.prolific.crowd import any_one, pick
from tests.webexp.prolific.paymaster import Paymaster
from tests.webexp.prolific.world import ITEMS, PRACTICE

# What is typed over in each tab of the editor: a file, or a setting.
TYPED_OVER = {
    "consent": "consent.md",
    "debrief": "debrief.md",
    "task": "task.question",
    "terms": "prolific.description",
    "settings": "prolific.title",
}
FILES = {"export": "export.zip", "report": "report.html"}
MEANWHILE = ["nothing", "a finisher", "an erasure", "an exclusion", "a new rule"]


@dataclass(frozen=True)
class Form:
    """A tab of the editor, as it was when it was opened."""

    tab: str
    fields: dict
    seen: dict


class Desk(Paymaster):
    def __init__(self, lab, monkeypatch):
        super().__init__(lab, monkeypatch)
        self.forms, self.links, self.rule_of = [], set(), {}

    # The editor.

    def saved(self):
        """The study's files, and each setting that one of them has."""
        names = ("consent.md", "debrief.md", "study.toml")
        found = {name: (self.study.folder / name).read_text().strip() for name in names}
        for section, values in tomllib.loads(found["study.toml"]).items():
            if isinstance(values, dict):
                found |= {f"{section}.{name}": value for name, value in values.items()}
        return found

    @rule(tab=st.sampled_from(list(TYPED_OVER)))
    def open_a_form(self, tab):
        page = self.admin.get(f"/admin/words?tab={tab}")
        self.forms.append(Form(tab, form_of(page, "/words"), self.saved()))

    @rule(tab=st.sampled_from(list(TYPED_OVER)))
    def edit_in_a_second_tab(self, tab):
        self.open_a_form(tab)
        self.save_a_form(0)

    @precondition(lambda self: self.forms)
    @rule(which=any_one)
    def save_a_form(self, which):
        """It stays open, as it would for someone who presses Back."""
        form, before = pick(self.forms, which), self.saved()
        name, text = TYPED_OVER[form.tab], f"Text {next(self.serials)}."
        if form.tab == "settings":
            document = tomlkit.parse(form.seen["study.toml"])
            document["prolific"]["title"] = text
            shown, typed = ["study.toml"], {"content": tomlkit.dumps(document)}
        elif name in form.fields:
            shown, typed = form.fields, {name: text}
        else:
            shown, typed = [name], {"content": text}
        typed |= {"sure": "yes", "password": self.password}
        page = self.admin.post("/words", **form.fields | typed)
        self.study.refresh()

        after = self.saved()
        changed = {key for key in before | after if before.get(key) != after.get(key)}
        assert changed <= {name, "study.toml"}, "an old form undid another edit"
        if changed:
            assert form.seen.get(name) == before.get(name), "it overwrote a text that it never saw"
            assert (after[name], "Saved in" in words(page)) == (text, True)
        else:
            assert any(form.seen.get(key) != before.get(key) for key in shown), words(page)
            assert "This form is out of date" in words(page)
            assert text in str(form_of(page, "/words")), "what was typed is lost"

    # What outdates a report or an export.

    def present(self):
        return [person for person in self.world.people if person.here]

    @precondition(present)
    @rule(who=any_one)
    def erase_someone(self, who):
        person = pick(self.present(), who)
        account = pay.account(self.study, person.browser.label)
        if person.visit and account.route in (*pay.OWED, *pay.UNPAYABLE):  # as `erase` warns
            self.world.erased_unpaid.add(person.visit.participant)
        erase.erase_person(self.study, person.browser.label)
        person.erased = True

    def known_to_prolific(self):
        """No sync sets any of these aside, so the experimenter's reasons are the only ones."""
        return [p for p in self.present() if p.confirmed or self.world.as_shown(p.visit)]

    @precondition(known_to_prolific)
    @rule(who=any_one)
    def set_aside_or_reinstate(self, who):
        person = pick(self.known_to_prolific(), who)
        person.set_aside = not person.set_aside
        if person.set_aside:
            roster.set_aside(self.study, person.browser.label, "A friend helped.")
        else:
            roster.reinstate(self.study, person.browser.label)

    @rule()
    def change_a_rule(self):
        self.world.keeps_rushers = not self.world.keeps_rushers
        configure(self.study, exclusions={"min_ms_per_word": 1 if self.world.keeps_rushers else 50})

    # Reports and exports.

    @rule(kind=st.sampled_from(list(FILES)), meanwhile=st.sampled_from(MEANWHILE), who=any_one)
    def make_a_download(self, kind, meanwhile="nothing", who=0):
        """`meanwhile` happens once the data are read."""

        def happen():
            if meanwhile == "a finisher":
                self.arrive([(PRACTICE + ITEMS, False, False)], 0, answered=True)
            elif meanwhile == "an erasure" and self.present():
                self.erase_someone(who)
            elif meanwhile == "an exclusion" and self.known_to_prolific():
                self.set_aside_or_reinstate(who)
            elif meanwhile == "a new rule":
                self.change_a_rule()

        run_commands_here(self.patch)
        quick_reports(self.patch, happen)
        if kind == "export":
            run = outputs.run_command
            self.patch.setattr(outputs, "run_command", lambda *given: (run(*given), happen()))
        self.rule_of[kind] = self.world.keeps_rushers
        assert "failed" not in words(self.admin.post(f"/results/{kind}", sure="yes"))
        offered = self.offered().get(kind)
        if meanwhile in ("nothing", "a finisher"):
            assert offered, "it is of no use during a live study"
            assert self.follow(kind, offered)

    @rule()
    def open_the_results(self):
        self.offered()

    def offered(self):
        """Give the Results page's link for each kind of download, and keep it."""
        page = self.admin.get("/admin/results").text
        links = {kind: re.search(rf'"([^"]*/{name}[^"]*)"', page) for kind, name in FILES.items()}
        offered = {kind: found[1] for kind, found in links.items() if found}
        self.links.update(offered.items())
        return offered

    def follow(self, kind, link):
        """Check whatever a link hands out, and tell whether it handed out anything."""
        with self.admin.get(link) as reply:
            if reply.status_code != 200:
                assert reply.status_code in (303, 410)
                return False
            held = participants_in(reply.data)
        assert self.rule_of[kind] == self.world.keeps_rushers, "it was made under another rule"
        self.world.check_download(
            held, is_export=kind == "export", as_current="interim" not in link
        )
        return True

    def follow_every_link(self):
        """Each that the Results page has ever shown, as if its tab had stayed open."""
        for kind, link in sorted(self.links):
            self.follow(kind, link)
