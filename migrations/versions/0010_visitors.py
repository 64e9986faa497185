"""Participants who come by a link."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "visitors",
        sa.Column(
            "participant",
            sa.Integer(),
            sa.ForeignKey("participants.id", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("browser_hash", sa.Text(), nullable=False, unique=True),
        sa.Column("recruiter_id", sa.Text()),
        sa.Column("id_hash", sa.Text(), unique=True),
    )
