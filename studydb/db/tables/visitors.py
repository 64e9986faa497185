"""Participants who came by a link. This is the one table that holds their recruiter's ids."""

from sqlalchemy import Column, ForeignKey, Table, Text

from studydb.db.tables.base import metadata

visitors = Table(
    "visitors",
    metadata,
    Column("participant", ForeignKey("participants.id", ondelete="CASCADE"), primary_key=True),
    Column("browser_hash", Text, nullable=False, unique=True),  # of the token their browser keeps
    Column("recruiter_id", Text),  # none if the link has no id, or once ids are dropped
    Column("id_hash", Text, unique=True),  # it outlives the id, and still keeps returners out
)
