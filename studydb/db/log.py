"""What the experimenter did, from the dashboard or a command."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, insert, select

from studydb.db.tables import actions


def record(db: Connection, action: str, **detail: object) -> None:
    """Name a person by `participant=LABEL`, never by a Prolific id."""
    db.execute(insert(actions).values(action=action, detail=detail))


def entries(db: Connection, *only: str) -> Sequence[Row[Any]]:
    """Rows of `at`, `action` and `detail`, oldest first; of the named actions, if any."""
    query = select(actions).order_by(actions.c.id)
    return db.execute(query.where(actions.c.action.in_(only)) if only else query).all()
