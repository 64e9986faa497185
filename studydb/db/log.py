"""What the experimenter did, from the dashboard or a command."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, insert, select, true

from studydb.db.tables import actions
from studydb.phrases import harmless


@dataclass(frozen=True)
class LogEntry:
    id: int
    at: datetime
    action: str
    detail: dict[str, Any]  # each action has keys of its own

    @property
    def particulars(self) -> str:
        parts = []
        for key, value in self.detail.items():
            name = key.replace("_", " ")
            if isinstance(value, list):
                parts.append(f"{name} {' '.join(map(str, value))}")
            elif value is not False and value is not None:
                parts.append(name if value is True else f"{name} {value}")
        return harmless(", ".join(parts))


def record(db: Connection, action: str, **detail: object) -> None:
    """Add to the log. Name a participant by `participant=LABEL`, never by their own id."""
    db.execute(insert(actions).values(action=action, detail=detail))


def entries(db: Connection, *only: str) -> list[LogEntry]:
    """List the log, oldest first. Name actions to get only those."""
    return newest(db, *only, limit=None)[::-1]


def newest(db: Connection, *only: str, limit: int | None = 1, skip: int = 0) -> list[LogEntry]:
    query = select(actions).where(_among(only)).order_by(actions.c.id.desc())
    return [LogEntry(**row._asdict()) for row in db.execute(query.limit(limit).offset(skip))]


def count(db: Connection, *only: str) -> int:
    return db.execute(select(func.count()).select_from(actions).where(_among(only))).scalar_one()


def _among(names: tuple[str, ...]) -> ColumnElement[bool]:
    return actions.c.action.in_(names) if names else true()
