"""Connections and transactions that mean the same on SQLite and PostgreSQL."""

from __future__ import annotations

import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Table,
    create_engine,
    event,
    exc,
    func,
    select,
)

from studydb.errors import missing_extra

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql, sqlite

# The disk is full, a lock was not had in time, or the server has gone.
OperationalError = exc.OperationalError
PoolTimeout = exc.TimeoutError  # no connection came free in time
DATABASE_AWAY = (OperationalError, PoolTimeout)


def connect(url: URL) -> Engine:
    options = {
        "hide_parameters": True,  # so that no id reaches a log through an error
        # For each process. Further threads wait their turn, as PostgreSQL allows 100 in all.
        "pool_size": 10,
        "max_overflow": 0,
    }
    if url.get_backend_name() == "sqlite":
        engine = create_engine(url, connect_args={"timeout": 60}, **options)
        event.listen(engine, "connect", _configure_sqlite)
        return engine
    try:
        url = url.set(drivername="postgresql+psycopg")
        return create_engine(url, pool_pre_ping=True, **options)
    except ImportError as error:
        raise missing_extra("postgres", "PostgreSQL") from error


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # `reading` and `writing` begin their own transactions
    for pragma in (
        "journal_mode=WAL",
        "synchronous=FULL",
        "foreign_keys=ON",
        "secure_delete=ON",
        f"journal_size_limit={2**26}",
    ):
        connection.execute(f"PRAGMA {pragma}")


@contextmanager
def reading(engine: Engine) -> Iterator[Connection]:
    """Give a connection whose queries all see the same moment."""
    with engine.connect() as db:
        if db.dialect.name == "sqlite":
            db.exec_driver_sql("BEGIN")
        else:
            db.execution_options(isolation_level="REPEATABLE READ")
        yield db


@contextmanager
def writing(engine: Engine) -> Iterator[Connection]:
    """Give a transaction that is on disk when the block ends."""
    with engine.begin() as db:
        if db.dialect.name == "sqlite":
            db.exec_driver_sql("BEGIN IMMEDIATE")  # a deferred one fails at once if overtaken
        yield db


def lock(db: Connection, name: str) -> None:
    """Keep out other writers who ask for `name`. SQLite has one writer anyway."""
    if db.dialect.name == "postgresql":
        db.execute(select(func.pg_advisory_xact_lock(zlib.crc32(name.encode()))))


def upsert(db: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """Give an insert that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    statement: sqlite.Insert = import_module(f"sqlalchemy.dialects.{db.dialect.name}").insert(table)
    return statement


def insert_new(db: Connection, table: Table, rows: Sequence[Mapping[str, object]]) -> None:
    """Insert rows. Those that are there already stay as they are."""
    if rows:
        db.execute(upsert(db, table).on_conflict_do_nothing(), rows)
