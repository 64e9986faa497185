"""The address that answered each sample."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("samples", sa.Column("address", sa.Text()))
