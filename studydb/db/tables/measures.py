"""What one forward pass of a model says about each item."""

from sqlalchemy import Column, Double, ForeignKey, Table, Text

from studydb.db.tables.base import metadata

measures = Table(
    "measures",
    metadata,
    # That of the model's main condition. It names the weights, their precision and the wording.
    Column("version", ForeignKey("sample_versions.id"), primary_key=True),
    Column("item_version", ForeignKey("item_versions.id"), primary_key=True),
    Column("measure", Text, primary_key=True),  # surprisal, option_entropy or answer_surprisal
    Column("value", Double, nullable=False),  # in bits
)
