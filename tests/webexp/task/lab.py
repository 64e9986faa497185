"""A study with its blocks open, and quick looks into its database."""

from sqlalchemy import select

from studydb.db import tables as t
from studydb.design.blocks import open_blocks
from studydb.participants.places import places
from tests.support.participant import Participant
from tests.support.server import wait_until
from tests.support.studies import configure
from thinkcost.webexp.app import create_app


class Lab:
    def __init__(self, study, **sections):
        configure(study, **sections)
        self.study, self.app = study, create_app(study)
        self.client = self.app.test_client()
        open_blocks(study, [block.block for block in places(study)])

    def newcomer(self, link=None, **options):
        return Participant(self.client, link, **options)

    def rows(self, table, *where):
        with self.study.read() as db:
            return db.execute(select(table).where(*where).order_by(*table.primary_key)).all()

    def people(self):
        return self.rows(t.participants)

    def person(self, participant):
        (row,) = self.rows(t.participants, t.participants.c.label == participant.label)
        return row

    def trials(self, at_least=0):
        """Waits for them, since the page saves in the background."""
        wait_until(lambda: len(self.rows(t.trials)) >= at_least)
        return self.rows(t.trials)

    def taken(self):
        return [block.taken for block in places(self.study)]
