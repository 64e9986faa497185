"""What one forward pass of a model says about each item."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "measures",
        sa.Column("version", sa.Integer(), sa.ForeignKey("sample_versions.id"), primary_key=True),
        sa.Column(
            "item_version", sa.Integer(), sa.ForeignKey("item_versions.id"), primary_key=True
        ),
        sa.Column("measure", sa.Text(), primary_key=True),
        sa.Column("value", sa.Double(), nullable=False),
    )
