"""Attributes of participants, trials and samples. Imports are no longer stored in stages."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    for table in ("participants", "trials", "samples"):
        op.add_column(table, sa.Column("attributes", sa.JSON()))
    op.add_column("participants", sa.Column("free_text", sa.JSON()))

    # An import that was killed left hidden rows, which the next import would have deleted.
    people = "SELECT id FROM participants WHERE status = 'staged'"
    op.execute(f"DELETE FROM trials WHERE participant IN ({people})")
    op.execute("DELETE FROM participants WHERE status = 'staged'")
    versions = "SELECT id FROM sample_versions WHERE source = 'staged'"
    op.execute(f"DELETE FROM samples WHERE version IN ({versions})")
    op.execute("DELETE FROM sample_versions WHERE source = 'staged'")
