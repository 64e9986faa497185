"""Every table. A change here needs a migration."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

# Named constraints can be altered by later migrations, on SQLite too.
metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def now() -> datetime:
    return datetime.now(UTC)


class Moment(TypeDecorator[datetime]):
    """A time that goes in and comes out in UTC, whatever the database and its time zone."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


meta = Table(
    "meta",
    metadata,
    Column("key", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)

blocks = Table(
    "blocks",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),  # from 1
    Column("state", Text, nullable=False, default="closed"),  # closed, pilot or open
)

items = Table(
    "items",
    metadata,
    Column("item_id", Text, primary_key=True),
    Column("block", Integer, index=True),  # 0 is practice; the unused pool has none
    Column("version", Integer, nullable=False),  # the current one
    Column("attributes", JSON, nullable=False, default=dict),
)

item_versions = Table(
    "item_versions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("item_id", ForeignKey("items.item_id"), nullable=False),
    Column("version", Integer, nullable=False),
    Column("context", JSON, nullable=False),  # a list of lines
    Column("options", JSON, nullable=False),  # a list; empty for a typed answer, or with no text
    Column("answer", Text, nullable=False),
    Column("word_count", Integer, nullable=False),
    UniqueConstraint("item_id", "version"),
)

# Wordings, consent forms and frozen designs, each under the hash of its content.
texts = Table(
    "texts",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("body", JSON, nullable=False),
)

# What the experimenter did.
actions = Table(
    "actions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Moment, nullable=False, default=now),
    Column("action", Text, nullable=False),
    Column("detail", JSON, nullable=False),  # never a Prolific id
)

# Work that the dashboard does in the background: the latest run of each kind.
background = Table(
    "background",
    metadata,
    Column("work", Text, primary_key=True),
    Column("run_id", Text, nullable=False),
    Column("state", Text, nullable=False),  # running, done or failed
    Column("started_at", Moment, nullable=False),
    Column("heard_at", Moment, nullable=False),  # its last sign of life
    Column("message", Text, nullable=False),  # progress, result or fault; never a Prolific id
    Column("usual_s", Double),  # how long the last run that succeeded took
)

# Who they are to their recruiter is in `visitors` or `submissions` alone.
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

# Participants who came by a link. This is the one table that holds their recruiter's ids.
visitors = Table(
    "visitors",
    metadata,
    Column("participant", ForeignKey("participants.id", ondelete="CASCADE"), primary_key=True),
    Column("browser_hash", Text, nullable=False, unique=True),  # of the token their browser keeps
    Column("recruiter_id", Text),  # none if the link has no id, or once ids are dropped
    Column("id_hash", Text, unique=True),  # it outlives the id, and still keeps returners out
)

# What Prolific knows of a participant. This is the one table that holds their Prolific ids.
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

# What models were asked.
sample_versions = Table(
    "sample_versions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("model", Text, nullable=False),  # its name in study.toml
    Column("condition", Text, nullable=False),
    Column("hash", Text, nullable=False),  # of everything that can change a reply
    Column("source", Text, nullable=False),  # run, imported or simulated
    Column("spec", JSON, nullable=False),
    Column("template", Text),  # a digest of the chat template, where it was ours to apply
    Column("created_at", Moment, nullable=False, default=now),
    UniqueConstraint("model", "condition", "hash"),
)

# What they replied.
samples = Table(
    "samples",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("version", ForeignKey("sample_versions.id"), nullable=False),
    Column("item_version", ForeignKey("item_versions.id"), nullable=False),
    Column("run", Integer, nullable=False),  # from 1
    Column("rotation", Integer, nullable=False, default=0),  # the option that came first
    Column("reply", JSON(none_as_null=True)),  # raw and fixed; the rest is read from it
    Column("trace", Text),
    Column("answer_text", Text),  # what follows the trace; for an error, what went wrong
    Column("prompt_tokens", Integer),
    Column("thinking_tokens", Integer),  # none if unknown; 0 if the model didn't think
    Column("count_source", Text),  # ids, tokenizer or provider
    Column("provider_tokens", Integer),  # the provider's own count of the trace
    Column("generated_tokens", Integer),  # trace, answer and markers: what is paid for
    Column("reader", Text),  # the trace format and tokenizer that the reply was read with
    Column("choice", Text),  # the item's own letter, or the typed answer
    Column("status", Text, nullable=False),
    Column("provider", Text),  # who served it: OpenRouter's provider, or a server's fingerprint
    Column("cost", Double),  # in dollars
    Column("address", Text),  # the host and port of the server that answered
    Column("attributes", JSON(none_as_null=True)),  # an imported sample's further numbers, by name
    UniqueConstraint("version", "item_version", "run", "rotation"),
)

# What one forward pass of a model says about each item.
measures = Table(
    "measures",
    metadata,
    # That of the model's main condition. It names the weights, their precision and the wording.
    Column("version", ForeignKey("sample_versions.id"), primary_key=True),
    Column("item_version", ForeignKey("item_versions.id"), primary_key=True),
    Column("measure", Text, primary_key=True),  # surprisal, option_entropy or answer_surprisal
    Column("value", Double, nullable=False),  # in bits
)
