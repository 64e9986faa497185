"""Scores stored typed answers afresh, as the rule now knows more ways to write a value."""

import sqlalchemy as sa
from alembic import op

from studydb.design.scoring import is_correct

revision = "0013"
down_revision = "0012"

_TYPED = "SELECT id FROM item_versions WHERE CAST(options AS TEXT) = '[]' AND answer <> ''"
_WITH_TEXT = (
    "SELECT id FROM item_versions"
    " WHERE CAST(context AS TEXT) <> '[]' OR CAST(options AS TEXT) <> '[]'"
)


def upgrade() -> None:
    db = op.get_bind()
    typed = sa.text(
        "SELECT participant, position, choice, correct, answer FROM trials"
        " JOIN item_versions ON item_versions.id = item_version"
        f" WHERE item_version IN ({_TYPED}) AND choice <> ''"
    )
    changes = [
        {"who": row.participant, "position": row.position, "right": right}
        for row in db.execute(typed).all()
        if (right := is_correct(row.choice, row.answer)) != row.correct
    ]
    update = "UPDATE trials SET correct = :right WHERE participant = :who AND position = :position"
    if changes:
        db.execute(sa.text(update), changes)

    # `migrate` goes on to read these replies again. A letter that the file gave is left as it is.
    op.execute(
        "UPDATE samples SET reader = 'old import' WHERE answer_text <> ''"
        " AND version IN (SELECT id FROM sample_versions WHERE source = 'imported')"
        f" AND item_version IN ({_WITH_TEXT})"
        f" AND (status = 'unparsed' OR (status = 'answered' AND item_version IN ({_TYPED})))"
    )
