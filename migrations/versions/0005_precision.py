"""Note the precision of samples made by transformers, which was float32 unless one was named."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    versions = sa.table(
        "sample_versions", sa.column("id"), sa.column("source"), sa.column("spec", sa.JSON)
    )
    db = op.get_bind()
    for row in db.execute(sa.select(versions).where(versions.c.source == "run")).all():
        if row.spec.get("engine") == "transformers" and "dtype" not in row.spec.get("options", {}):
            spec = row.spec | {"precision": "float32"}
            db.execute(sa.update(versions).where(versions.c.id == row.id).values(spec=spec))
