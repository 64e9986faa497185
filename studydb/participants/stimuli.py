"""What the page is told of a participant's trials: no item's id, and no answer but for practice."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby, zip_longest

from sqlalchemy import Connection

from studydb.design.formats import Choice
from studydb.design.items import Item, preformatted, used_items
from studydb.design.scoring import example_answer
from studydb.design.wording import Stimulus, stimulus
from studydb.participants.plan import Phase, Step, attention_item, items_at, steps_of, wording_of
from studydb.participants.record import Participant
from studydb.settings.design import Wording


def as_json(shown: Stimulus) -> dict[str, object]:
    return {
        "context": [line._asdict() for line in shown.context],
        "question": shown.question,
        "options": shown.options,
    }


def trials_of(db: Connection, person: Participant) -> list[dict[str, object]]:
    """Gives their trials as JSON, which `Trial` in static/task/stimulus.js describes."""
    wording, steps = wording_of(db, person), steps_of(person)
    items = items_at(db, steps, range(len(steps)))
    lines = min(len(item.context) for item in items)
    trials = []
    for position, (step, item) in enumerate(zip(steps, items, strict=True)):
        if step.phase == Phase.ATTENTION:
            check = attention_item(wording, step.item, item, lines)
            # Its instruction is the only thing to answer.
            shown = replace(stimulus(wording, check, rotation=step.rotation), question="")
        else:
            shown = stimulus(wording, item, rotation=step.rotation)
        trial = {"position": position, **as_json(shown)}
        if step.phase == Phase.PRACTICE:
            trial["solution"] = _solution(item, step)
        trials.append(trial)
    return trials


def largest_stimuli(db: Connection, wording: Wording) -> Sequence[Stimulus]:
    """Makes up unreadable items, as large as the study's largest, to test a window before consent.

    They stand for all blocks, since the participant's own is not chosen yet.
    """

    def option_count(item: Item) -> int:
        return len(item.options)

    items = used_items(db)
    shown = [item for item in items if item.has_text and option_count(item) <= len(wording.keys)]
    lines = min((len(item.context) for item in shown), default=0)
    stimuli = []
    for _, group in groupby(sorted(shown, key=option_count), option_count):
        alike = list(group)
        alike += [attention_item(wording, check, alike[0], lines) for check in (0, 1)]
        stimuli.append(stimulus(wording, _combined(alike, _longest_scrambled)))
        if any(preformatted(text) for item in alike for text in item.lines):
            stimuli.append(stimulus(wording, _combined(alike, _largest_block)))
    return stimuli


def _solution(item: Item, step: Step) -> list[int] | list[str]:
    """Gives the right places, or accepted answers. For a rule, that is an answer which meets it."""
    accepted = [example_answer(answer.strip()) for answer in step.answer.split("|")]
    if isinstance(item.format, Choice):
        return sorted(item.format.place(letter, step.rotation) for letter in accepted)
    return accepted


def _combined(items: Sequence[Item], largest: Callable[[Iterable[str]], str]) -> Item:
    """Makes one item of the largest first line, the largest second line, and so on."""
    context = zip_longest(*(item.context for item in items), fillvalue="")
    option = largest(text for item in items for text in item.options)
    return Item("", tuple(map(largest, context)), (option,) * len(items[0].options), "")


def _longest_scrambled(texts: Iterable[str]) -> str:
    """Sorts the letters of the longest ordinary text, which keeps its width and hides its sense."""
    text = max((text for text in texts if not preformatted(text)), key=len, default="")
    letters = iter(sorted(filter(str.isalnum, text)))
    return "".join(next(letters) if char.isalnum() else char for char in text)


def _largest_block(texts: Iterable[str]) -> str:
    """Makes a preformatted block as tall as the tallest of these, and as wide as the widest."""
    texts = list(texts)
    blocks = [block.expandtabs().split("\n") for block in map(preformatted, texts) if block]
    if not blocks:
        return _longest_scrambled(texts)
    widest = max((row for rows in blocks for row in rows), key=len)
    scrambled = ["".join(sorted(widest))] * max(map(len, blocks))
    return "\n".join(["```", *scrambled, "```"])
