"""Opening, closing and adding blocks, and mending their items, while the server runs."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection, select, update

from studydb.db import log, meta
from studydb.db.database import lock
from studydb.db.tables import blocks
from studydb.design.draw import draw_blocks
from studydb.design.freeze import freeze, write_frozen_file
from studydb.design.items import (
    PRACTICE,
    Item,
    add_items,
    all_items,
    assign_blocks,
    find_item,
    mend_item,
)
from studydb.errors import StudyError
from studydb.study import Study


def states(db: Connection) -> dict[int, str]:
    """Each block's state: closed, pilot or open."""
    return {row.number: row.state for row in db.execute(select(blocks).order_by(blocks.c.number))}


def obstacles(db: Connection, study: Study, numbers: Sequence[int]) -> list[str]:
    """Why people can't be let into these blocks."""
    found = [] if numbers else ["There is no block to open. `thinkcost blocks add` makes one."]
    if placeholders := re.findall(r"\[\[[^\[\]]*\]\]", study.consent):
        found.append(f"consent.md still has placeholders: {', '.join(placeholders)}. Fill them in.")
    if not study.consent:
        found.append("consent.md is empty.")
    if meta.is_simulated(db):
        found.append("This study is simulated, so it can't take real participants.")
    shown = {PRACTICE, *numbers}
    if bare := [i.item_id for i in all_items(db) if i.block in shown and not i.has_text]:
        found.append(f"Item `{bare[0]}` has no text, so it can't be shown.")
    return found


def open_blocks(study: Study, numbers: Sequence[int], *, pilot: bool = False) -> None:
    """A real opening ends any pilot, and the first one freezes the design."""
    with study.write() as db:
        before = _claim(db, numbers)
        if found := obstacles(db, study, numbers):
            raise StudyError(found[0])
        # Arrivals are dealt among all blocks that take people. Were pilot and open ones mixed,
        # chance would decide whose data counts.
        running = [n for n, state in before.items() if state == "open" and n not in numbers]
        if pilot and running:
            raise StudyError(f"Block {running[0]} is open. Close it before you run a pilot.")
        if not pilot:
            _set_state(db, [n for n, state in before.items() if state == "pilot"], "closed")
            freeze(db, study)
        _set_state(db, numbers, "pilot" if pilot else "open")
        log.record(db, "open", blocks=list(numbers), pilot=pilot)
    if not pilot:
        write_frozen_file(study)


def close_blocks(study: Study, numbers: Sequence[int]) -> None:
    """People under way can still finish."""
    with study.write() as db:
        _claim(db, numbers)
        _set_state(db, numbers, "closed")
        log.record(db, "close", blocks=list(numbers))


def add_blocks(study: Study, offered: Sequence[Item] | None = None) -> list[Item]:
    """Add a closed block from the pool, or what a file offers. Returns the new blocks' items."""
    with study.write() as db:
        _claim(db, [])
        stored = {item.item_id: item for item in all_items(db)}
        if offered is None:
            chosen = draw_blocks(
                list(stored.values()), study.settings.design, study.settings.seed, blocks=1
            )
        else:
            chosen = _choose(study, offered, stored)
        if new := [item for item in offered or () if item.item_id not in stored]:
            add_items(db, [replace(item, block=None) for item in new])
        assign_blocks(db, chosen)
        numbers = sorted({item.block for item in chosen if item.block})
        source = "file" if offered else "pool"
        log.record(db, "add", blocks=numbers, items=len(chosen), source=source)
    return chosen


def reworded(item: Item, old: str, new: str) -> Item:
    """`item` with `new` wherever it has `old`."""
    if not old or not any(old in line for line in item.lines):
        raise StudyError(f"Item `{item.item_id}` doesn't contain {old!r}.")
    lines = [" ".join(line.replace(old, new).split()) for line in item.lines]
    context, options = lines[: len(item.context)], lines[len(item.context) :]
    if not all(lines) or len(set(options)) < len(options):
        raise StudyError("That would leave a line empty, or two options the same.")
    if not " ".join(new.split()).isprintable():
        raise StudyError(f"{new!r} has a character that can't be shown.")
    return replace(item, context=tuple(context), options=tuple(options))


def mend(study: Study, mended: Item) -> Item:
    """Store an edit of an item's current version as its next one."""
    with study.write() as db:
        _claim(db, [])
        current = find_item(db, mended.item_id)
        if current.version != mended.version:
            raise StudyError(f"Item `{mended.item_id}` was mended meanwhile. Look at it again.")
        if current == mended:
            raise StudyError("That changes nothing.")
        stored = mend_item(db, mended)
        log.record(db, "mend", item=stored.item_id, version=stored.version)
    return stored


def _claim(db: Connection, numbers: Sequence[int]) -> dict[int, str]:
    """Keep out others who change the design, and check that these blocks exist."""
    lock(db, "design")
    known = states(db)
    if unknown := [number for number in numbers if number not in known]:
        listed = ", ".join(map(str, known)) or "none"
        raise StudyError(f"There is no block {unknown[0]}. The study's blocks are: {listed}.")
    return known


def _set_state(db: Connection, numbers: Sequence[int], state: str) -> None:
    db.execute(update(blocks).where(blocks.c.number.in_(numbers)).values(state=state))


def _choose(study: Study, offered: Sequence[Item], stored: dict[str, Item]) -> list[Item]:
    """The offered items that go into blocks, with their blocks set."""
    used = [item for item in stored.values() if item.block is not None]
    first = max((item.block or 0 for item in used), default=0) + 1
    for item in offered:
        known = stored.get(item.item_id, item)
        if (known.lines, known.answer) != (item.lines, item.answer):
            raise StudyError(f"The study already has a different item `{item.item_id}`.")
    design = study.settings.design
    if named := [item for item in offered if item.block is not None]:
        chosen = named
    elif len(offered) <= design.block_size:
        chosen = [replace(item, block=first) for item in offered]
    else:
        taken = {item.item_id for item in used}
        pool = [item for item in offered if item.item_id not in taken]
        chosen = draw_blocks([*used, *pool], design, study.settings.seed, blocks=1)

    by_id, by_words = {i.item_id: i for i in used}, {i.lines: i for i in used if i.has_text}
    for item in chosen:
        if twin := by_id.get(item.item_id) or by_words.get(item.lines):
            raise StudyError(
                f"Item `{item.item_id}` is in use already, as `{twin.item_id}` "
                f"of block {twin.block}."
            )
        if (item.block or 0) < first:
            raise StudyError(
                f"Item `{item.item_id}` names block {item.block}, but the next one is {first}."
            )
    return chosen
