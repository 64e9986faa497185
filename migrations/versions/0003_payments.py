"""Pay for each submission, places for each Prolific study, and the key in the link."""

import tomllib
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import context, op

from studydb.decoding import read_text
from studydb.errors import StudyError

revision = "0003"
down_revision = "0002"

meta = sa.table("meta", sa.column("key"), sa.column("value", sa.JSON()))
actions = sa.table(
    "actions", sa.column("at", sa.DateTime()), sa.column("action"), sa.column("detail", sa.JSON())
)
participants = sa.table(
    "participants", *map(sa.column, ("id", "label")), sa.column("started_at", sa.DateTime())
)
submissions = sa.table(
    "submissions",
    *map(sa.column, ("participant", "person_hash", "study_id", "status", "bonus_cents")),
)


def upgrade() -> None:
    db = op.get_bind()
    log = db.execute(sa.select(actions).order_by(actions.c.at)).all()
    waves = db.execute(sa.text("SELECT * FROM listings")).all()
    arrivals = db.execute(
        sa.select(participants, submissions)
        .join_from(participants, submissions, submissions.c.participant == participants.c.id)
        .order_by(participants.c.started_at)
    ).all()

    _carry_bonuses(arrivals, log)
    _pin_offers()
    _carry_listings(waves, arrivals, log)
    # A published link can't change, so one that went out without a key must go on working.
    if arrivals or any(wave.status != "UNPUBLISHED" for wave in waves):
        db.execute(meta.insert().values(key="link_without_key", value=True))


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def _carry_bonuses(arrivals: Any, log: Any) -> None:
    """Each participant's sum so far becomes one payment, dated by the last that was logged."""
    bonuses = op.create_table(
        "bonuses",
        sa.Column("participant", sa.Integer(), nullable=False),
        sa.Column("receipt", sa.Text(), nullable=False),
        sa.Column("cents", sa.Integer(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["participant"],
            ["participants.id"],
            name=op.f("fk_bonuses_participant"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("participant", "receipt", name=op.f("pk_bonuses")),
    )
    paid_at = {row.detail["participant"]: row.at for row in log if row.action == "bonus"}
    paid = [row for row in arrivals if row.bonus_cents]
    op.bulk_insert(
        bonuses,
        [
            {
                "participant": row.id,
                "receipt": f"{number:08X}",  # one each, so that each can be undone alone
                "cents": row.bonus_cents,
                "at": paid_at.get(row.label) or _now(),
            }
            for number, row in enumerate(paid, 1)
        ],
    )


def _pin_offers() -> None:
    """The reward of their wave, or for a study made by hand the one now in study.toml."""
    op.add_column("submissions", sa.Column("offered_cents", sa.Integer()))
    op.add_column("submissions", sa.Column("submitted_at", sa.DateTime()))
    op.execute(
        """UPDATE submissions SET
        offered_cents = (SELECT reward_cents FROM listings WHERE study_id = submissions.study_id),
        submitted_at = COALESCE(
            (SELECT min(started_at) FROM participants JOIN submissions AS own
             ON own.participant = participants.id WHERE own.person_hash = submissions.person_hash),
            CURRENT_TIMESTAMP)"""
    )
    unpinned = "offered_cents IS NULL"
    if op.get_bind().scalar(sa.text(f"SELECT count(*) FROM submissions WHERE {unpinned}")):
        try:
            settings = tomllib.loads(read_text(context.config.attributes["folder"] / "study.toml"))
            cents = round(float(settings.get("prolific", {}).get("reward", 2)) * 100)
        except ValueError as error:
            raise StudyError(f"The upgrade needs the reward in study.toml: {error}") from None
        op.execute(f"UPDATE submissions SET offered_cents = {cents} WHERE {unpinned}")
    with op.batch_alter_table("submissions") as batch:
        batch.alter_column("offered_cents", nullable=False)
        batch.alter_column("submitted_at", nullable=False)
        batch.drop_column("bonus_cents")
    totalled = ["status", "offered_cents", "participant", "submitted_at"]
    op.create_index("ix_submissions_totals", "submissions", totalled)


def _carry_listings(waves: Any, arrivals: Any, log: Any) -> None:
    """The waves, and each study made by hand that a sync had found somebody in."""
    op.drop_table("listings")
    listings = op.create_table(
        "listings",
        sa.Column("study_id", sa.Text(), nullable=False),
        sa.Column("wave", sa.Integer()),
        sa.Column("began_at", sa.DateTime(), nullable=False),
        sa.Column("status", sa.Text()),
        sa.Column("places", sa.Integer()),
        sa.Column("reward_cents", sa.Integer()),
        sa.Column("synced_at", sa.DateTime()),
        sa.Column("by_export", sa.Boolean(), nullable=False),
        sa.Column("progress", sa.Integer(), nullable=False),
        sa.Column("absent_spent", sa.Integer(), nullable=False),
        sa.Column("absent_awaiting", sa.Integer(), nullable=False),
        sa.Column("absent_submitted_at", sa.DateTime()),
        sa.PrimaryKeyConstraint("study_id", name=op.f("pk_listings")),
        sa.UniqueConstraint("wave", name=op.f("uq_listings_wave")),
    )
    found: dict[str, dict[str, object]] = {}
    drafted = {row.detail["wave"]: row.at for row in reversed(log) if row.action == "draft"}
    for wave in waves:
        found[wave.study_id] = wave._asdict() | {"began_at": drafted.get(wave.wave) or _now()}
    for row in arrivals:
        if row.status not in (None, "NOT ON PROLIFIC"):
            found.setdefault(row.study_id, {"study_id": row.study_id, "began_at": row.started_at})

    # Only the study that was synced last had the places of its absentees counted.
    db, is_count = op.get_bind(), meta.c.key == "prolific_strangers"
    last = db.scalar(sa.select(meta.c.value).where(is_count))
    if last and last["study_id"] in found:
        synced_at = max((row.at for row in log if row.action == "sync"), default=_now())
        found[last["study_id"]] |= {"synced_at": synced_at, "absent_spent": last["places"]}
    db.execute(meta.delete().where(is_count))

    blank = {"by_export": False, "progress": 0, "absent_spent": 0, "absent_awaiting": 0}
    for row in found.values():
        db.execute(listings.insert().values(blank | row))
