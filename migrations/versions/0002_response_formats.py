"""Any number of options, typed answers and item attributes."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # Other tables point at these two, so SQLite must alter them in place and not by a copy.
    op.add_column("items", sa.Column("attributes", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column(
        "item_versions", sa.Column("options", sa.JSON(), nullable=False, server_default="[]")
    )
    array = "json_array" if op.get_bind().dialect.name == "sqlite" else "json_build_array"
    op.execute(
        f"UPDATE item_versions SET options = {array}(option_a, option_b) WHERE option_a <> ''"
    )
    op.drop_column("item_versions", "option_a")
    op.drop_column("item_versions", "option_b")

    # The tallies may have gone stale, and this makes their next reader count afresh.
    op.execute("DELETE FROM meta WHERE key = 'rules_hash'")

    for table in ("trials", "samples"):
        op.alter_column(table, "swapped", new_column_name="rotation")
        with op.batch_alter_table(table) as batch:
            batch.alter_column("rotation", type_=sa.Integer(), postgresql_using="rotation::integer")
            if table == "trials":
                batch.alter_column("correct", nullable=True)
                batch.add_column(sa.Column("first_key_ms", sa.Double()))
