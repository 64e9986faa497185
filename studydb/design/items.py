"""An item is some context lines and its options. Correcting one makes a new version."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, insert, select, update

from studydb.db.database import upsert
from studydb.db.tables import blocks, item_versions, items
from studydb.design.formats import ResponseFormat, response_format
from studydb.errors import StudyError

PRACTICE = 0
IS_CURRENT = item_versions.c.version == items.c.version
_FENCED = re.compile(r"```\w*\n(.+)\n```", re.DOTALL)
# Scripts that put no space between words, with about how many characters make one.
_UNSPACED = (
    (re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f]"), 1.5),  # Han
    (re.compile("[\u3040-\u30ff]"), 2),  # kana
    (re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]"), 4),  # Thai, Lao, Burmese, Khmer
)


@dataclass(frozen=True)
class Item:
    item_id: str
    context: tuple[str, ...]
    options: tuple[str, ...]  # none where the answer is typed
    answer: str  # a letter, or accepted answers between `|`; empty where it is unknown
    block: int | None = None  # 0 is practice; the unused pool has none
    word_count: int = 0  # counted from the text, where there is any; 0 is unknown
    version: int = 1
    version_id: int = field(default=0, compare=False)  # its row in `item_versions`, once stored
    # The item file's further columns. They describe the item, so they belong to no version.
    attributes: Mapping[str, str | float] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        if self.has_text:
            object.__setattr__(
                self, "word_count", count_words(" ".join(map(_words_of, self.lines)))
            )

    @property
    def has_text(self) -> bool:
        """Whether it can be shown. An item without text serves only for analysis."""
        return bool(self.lines)

    @property
    def lines(self) -> tuple[str, ...]:
        return (*self.context, *self.options)

    @property
    def format(self) -> ResponseFormat:
        return response_format(self.options)


def preformatted(text: str) -> str | None:
    """Gives what stands between two lines of three backticks, or None for ordinary text."""
    fenced = _FENCED.fullmatch(text)
    return fenced[1] if fenced else None


def as_shown(text: str) -> str:
    """Collapses white space as a browser does, so that models get what participants see."""
    whole = "\n".join(text.splitlines()).strip()
    return whole if preformatted(whole) is not None else " ".join(text.split())


def _words_of(text: str) -> str:
    """Gives the words to count. A grid is not read cell by cell, so each row is one word."""
    if (block := preformatted(text)) is None:
        return text
    return " ".join(" ".join(re.findall(r"\w{2,}", row)) or "row" for row in block.split("\n"))


def count_words(text: str) -> int:
    """Counts words by white space, or by their usual length in a script that has no spaces."""
    unspaced = sum(len(script.findall(text)) / size for script, size in _UNSPACED)
    if not unspaced:
        return len(text.split())
    for script, _ in _UNSPACED:
        text = script.sub(" ", text)
    return math.ceil(unspaced) + sum(any(map(str.isalnum, word)) for word in text.split())


def add_items(db: Connection, new: Sequence[Item]) -> None:
    """Store new items, and their blocks as closed ones."""
    known = set(db.scalars(select(items.c.item_id)))
    if clash := next((item.item_id for item in new if item.item_id in known), None):
        raise StudyError(f"The study already has an item `{clash}`.")
    rows = [{"item_id": i.item_id, "block": i.block, "attributes": dict(i.attributes)} for i in new]
    db.execute(insert(items).values(version=1), rows)
    db.execute(insert(item_versions), [_version_row(replace(i, version=1)) for i in new])
    _add_blocks(db, new)


def assign_blocks(db: Connection, drawn: Sequence[Item]) -> None:
    """Move stored items from the pool into the blocks that they name."""
    for item in drawn:
        db.execute(update(items).where(items.c.item_id == item.item_id).values(block=item.block))
    _add_blocks(db, drawn)


def correct_item(db: Connection, corrected: Item) -> Item:
    """Store `corrected` as its item's next version. Earlier trials keep the one they were shown."""
    version = find_item(db, corrected.item_id).version + 1
    db.execute(insert(item_versions), _version_row(replace(corrected, version=version)))
    db.execute(update(items).where(items.c.item_id == corrected.item_id).values(version=version))
    return find_item(db, corrected.item_id)


def all_items(db: Connection) -> list[Item]:
    """Gives every item, with the practice items and the unused pool."""
    return _select(db, IS_CURRENT)


def main_items(db: Connection) -> list[Item]:
    """Gives the items that models answer and the analysis uses."""
    return _select(db, IS_CURRENT, items.c.block > PRACTICE)


def used_items(db: Connection) -> list[Item]:
    """Gives the items that participants see: those of every block, and the practice items."""
    return _select(db, IS_CURRENT, items.c.block >= PRACTICE)


def block_items(db: Connection, block: int) -> list[Item]:
    return _select(db, IS_CURRENT, items.c.block == block)


def find_item(db: Connection, item_id: str) -> Item:
    for item in _select(db, IS_CURRENT, items.c.item_id == item_id):
        return item
    raise StudyError(f"The study has no item `{item_id}`.")


def items_by_version(db: Connection, version_ids: Collection[int]) -> dict[int, Item]:
    return {i.version_id: i for i in _select(db, item_versions.c.id.in_(version_ids))}


def _select(db: Connection, *where: ColumnElement[bool]) -> list[Item]:
    rows = db.execute(
        select(item_versions, *items.c["block", "attributes"]).join(items).where(*where)
    )
    found = [
        Item(
            item_id=row.item_id,
            context=tuple(row.context),
            options=tuple(row.options),
            answer=row.answer,
            block=row.block,
            word_count=row.word_count,
            version=row.version,
            version_id=row.id,
            attributes=row.attributes,
        )
        for row in rows
    ]
    return sorted(found, key=lambda item: item.item_id)  # databases collate differently


def _version_row(item: Item) -> dict[str, Any]:
    return {name: getattr(item, name) for name in item_versions.c.keys() if name != "id"}  # noqa: SIM118


def _add_blocks(db: Connection, added: Sequence[Item]) -> None:
    for number in {item.block for item in added if item.block}:
        db.execute(upsert(db, blocks).values(number=number).on_conflict_do_nothing())
