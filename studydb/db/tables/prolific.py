"""What Prolific knows of the study. `submissions` is the one table that holds participants' ids."""

from sqlalchemy import Boolean, Column, ForeignKey, Index, Integer, Table, Text

from studydb.db.tables.base import Moment, metadata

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
    Column("status", Text),  # none until it is checked against Prolific
    Column("entered_code", Text),
    Column("offered_cents", Integer, nullable=False),  # the reward when they came
    # Until Prolific says when, their arrival: a deadline counted from that is never too late.
    Column("submitted_at", Moment, nullable=False),
    Index("ix_submissions_totals", "status", "offered_cents", "participant", "submitted_at"),
)

# Those that the experimenter has paid on Prolific.
bonuses = Table(
    "bonuses",
    metadata,
    Column("participant", ForeignKey("participants.id", ondelete="CASCADE"), primary_key=True),
    Column("receipt", Text, primary_key=True),  # shared by the lines of one list
    Column("cents", Integer, nullable=False),
    Column("at", Moment, nullable=False),
)

# What Prolific calls a study: one drafted from here, or one made by hand that a sync has found.
listings = Table(
    "listings",
    metadata,
    Column("study_id", Text, primary_key=True),
    Column("wave", Integer, unique=True),  # from 1; none if made by hand
    Column("began_at", Moment, nullable=False),  # its draft, or else its first arrival
    # As the API last gave them. An export has none of the three.
    Column("status", Text),
    Column("places", Integer),
    Column("reward_cents", Integer),
    # Of the newest list of its submissions.
    Column("synced_at", Moment),
    Column("by_export", Boolean, nullable=False, default=False),
    Column("progress", Integer, nullable=False, default=0),  # tells an old export from a new one
    # Those who have no row here, because they never came or were erased, are only counted.
    Column("absent_spent", Integer, nullable=False, default=0),  # places that they used up
    Column("absent_awaiting", Integer, nullable=False, default=0),
    Column("absent_submitted_at", Moment),  # the first of those awaiting review
)
