"""Items for the page. A stored version never changes, so each is read only once."""

from collections.abc import Collection
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Engine, bindparam, select

from studydb.db import tables as t
from studydb.design.items import IS_CURRENT, PRACTICE, Item, items_by_version
from thinkcost.webexp.task.refusals import Refusal

_IN_BLOCK = (
    select(t.item_versions.c.id)
    .join(t.items)
    .where(IS_CURRENT, t.items.c.block == bindparam("block"))
)
_read: WeakKeyDictionary[Engine, dict[int, Item]] = WeakKeyDictionary()


def versions(db: Connection, ids: Collection[int]) -> dict[int, Item]:
    known = _read.setdefault(db.engine, {})
    if unread := [version for version in ids if version not in known]:
        known.update(items_by_version(db, unread))
    return {version: known[version] for version in ids}


def practice_and_block(db: Connection, block: int) -> tuple[list[Item], list[Item]]:
    practice, main = (
        list(versions(db, db.scalars(_IN_BLOCK, {"block": number}).all()).values())
        for number in (PRACTICE, block)
    )
    if not main or not all(item.has_text for item in practice + main):
        raise Refusal("no_text")
    return practice, main
