"""Opening, closing and adding blocks, while the server runs."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from statistics import fmean

from sqlalchemy import Connection, select, update

from studydb.db import log, meta
from studydb.db.database import lock
from studydb.db.tables import blocks
from studydb.design.draw import draw_blocks
from studydb.design.freeze import freeze, write_frozen_file
from studydb.design.items import PRACTICE, Item, add_items, all_items, assign_blocks, block_items
from studydb.design.keys import key_shortfalls
from studydb.errors import StudyError
from studydb.fingerprints import Sources, require_current
from studydb.phrases import counted
from studydb.study import Study


class BlockState(StrEnum):
    CLOSED = "closed"
    PILOT = "pilot"
    OPEN = "open"


@dataclass(frozen=True)
class BlockBalance:
    """What makes blocks comparable."""

    block: int
    items: int
    answers: dict[str, int]  # by the correct option's letter; typed answers have no place
    mean_words: float

    def __str__(self) -> str:
        said = f"block {self.block}, with {counted(self.items, 'item')}"
        said += f" of {self.mean_words:.1f} words on average." if self.mean_words else "."
        answers = ", ".join(f"{count} {letter}" for letter, count in self.answers.items())
        return f"{said} Correct answers: {answers}." if answers else said


@dataclass(frozen=True)
class Proposal:
    """What adding would do, given the study as it stands."""

    items: list[Item]  # with their new blocks set
    new: list[Item]  # those offered that the study doesn't have yet, with no block

    @property
    def to_pool(self) -> int:
        """How many new items would join the unused ones."""
        return len({item.item_id for item in self.new} - {item.item_id for item in self.items})

    @property
    def numbers(self) -> list[int]:
        return sorted({item.block for item in self.items if item.block})

    @property
    def sources(self) -> Sources:
        return {"its items": [(i.block, i.item_id, i.lines, i.answer) for i in self.items]}


def states(db: Connection) -> dict[int, BlockState]:
    rows = db.execute(select(blocks).order_by(blocks.c.number))
    return {row.number: BlockState(row.state) for row in rows}


def are_all_closed(db: Connection) -> bool:
    return set(states(db).values()) == {BlockState.CLOSED}


def shown_items(db: Connection, numbers: Sequence[int]) -> list[Item]:
    """Give the items that participants of these blocks see, practice included."""
    return [item for number in (PRACTICE, *numbers) for item in block_items(db, number)]


def balance(items: Sequence[Item]) -> list[BlockBalance]:
    found = []
    for number in sorted({item.block for item in items if item.block}):
        block = [item for item in items if item.block == number]
        answers = Counter(sorted(item.answer for item in block if item.options))
        found.append(BlockBalance(number, len(block), answers, fmean(i.word_count for i in block)))
    return found


def placeholders(consent: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\[\[[^\[\]]*\]\]", consent)))


def obstacles(db: Connection, study: Study, numbers: Sequence[int]) -> list[str]:
    """Give the reasons why participants can't be let into these blocks."""
    found = [] if numbers else ["There is no block to open. Add one first."]
    if left := placeholders(study.consent):
        found.append(f"consent.md still has placeholders: {', '.join(left)}. Fill them in.")
    if not study.consent:
        found.append("consent.md is empty.")
    if meta.is_simulated(db):
        found.append("This study is simulated, so it can't take real participants.")
    shown = shown_items(db, numbers)
    if bare := [item.item_id for item in shown if not item.has_text]:
        found.append(f"Item `{bare[0]}` has no text, so it can't be shown.")
    return found + key_shortfalls(study.wording, shown)


def open_blocks(study: Study, numbers: Sequence[int], *, pilot: bool = False) -> None:
    """Let participants in. A real opening ends any pilot, and the first freezes the design."""
    if study.settings_error:  # or settings other than the file's would be frozen
        raise StudyError(f"Fix the study's files first. {study.settings_error}")
    with study.write() as db:
        before = _claim(db, numbers)
        if found := obstacles(db, study, numbers):
            raise StudyError(found[0])
        # Arrivals are dealt among all blocks that take people. Were pilot and open ones mixed,
        # chance would decide whose data counts.
        running = [
            n for n, state in before.items() if state == BlockState.OPEN and n not in numbers
        ]
        if pilot and running:
            raise StudyError(f"Block {running[0]} is open. Close it before you run a pilot.")
        if not pilot:
            _set_state(
                db,
                [n for n, state in before.items() if state == BlockState.PILOT],
                BlockState.CLOSED,
            )
            freeze(db, study)
        _set_state(db, numbers, BlockState.PILOT if pilot else BlockState.OPEN)
        log.record(db, "open", blocks=list(numbers), pilot=pilot)
    if not pilot:
        write_frozen_file(study)


def close_blocks(study: Study, numbers: Sequence[int]) -> None:
    """Let nobody else in. Participants under way can still finish."""
    with study.write() as db:
        _claim(db, numbers)
        _set_state(db, numbers, BlockState.CLOSED)
        log.record(db, "close", blocks=list(numbers))


def propose_blocks(study: Study, offered: Sequence[Item] | None = None) -> Proposal:
    """Propose a block from the unused items, or from those offered. Nothing is changed."""
    with study.read() as db:
        stored = {item.item_id: item for item in all_items(db)}
    if offered is None:
        design, seed = study.settings.design, study.settings.seed
        return Proposal(draw_blocks(list(stored.values()), design, seed, blocks=1), [])
    new = [replace(item, block=None) for item in offered if item.item_id not in stored]
    return Proposal(_choose(study, offered, stored), new)


def add_blocks(
    study: Study, offered: Sequence[Item] | None = None, *, expected: str | None = None
) -> list[Item]:
    """Add the proposed blocks, closed. `expected` is the fingerprint of the proposal last seen."""
    # Worked out before the write lock is taken, for which participants' saves would wait.
    with study.read() as db:
        known = states(db).keys()
    proposal = propose_blocks(study, offered)
    if expected is not None:
        require_current(expected, proposal.sources, "That preview", "Nothing was added.")
    with study.write() as db:
        if _claim(db, []).keys() != known:
            raise StudyError("The study's items changed meanwhile, so nothing was added.")
        if proposal.new:
            add_items(db, proposal.new)
        assign_blocks(db, proposal.items)
        source = "file" if offered else "pool"
        log.record(db, "add", blocks=proposal.numbers, items=len(proposal.items), source=source)
    return proposal.items


def _claim(db: Connection, numbers: Sequence[int]) -> dict[int, BlockState]:
    """Keep out others who change the design, and check that these blocks exist."""
    lock(db, "design")
    known = states(db)
    if unknown := [number for number in numbers if number not in known]:
        listed = ", ".join(map(str, known)) or "none"
        raise StudyError(f"There is no block {unknown[0]}. The study's blocks are: {listed}.")
    return known


def _set_state(db: Connection, numbers: Sequence[int], state: BlockState) -> None:
    db.execute(update(blocks).where(blocks.c.number.in_(numbers)).values(state=state))


def _choose(study: Study, offered: Sequence[Item], stored: dict[str, Item]) -> list[Item]:
    """Give the offered items that go into blocks, with their blocks set."""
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
    has_options = {bool(item.options) for item in by_words.values()}
    for item in chosen:
        if twin := by_id.get(item.item_id) or by_words.get(item.lines):
            raise StudyError(
                f"Item `{item.item_id}` is in use already, as `{twin.item_id}` "
                f"of block {twin.block}."
            )
        if not item.has_text and by_words:
            raise StudyError(f"Item `{item.item_id}` has no text, unlike the study's others.")
        if item.has_text and by_words and bool(item.options) not in has_options:
            raise StudyError(
                f"Item `{item.item_id}` is not answered as the study's others are. "
                "A study's answers are all chosen or all typed."
            )
        if (item.block or 0) < first:
            raise StudyError(
                f"Item `{item.item_id}` names block {item.block}, but the next one is {first}."
            )
    return chosen
