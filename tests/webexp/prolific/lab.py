"""An experimenter's study, and participants who come to it from the stand-in."""

import re
from urllib.parse import parse_qsl, urlsplit

from studydb.db import log
from studydb.participants.places import places
from studydb.participants.record import by_label
from studydb.payments import pay
from tests.support.participant import Participant, instructed_side
from thinkcost.webexp.app import create_app


def link_of(visit):
    return dict(parse_qsl(urlsplit(visit.url).query))


class Recruit(Participant):
    """A participant who holds a submission on the stand-in."""

    def __init__(self, client, prolific, visit):
        assert visit, "Prolific offers no place"
        super().__init__(client, link_of(visit))
        self.prolific, self.visit, self.pid = prolific, visit, visit.participant

    def answer_half(self):
        """The two practice trials, and five of the ten main ones."""
        unscored = [n for n, trial in enumerate(self.arrive().due) if not instructed_side(trial)]
        return self.answer(unscored[2 + 5])

    def complete(self, **how):
        return self.submit(self.take_part(**how))

    def submit(self, code):
        self.prolific.submit(self.visit.submission, code)
        return self

    def end(self, status):
        self.prolific.end(self.visit.submission, status)
        return self


class Lab:
    def __init__(self, study, cli, prolific):
        self.study, self.cli, self.prolific, self.app = study, cli, prolific, create_app(study)

    def run(self, *args, **options):
        return self.cli("-C", self.study.folder, *args, **options).output

    def launch(self, count, *options):
        self.run("prolific", "draft", "--places", count, *options)
        self.run("prolific", "publish", "--yes")
        return self

    def publish_by_hand(self, places):
        """Gives the Prolific study's id."""
        url = re.search(r"Study URL: +(\S+)", self.run("prolific", "link"))[1]
        return self.prolific.publish_by_hand(url, places, self.study.settings.prolific.reward_cents)

    def read_export(self, text, **options):
        path = self.study.folder / "export.csv"
        path.write_text(text)
        return self.run("prolific", "sync", path, **options)

    def record(self, text, *options, name="mine.csv"):
        """Record bonuses from a file outside payments/."""
        (self.study.folder / name).write_text(text)
        return self.run("prolific", "paid", self.study.folder / name, *options)

    def recruit(self, participant=None, study=None):
        visit = self.prolific.start(participant, study)
        return Recruit(self.app.test_client(), self.prolific, visit)

    def stranger(self, link=None):
        """Somebody who has the link's key, but whom Prolific didn't send."""
        return Participant(self.app.test_client(), link)

    def row(self, person):
        with self.study.read() as db:
            return by_label(db, person.label)

    def total(self, count):
        return sum(getattr(block, count) for block in places(self.study))

    def debts(self):
        """Whoever has worked and is not paid, with the route and the cents owed."""
        unpaid = pay.accounts(self.study, *pay.OWED, *pay.UNPAYABLE)
        return {account.label: (account.route, account.cents) for account in unpaid}

    def logged(self, *actions):
        with self.study.read() as db:
            return [(entry.action, entry.detail) for entry in log.entries(db, *actions)]
