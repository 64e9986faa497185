"""Work that the dashboard does in the background: the latest run of each kind."""

from sqlalchemy import Column, Double, Table, Text

from studydb.db.tables.base import Moment, metadata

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
