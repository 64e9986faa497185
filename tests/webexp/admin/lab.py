"""An experimenter's study, its dashboard, and people who come to it from the stand-in."""

import html
import re
from urllib.parse import parse_qsl, urlsplit

from sqlalchemy import select

from studydb.db import log
from studydb.db.tables import participants
from studydb.participants.places import places
from studydb.payments import pay
from tests.support.participant import Participant
from thinkcost.webexp.app import create_app


def link_of(visit):
    return dict(parse_qsl(urlsplit(visit.url).query))


def words(response):
    """What a page says, without its tags."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


class Recruit(Participant):
    """A participant who holds a submission on the stand-in."""

    def __init__(self, client, prolific, participant=None, **device):
        self.prolific, self.visit = prolific, prolific.start(participant)
        assert self.visit, "Prolific offers no place"
        super().__init__(client, link_of(self.visit), **device)
        self.pid = self.visit.participant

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
        self.study, self.cli, self.prolific = study, cli, prolific
        self.app = create_app(study, reliability=lambda trials: len(trials) / 100)

    def run(self, *args, **options):
        return self.cli("-C", self.study.folder, *args, **options).output

    def launch(self, count):
        self.run("prolific", "draft", "--places", count)
        self.run("prolific", "publish", "--yes")
        return self

    def recruit(self, participant=None, **device):
        return Recruit(self.app.test_client(), self.prolific, participant, **device)

    def stranger(self, link=None):
        """Somebody whom Prolific didn't send."""
        return Participant(self.app.test_client(), link)

    def row(self, person):
        with self.study.read() as db:
            return db.execute(select(participants).filter_by(label=person.label)).one()

    def total(self, count):
        return sum(getattr(block, count) for block in places(self.study))

    def debts(self):
        return {debt.label: (debt.route, debt.cents) for debt in pay.owed(self.study)}

    def logged(self, *actions):
        with self.study.read() as db:
            return [(entry.action, entry.detail) for entry in log.entries(db, *actions)]


class Dashboard:
    def __init__(self, app):
        self.client = app.test_client()
        self.get = self.client.get

    def token(self):
        return re.search(r'name="csrf_token" value="(.*?)"', self.get("/admin/sign-in").text)[1]

    def post(self, path, **form):
        form = {"csrf_token": self.token()} | form
        return self.client.post(f"/admin{path}", data=form, follow_redirects=True)

    def signed_in(self, password):
        assert self.post("/sign-in", password=password).request.path.rstrip("/") == "/admin"
        return self
