"""Clears deleted rows out of the database's files, where they linger in free space and the log.

Only the named tables are rewritten, each in a transaction of its own, so that the time for which
a save waits doesn't grow with the models' traces.
"""

import time

from sqlalchemy import Connection, Engine, Table
from sqlalchemy.exc import OperationalError

from studydb.db.tables import metadata

_PAUSE_S = 0.15  # longer than a waiting writer sleeps between its tries
_FILLER_BYTES = 2**24


def scrub(engine: Engine, *tables: Table, seconds: float) -> bool:
    """Scrub these tables and those that point at them. False if it takes over `seconds`."""
    chosen = set(tables)
    for table in metadata.sorted_tables:
        if any(key.column.table in chosen for key in table.foreign_keys):
            chosen.add(table)
    names, deadline = sorted(table.name for table in chosen), time.monotonic() + seconds
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as db:
        db.detach()  # its settings must not go back to the pool
        if db.dialect.name == "sqlite":
            try:
                _rewrite(db, names)
            except OperationalError:
                return False
        # Waiting for a reader holds up saves, so each try is brief.
        while not _try_to_finish(db, names):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.5)
    return True


def _rewrite(db: Connection, names: list[str]) -> None:
    """Write each table afresh. secure_delete zeroes its old pages, with any stale rows in them."""
    run = db.exec_driver_sql
    run("PRAGMA foreign_keys=OFF")  # every row is back before the commit
    run("PRAGMA temp_store=MEMORY")
    for name in names:
        run("BEGIN IMMEDIATE")
        run(f"CREATE TEMP TABLE kept AS SELECT * FROM {name}")
        run(f"DELETE FROM {name}")
        run(f"INSERT INTO {name} SELECT * FROM kept")
        run("DROP TABLE kept")
        run("COMMIT")
        time.sleep(_PAUSE_S)
    # Another program may have freed pages without zeroing them.
    run("BEGIN IMMEDIATE")
    run("CREATE TABLE filler (zeros)")
    page_size = run("PRAGMA page_size").scalar_one()
    while free := run("PRAGMA freelist_count").scalar_one():
        run("INSERT INTO filler VALUES (zeroblob(?))", (min(free * page_size, _FILLER_BYTES),))
    run("DROP TABLE filler")
    run("COMMIT")


def _try_to_finish(db: Connection, names: list[str]) -> bool:
    if db.dialect.name == "sqlite":
        db.exec_driver_sql("PRAGMA busy_timeout=500")
        return not db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
    try:
        db.exec_driver_sql("SET lock_timeout=500")
        db.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {', '.join(names)}")
    except OperationalError:
        return False
    return True
