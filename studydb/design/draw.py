"""Draws blocks from a pool of items, balanced in their correct answers and in length."""

import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from studydb.design.items import PRACTICE, Item, count_words
from studydb.errors import StudyError
from studydb.phrases import counted
from studydb.settings.design import Design


def draw_blocks(
    items: Sequence[Item], design: Design, seed: int, blocks: int, practice: int = 0
) -> list[Item]:
    """Draw unused items into new blocks, which are numbered after those in `items`."""
    first = max((item.block or 0 for item in items), default=0) + 1
    rng = random.Random(f"{seed}:{first}")
    pool = _eligible(items, design, rng)
    wanted = blocks * design.block_size
    if len(pool) < wanted + practice:
        raise StudyError(
            f"{counted(blocks, 'block')} of {design.block_size} and {practice} for practice need "
            f"{wanted + practice} items, but only {len(pool)} unused ones fit the design. "
            "Ask for fewer, or name the blocks in the item file."
        )
    # Alternate the keys, so that any run from the front has as many of each as can be.
    keys = sorted({_key(item) for item in pool})
    by_key = ([item for item in pool if _key(item) == key] for key in keys)
    mixed = [item for item in chain.from_iterable(zip_longest(*by_key)) if item]
    dealt = _deal(mixed[:wanted], blocks)
    return [replace(item, block=PRACTICE) for item in mixed[wanted : wanted + practice]] + [
        replace(item, block=number) for number, hand in enumerate(dealt, first) for item in hand
    ]


def _eligible(items: Sequence[Item], design: Design, rng: random.Random) -> list[Item]:
    """Give the unused items that fit the design, shuffled, whatever order they came in."""
    pool = sorted((item for item in items if item.block is None), key=lambda item: item.item_id)
    rng.shuffle(pool)
    if design.max_length_gap is not None:
        pool = [item for item in pool if _length_gap(item) <= design.max_length_gap]
    if design.distinct_openings:
        used = {_opening(item) for item in items if item.block is not None}
        pool = list({_opening(item): item for item in pool if _opening(item) not in used}.values())
    return pool


def _key(item: Item) -> str:
    """Give the answer to balance. A typed one has no place on the screen, so it needs none."""
    return item.answer if item.options else ""


def _length_gap(item: Item) -> int:
    lengths = [count_words(option) for option in item.options] or [0]
    return max(lengths) - min(lengths)


def _opening(item: Item) -> str:
    """Give the first line, less case, spacing and punctuation."""
    line = item.context[0] if item.context else item.item_id
    return "".join(filter(str.isalnum, line.casefold()))


def _deal(items: list[Item], blocks: int) -> list[list[Item]]:
    """Deal in rounds of like items, the longest of each to the block with the fewest words."""
    ordered = sorted(items, key=lambda item: (_key(item), -item.word_count))
    hands: list[list[Item]] = [[] for _ in range(blocks)]
    for start in range(0, len(ordered), blocks):
        hands.sort(key=lambda hand: sum(item.word_count for item in hand))
        for hand, item in zip(hands, ordered[start : start + blocks], strict=True):
            hand.append(item)
    return hands
