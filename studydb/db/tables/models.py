"""What models were asked, and what they replied."""

from sqlalchemy import (
    JSON,
    Column,
    Double,
    ForeignKey,
    Integer,
    Table,
    Text,
    UniqueConstraint,
)

from studydb.db.tables.base import Moment, metadata, now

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
