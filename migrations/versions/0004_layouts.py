"""A layout for each rotation of the options, and what a participant's page has shown."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    # Other tables point at this one, so SQLite must alter it in place and not by a copy.
    for name in ("layout", "paused_before", "seen_until"):
        op.add_column("participants", sa.Column(name, sa.Integer()))
    op.add_column(
        "participants",
        sa.Column("turned_away", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    op.execute("UPDATE participants SET layout = CAST(mirrored AS INTEGER)")
    op.drop_column("participants", "mirrored")

    # The tallies are a cache. Without this key, their next reader counts afresh.
    op.execute("DELETE FROM meta WHERE key = 'rules_hash'")
    op.drop_table("tallies")
    op.create_table(
        "tallies",
        *(
            sa.Column(name, sa.Integer(), nullable=False)
            for name in ("block", "layout", "usable", "excluded")
        ),
        sa.ForeignKeyConstraint(["block"], ["blocks.number"], name=op.f("fk_tallies_block")),
        sa.PrimaryKeyConstraint("block", "layout", name=op.f("pk_tallies")),
    )
