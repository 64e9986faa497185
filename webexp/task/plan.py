"""A person's trials: their order, their sides, and what the page is told of them."""

import random
import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from sqlalchemy import Connection

from studydb.design.items import Item
from studydb.design.wording import stimulus
from studydb.settings.design import Wording
from thinkcost.webexp.task import shelf

# The word to choose, and the other one.
ATTENTION_WORDS = (("green", "orange"), ("winter", "summer"))


class Step(NamedTuple):
    """One position of a plan, which is stored as a JSON list of these."""

    phase: str  # practice, main or attention
    item: int  # the item's version; for an attention trial, an index of ATTENTION_WORDS
    swapped: bool  # option B is on the left
    answer: str


def make_plan(practice: Sequence[Item], block: Sequence[Item], mirrored: bool) -> list[Step]:
    main = _with_sides("main", block, mirrored)
    random.shuffle(main)
    half = len(main) // 2
    places = random.randint(min(1, half), half), random.randint(half + 1, len(main))
    for check in (1, 0):  # one in each half; the later goes in first, so that neither shifts
        main.insert(places[check], Step("attention", check, random.random() < 0.5, "A"))
    return _with_sides("practice", practice, mirrored) + main


def trials_for_page(db: Connection, plan: Iterable[list[Any]], wording: Wording) -> list[dict]:
    """No item's id, and no answer but for practice."""
    steps = [Step(*step) for step in plan]
    items = shelf.versions(db, [step.item for step in steps if step.phase != "attention"])
    lines = min(len(item.context) for item in items.values())
    trials = []
    for position, step in enumerate(steps):
        item = _attention_item(step.item, lines) if step.phase == "attention" else items[step.item]
        trial = {"position": position, **_shown(wording, item, step.swapped)}
        if step.phase == "practice":
            trial["answer"] = "left" if (step.answer == "A") != step.swapped else "right"
        trials.append(trial)
    return trials


def longest_trial(items: Sequence[Item], wording: Wording) -> dict:
    """Takes as much room as the longest of each part, but can't be read: it precedes consent."""

    def longest(texts: Iterable[str]) -> str:
        return re.sub("[A-Za-z]", "s", max(texts, key=len))

    context = tuple(map(longest, zip_longest(*(item.context for item in items), fillvalue="")))
    option = longest(text for item in items for text in item.options)
    return _shown(wording, Item("", context, (option, option), "A"), swapped=False)


def _with_sides(phase: str, items: Sequence[Item], mirrored: bool) -> list[Step]:
    """A block has two opposite layouts. In each, the answer is on the left for half the items."""
    ordered = sorted(items, key=lambda item: (item.answer, item.item_id))
    return [
        Step(phase, item.version_id, bool(index % 2) != mirrored, item.answer)
        for index, item in enumerate(ordered)
    ]


def _attention_item(check: int, lines: int) -> Item:
    """An explicit instruction, laid out like the items around it."""
    wanted, other = ATTENTION_WORDS[check]
    context = ("This is an attention check, not a real question.", f"Choose the word “{wanted}”.")
    options = (f"The word is {word}." for word in (wanted, other))
    return Item("", context if lines > 1 else (" ".join(context),), tuple(options), "A")


def _shown(wording: Wording, item: Item, swapped: bool) -> dict:
    shown = stimulus(wording, item, rotation=int(swapped))
    left, right = shown.options
    context = [line._asdict() for line in shown.context]
    return {"context": context, "question": shown.question, "left": left, "right": right}
