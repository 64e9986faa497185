"""What the page is told of a participant's trials: no item's id, and no answer but for practice."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, zip_longest

from sqlalchemy import Connection

from studydb.design import item_cache
from studydb.design.formats import Choice
from studydb.design.items import Item
from studydb.design.wording import Stimulus, stimulus
from studydb.participants.plan import Phase, Step, attention_item, item_of, steps_of
from studydb.participants.record import Participant
from studydb.settings.design import Wording


@dataclass(frozen=True)
class Trial:
    position: int
    stimulus: Stimulus
    solution: list[int] | list[str] | None  # in practice: the right places, or accepted answers


def trials_of(db: Connection, person: Participant, wording: Wording) -> list[Trial]:
    steps = steps_of(person)
    items = item_cache.by_version(db, [s.item for s in steps if s.phase != Phase.ATTENTION])
    lines = min(len(item.context) for item in items)
    trials = []
    for position, step in enumerate(steps):
        item = item_of(db, person, step)
        if step.phase == Phase.ATTENTION:
            item = attention_item(wording, step.item, item, lines)
        solution = _solution(item, step) if step.phase == Phase.PRACTICE else None
        trials.append(Trial(position, stimulus(wording, item, rotation=step.rotation), solution))
    return trials


def largest_stimuli(db: Connection, wording: Wording) -> Sequence[Stimulus]:
    """One for each format, as large as the longest of each part. They precede consent.

    They stand for all blocks, so that a window's verdict is the same before and after one is given.
    """
    return _largest(tuple(item_cache.in_any_block(db)), wording)


@lru_cache(maxsize=8)
def _largest(items: tuple[Item, ...], wording: Wording) -> Sequence[Stimulus]:
    def option_count(item: Item) -> int:
        return len(item.options)

    shown = [item for item in items if item.has_text and option_count(item) <= len(wording.keys)]
    lines = min((len(item.context) for item in shown), default=0)
    stimuli = []
    for count, group in groupby(sorted(shown, key=option_count), option_count):
        alike = list(group)
        alike += [attention_item(wording, check, alike[0], lines) for check in (0, 1)]
        parts = zip_longest(*(item.context for item in alike), fillvalue="")
        option = _longest_scrambled(text for item in alike for text in item.options)
        largest = Item("", tuple(map(_longest_scrambled, parts)), (option,) * count, "")
        stimuli.append(stimulus(wording, largest))
    return stimuli


def _solution(item: Item, step: Step) -> list[int] | list[str]:
    accepted = [answer.strip() for answer in step.answer.split("|")]
    if isinstance(item.format, Choice):
        return sorted(item.format.place(letter, step.rotation) for letter in accepted)
    return accepted


def _longest_scrambled(texts: Iterable[str]) -> str:
    """With its letters in sorted order it is just as wide, in any script, and can't be read."""
    text = max(texts, key=len, default="")
    letters = iter(sorted(filter(str.isalnum, text)))
    return "".join(next(letters) if char.isalnum() else char for char in text)
