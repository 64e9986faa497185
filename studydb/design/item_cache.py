"""Items for the participant's page. A stored version never changes, so each is read only once."""

from collections.abc import Collection
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Engine, bindparam, select

from studydb.db import tables as t
from studydb.design.items import IS_CURRENT, PRACTICE, Item, items_by_version

# Sorted by us, or SQLite would walk the whole unused pool to save itself the sort.
_CURRENT = select(t.item_versions.c.id).join(t.items).where(IS_CURRENT)
_IN_BLOCKS = _CURRENT.add_columns(t.items.c.block).where(t.items.c.block.in_(bindparam("blocks")))
_IN_ANY_BLOCK = _CURRENT.where(t.items.c.block >= PRACTICE)
_read: WeakKeyDictionary[Engine, dict[int, Item]] = WeakKeyDictionary()


def by_version(db: Connection, ids: Collection[int]) -> list[Item]:
    known = _read.setdefault(db.engine, {})
    if unread := [version for version in ids if version not in known]:
        known.update(items_by_version(db, unread))
    return [known[version] for version in ids]


def in_blocks(db: Connection, *blocks: int) -> list[list[Item]]:
    """Give the items of each of these blocks."""
    rows = db.execute(_IN_BLOCKS, {"blocks": blocks}).all()
    return [by_version(db, sorted(id_ for id_, at in rows if at == block)) for block in blocks]


def in_any_block(db: Connection) -> list[Item]:
    """Give every item that is in use, practice included."""
    return by_version(db, sorted(db.scalars(_IN_ANY_BLOCK).all()))
