"""What Prolific knows of the study. `submissions` is the one table that holds people's ids."""

from sqlalchemy import Column, ForeignKey, Integer, Table, Text

from studydb.db.tables.base import metadata

submissions = Table(
    "submissions",
    metadata,
    Column("id", Integer, primary_key=True),
    # None for a known person's second submission.
    Column("participant", ForeignKey("participants.id"), unique=True),
    # Keyed hashes outlive the ids, and still keep returners out.
    Column("person_hash", Text, nullable=False, index=True),
    Column("submission_hash", Text, nullable=False, unique=True),
    Column("prolific_pid", Text),
    Column("study_id", Text),
    Column("submission_id", Text),
    Column("status", Text),  # as Prolific last gave it; none before a sync
    Column("entered_code", Text),
    Column("bonus_cents", Integer, nullable=False, default=0),  # paid so far
)

# What Prolific calls a study, as last seen there. A later wave of recruiting is a new one.
listings = Table(
    "listings",
    metadata,
    Column("wave", Integer, primary_key=True, autoincrement=False),  # from 1
    Column("study_id", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("places", Integer, nullable=False),
    Column("reward_cents", Integer, nullable=False),
)
