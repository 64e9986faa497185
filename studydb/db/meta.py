"""Single facts about a study, by key."""

from typing import Any

from sqlalchemy import Connection, select

from studydb.db import tables
from studydb.db.database import upsert


def get(db: Connection, key: str) -> Any:
    return db.scalar(select(tables.meta.c.value).filter_by(key=key))


def put(db: Connection, key: str, value: object) -> None:
    row = upsert(db, tables.meta).values(key=key, value=value)
    db.execute(row.on_conflict_do_update(index_elements=["key"], set_={"value": value}))


def is_simulated(db: Connection) -> bool:
    return bool(get(db, "simulated"))
