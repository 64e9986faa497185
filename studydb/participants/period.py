"""When participants took part."""

from datetime import datetime

from sqlalchemy import Connection, func, select

from studydb.db.tables import participants
from studydb.participants.record import Kind


def recruiting_period(db: Connection) -> tuple[datetime, datetime] | None:
    """Give the first and the last start of a recruited participant, if there is one."""
    started = participants.c.started_at
    recruited = participants.c.kind.in_([Kind.PROLIFIC, Kind.LINK])
    first, last = db.execute(select(func.min(started), func.max(started)).where(recruited)).one()
    return (first, last) if first else None
