"""Bonus lists become records, sums keep their currency, and a draft keeps what it was made from."""

import re
import secrets
import tomllib
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa
from alembic import context, op

from studydb.decoding import read_text
from studydb.errors import StudyError

revision = "0012"
down_revision = "0011"

LINE = re.compile(r'([0-9a-f]{24})"?\s*[,;\t]\s*"?([0-9]+(?:\.[0-9]+)?)')


def upgrade() -> None:
    op.drop_index("ix_submissions_totals", "submissions")
    op.add_column("submissions", _count("shown_bonus_cents"))
    op.add_column("listings", sa.Column("drafted", sa.JSON()))
    op.execute("DELETE FROM meta WHERE key LIKE 'quote %'")
    op.execute("DELETE FROM background WHERE work = 'request to Prolific'")  # it may show one
    _record_paid_lists()
    folder = context.config.attributes["folder"]  # none for a new database
    currency = _currency(folder) if folder else "USD"
    for table in ("submissions", "listings"):
        op.add_column(table, sa.Column("currency", sa.Text(), nullable=False, server_default="USD"))
        op.execute(sa.text(f"UPDATE {table} SET currency = :code").bindparams(code=currency))
    if folder:
        for path in sorted(folder.glob("payments/bonuses-*.csv")):
            _record_list_still_out(path)


def _count(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer(), nullable=False, server_default="0")


def _currency(folder: Path) -> str:
    try:
        settings = tomllib.loads(read_text(folder / "study.toml"))
    except ValueError as error:
        raise StudyError(f"The upgrade needs the currency in study.toml: {error}") from None
    return "GBP" if settings.get("prolific", {}).get("currency") == "GBP" else "USD"


def _record_paid_lists() -> None:
    op.create_table(
        "bonus_lists",
        sa.Column("receipt", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("made_at", sa.DateTime(), nullable=False),
        sa.Column("people", sa.Integer(), nullable=False),
        sa.Column("study_id", sa.Text()),
        sa.Column("filename", sa.Text()),
        sa.PrimaryKeyConstraint("receipt", name=op.f("pk_bonus_lists")),
        sa.UniqueConstraint("filename", name=op.f("uq_bonus_lists_filename")),
    )
    op.execute(
        """INSERT INTO bonus_lists (receipt, state, made_at, people)
        SELECT receipt, 'paid', max(at), count(*) FROM bonuses GROUP BY receipt"""
    )
    with op.batch_alter_table("bonuses") as batch:
        batch.drop_column("at")
        batch.add_column(_count("shown_before_cents"))
        name = op.f("fk_bonuses_receipt")
        batch.create_foreign_key(name, "bonus_lists", ["receipt"], ["receipt"])


def _record_list_still_out(path: Path) -> None:
    """Release 0.2.0 deleted a list once it was recorded, so this one may be paid or not."""
    db, amounts = op.get_bind(), Counter[int]()
    whose = sa.text("SELECT max(participant) FROM submissions WHERE prolific_pid = :pid")
    for pid, amount in LINE.findall(read_text(path).lower()):
        if participant := db.scalar(whose, {"pid": pid}):
            amounts[participant] += round(float(amount) * 100)
    receipt = secrets.token_hex(4).upper()
    row = {
        "receipt": receipt,
        "state": "out",
        "made_at": datetime.fromtimestamp(path.stat().st_mtime, UTC).replace(tzinfo=None),
        "people": len(amounts),
        "study_id": path.stem.removeprefix("bonuses-")[:24],
        "filename": path.name,
    }
    _insert("bonus_lists", row)
    for participant, cents in amounts.items():
        _insert("bonuses", {"participant": participant, "receipt": receipt, "cents": cents})


def _insert(table: str, row: dict[str, object]) -> None:
    op.get_bind().execute(sa.table(table, *map(sa.column, row)).insert().values(row))
