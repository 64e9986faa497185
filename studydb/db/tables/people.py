"""People and their trials. Who they are on Prolific is in `submissions` alone."""

from sqlalchemy import JSON, Boolean, Column, Double, ForeignKey, Index, Integer, Table, Text

from studydb.db.tables.base import Moment, metadata

participants = Table(
    "participants",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("label", Text, nullable=False, unique=True),  # `participant_id` in reports and exports
    Column("kind", Text, nullable=False),  # prolific, pilot, preview, imported or simulated
    # started, completed (every trial is stored), failed_comprehension or withdrawn
    Column("status", Text, nullable=False),
    Column("block", ForeignKey("blocks.number")),
    Column("layout", Integer),  # by how many places the options of all their items are rotated
    Column("plan", JSON(none_as_null=True)),  # each position's item version and rotation
    Column("planned", Integer),  # main trials in the plan; unknown for imported people
    Column("wording_hash", ForeignKey("texts.hash")),
    Column("consent_hash", ForeignKey("texts.hash")),
    Column("browser", Text),
    Column("timer_step_ms", Double),
    Column("visits", Integer, nullable=False, default=0),  # times that they opened the task
    Column("check_tries", Integer, nullable=False, default=0),  # at the comprehension check
    Column("check_passed", Boolean, nullable=False, default=False),
    Column("paused_before", Integer),  # the position that their page has paused short of
    Column("seen_until", Integer),  # the last position that an earlier visit is known to have shown
    # They came back on an unfit device, and hold no place until they work again.
    Column("turned_away", Boolean, nullable=False, default=False),
    Column("started_at", Moment),
    Column("last_seen_at", Moment),
    Column("finished_at", Moment),
    Column("comment", Text),
    # Numbers and categories by name, such as age: answers to closing questions, or imported.
    Column("attributes", JSON(none_as_null=True)),
    # Answers in their own words, by name. Like `comment`, no frame, export or report reads them.
    Column("free_text", JSON(none_as_null=True)),
    Column("flags", JSON, nullable=False, default=list),  # signs of automation; they exclude nobody
    Column("released", Boolean, nullable=False, default=False),  # Prolific has freed their place
    Column("returned", Boolean, nullable=False, default=False),
    Column("set_aside", Text),  # the experimenter's reason
    Column("verdict", Text),  # a cache: the rule that excludes them, if any
    Index(None, "status", "last_seen_at"),
    Index(None, "kind", "started_at"),
    sqlite_autoincrement=True,  # an erased person's id is never given out again
)

trials = Table(
    "trials",
    metadata,
    Column("participant", ForeignKey("participants.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("phase", Text, nullable=False),  # practice, main or attention
    Column("item_version", ForeignKey("item_versions.id")),  # none for an attention trial
    Column("choice", Text, nullable=False),  # the item's own letter, or as typed; empty if unknown
    Column("correct", Boolean),  # none for an import without scores
    Column("rt_ms", Double, nullable=False),
    Column("first_key_ms", Double),  # of a typed answer, whose `rt_ms` runs until Enter
    Column("rotation", Integer),  # the option that came first
    Column("key", Text),
    Column("code", Text),
    Column("onset_source", Text),
    Column("hidden_ms", Double, nullable=False, default=0),
    Column("seen_before", Boolean, nullable=False, default=False),
    Column("marked", Text),  # an imported trial's own reason for exclusion
    Column("attributes", JSON(none_as_null=True)),  # imported numbers and categories, by name
)
