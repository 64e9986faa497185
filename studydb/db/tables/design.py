"""The design: blocks, items, the words around them, and what the experimenter did."""

from sqlalchemy import JSON, Column, ForeignKey, Integer, Table, Text, UniqueConstraint

from studydb.db.tables.base import Moment, metadata, now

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

actions = Table(
    "actions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Moment, nullable=False, default=now),
    Column("action", Text, nullable=False),
    Column("detail", JSON, nullable=False),  # never a Prolific id
)
