"""Each block's finishers are counted when they are wanted, so their cache goes."""

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.drop_table("tallies")
    op.drop_column("participants", "tallied")
