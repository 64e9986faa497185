"""A participant's trials: their order, and where each item's options stand."""

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import Connection

from studydb.db import texts
from studydb.design.formats import LETTERS
from studydb.design.items import PRACTICE, Item, block_items, items_by_version
from studydb.design.keys import key_shortfalls
from studydb.participants.places import layouts_taken
from studydb.participants.record import Kind, Participant
from studydb.participants.refusals import Reason, Refusal
from studydb.settings.design import Wording
from studydb.study import Study


class Phase(StrEnum):
    PRACTICE = "practice"
    MAIN = "main"
    ATTENTION = "attention"


class Step(NamedTuple):
    """One position of a plan, which is stored as a JSON list of these."""

    phase: Phase
    item: int  # the item's version; for an attention trial, which of the two it is
    rotation: int  # the option that is shown first, counting from 0
    answer: str


@dataclass(frozen=True)
class Plan:
    """A participant's trials and option order. Its fields are columns of `participants`."""

    layout: int  # their option order, as an offset that is added to every item's rotation
    plan: list[Step]
    planned: int


def make_plan(db: Connection, study: Study, block: int, kind: Kind) -> Plan:
    """Plans a newcomer's trials, in the option order that their block has least of."""
    wording = study.wording
    practice, items = items_to_show(db, wording, block)
    taken = layouts_taken(db, study, block, kind)
    layouts = math.lcm(*(item.format.rotations for item in items))
    layout = min(range(layouts), key=lambda layout: taken[layout])

    main = _rotated(Phase.MAIN, items, layout)
    random.shuffle(main)
    like = next(item for item in items if item.version_id == main[0].item)
    half = len(main) // 2
    positions = random.randint(min(1, half), half), random.randint(half + 1, len(main))
    for check in (1, 0):  # one in each half; the later goes in first, so that neither shifts
        answer = attention_item(wording, check, like).answer
        rotation = random.randrange(like.format.rotations)
        main.insert(positions[check], Step(Phase.ATTENTION, check, rotation, answer))
    return Plan(
        layout=layout,
        plan=_rotated(Phase.PRACTICE, practice, layout) + main,
        planned=len(items),
    )


def items_to_show(db: Connection, wording: Wording, block: int) -> tuple[list[Item], list[Item]]:
    """Gives the practice items and the block's, or refuses if the page can't show them."""
    practice, main = block_items(db, PRACTICE), block_items(db, block)
    both = practice + main
    if not main or not all(item.has_text for item in both) or key_shortfalls(wording, both):
        raise Refusal(Reason.CANNOT_SHOW)
    return practice, main


def steps_of(person: Participant) -> list[Step]:
    return [
        Step(Phase(phase), item, int(rotation), answer)
        for phase, item, rotation, answer in person.plan or ()
    ]


def wording_of(db: Connection, person: Participant) -> Wording:
    """Gives the wording that they started with, whatever has been edited since."""
    assert person.wording_hash
    return Wording.model_validate(texts.fetch(db, person.wording_hash))


def items_at(db: Connection, steps: Sequence[Step], positions: Iterable[int]) -> list[Item]:
    """Gives the item at each position. An attention trial gets the one whose format it copies."""
    first = next(step for step in steps if step.phase == Phase.MAIN)
    shown = [first if steps[at].phase == Phase.ATTENTION else steps[at] for at in positions]
    items = items_by_version(db, {step.item for step in shown})
    return [items[step.item] for step in shown]


def attention_item(wording: Wording, check: int, like: Item, lines: int = 2) -> Item:
    """Makes an attention trial in the format of `like`, with at most `lines` of context."""
    words = wording.attention_words(check)
    task = wording.message("attention_choose" if like.options else "attention_type", word=words[0])
    context = (wording.message("attention_notice"), task)
    options = [wording.message("attention_option", word=w) for w in words[: len(like.options)]]
    answer = LETTERS[0] if options else words[0]
    return Item("", context if lines > 1 else (" ".join(context),), tuple(options), answer)


def _rotated(phase: Phase, items: Sequence[Item], layout: int) -> list[Step]:
    """Turns each item's options one further than the last's, to spread the correct answers."""
    ordered = sorted(items, key=lambda item: (item.format.rotations, item.answer, item.item_id))
    steps = []
    for index, item in enumerate(ordered):
        # Start from the correct option, or the answers A, B, C and D of four items could all land
        # in one place. Two options stay balanced without this, and running studies rely on that.
        start = LETTERS.find(item.answer[:1]) if len(item.options) > 2 else 0
        rotation = (start + index + layout) % item.format.rotations
        steps.append(Step(phase, item.version_id, rotation, item.answer))
    return steps
