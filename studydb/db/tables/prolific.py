"""What Prolific knows of the study. `submissions` is the one table that holds participants' ids."""

from sqlalchemy import JSON, Boolean, Column, ForeignKey, Integer, Table, Text

from studydb.db.tables.base import Moment, metadata

submissions = Table(
    "submissions",
    metadata,
    Column("id", Integer, primary_key=True),
    # None for a known person's second submission.
    Column("participant", ForeignKey("participants.id"), unique=True),
    # Keyed hashes outlive the ids, so that nobody can take part twice once the ids are dropped.
    Column("person_hash", Text, nullable=False, index=True),
    Column("submission_hash", Text, nullable=False, unique=True),
    Column("prolific_pid", Text),
    Column("study_id", Text),
    Column("submission_id", Text),
    Column("status", Text),  # none until it is checked against Prolific
    Column("entered_code", Text),
    Column("offered_cents", Integer, nullable=False),  # the reward when they came
    Column("currency", Text, nullable=False, server_default="USD"),  # of that reward
    # The bonuses that Prolific showed on it at the last sync, however they were paid.
    Column("shown_bonus_cents", Integer, nullable=False, server_default="0"),
    # Until Prolific says when, their arrival: a deadline counted from that is never too late.
    Column("submitted_at", Moment, nullable=False),
)

# Bonuses that are paid together: from a list that the experimenter pastes, or with the token.
bonus_lists = Table(
    "bonus_lists",
    metadata,
    Column("receipt", Text, primary_key=True),
    Column("state", Text, nullable=False),  # out, sent, paid or cancelled
    Column("made_at", Moment, nullable=False),
    Column("people", Integer, nullable=False),  # more than it has lines, once someone is erased
    Column("study_id", Text),  # none for a file of the experimenter's own
    Column("filename", Text, unique=True),  # only for a list that was handed out
)

# The lines of those lists.
bonuses = Table(
    "bonuses",
    metadata,
    Column("participant", ForeignKey("participants.id", ondelete="CASCADE"), primary_key=True),
    Column("receipt", ForeignKey("bonus_lists.receipt"), primary_key=True),
    Column("cents", Integer, nullable=False),
    # The bonuses that Prolific showed for them when the line was written. This one comes on top.
    Column("shown_before_cents", Integer, nullable=False, server_default="0"),
)

# What Prolific calls a study: one drafted from here, or one made by hand that a sync has found.
listings = Table(
    "listings",
    metadata,
    Column("study_id", Text, primary_key=True),
    Column("wave", Integer, unique=True),  # its number, from 1; none if it was made by hand
    Column("began_at", Moment, nullable=False),  # its draft, or else its first arrival
    Column("currency", Text, nullable=False, server_default="USD"),
    Column("drafted", JSON(none_as_null=True)),  # what its draft was made from: see `Drafted`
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
