"""The one source of the words that a person reads and a model is prompted with."""

from dataclasses import dataclass
from itertools import chain, repeat
from typing import NamedTuple

from studydb.design.items import Item
from studydb.errors import StudyError
from studydb.settings.design import Wording


class Line(NamedTuple):
    label: str  # may be empty
    text: str


@dataclass(frozen=True)
class Stimulus:
    context: tuple[Line, ...]
    question: str  # may be empty
    option_label: str
    options: tuple[str, str]  # left then right; for a model, A then B


def stimulus(wording: Wording, item: Item, *, swapped: bool = False) -> Stimulus:
    if not item.has_text:
        raise StudyError(f"Item `{item.item_id}` has only a word count, so it can't be shown.")
    labels = chain(wording.context_labels, repeat(""))
    context = tuple(Line(label, text) for text, label in zip(item.context, labels, strict=False))
    options = (item.option_b, item.option_a) if swapped else (item.option_a, item.option_b)
    return Stimulus(context, wording.question, wording.option_label, options)


def own_choice(first: bool, *, swapped: bool) -> str:
    """The item's own A or B, given whether the first option on offer was picked."""
    return "A" if first != swapped else "B"


def prompt(
    wording: Wording, item: Item, *, swapped: bool = False, step_by_step: bool = False
) -> str:
    """What a person reads, with how a model answers in place of the keys."""
    shown = stimulus(wording, item, swapped=swapped)
    options = zip("AB", shown.options, strict=True)
    parts = (
        wording.instructions.strip(),
        "\n".join(f"{label}: {text}" if label else text for label, text in shown.context),
        shown.question,
        "\n".join(f"{shown.option_label} {letter}: {text}" for letter, text in options),
        ("Think step by step, then finish" if step_by_step else "Finish")
        + ' with "Answer: A" or "Answer: B".',
    )
    return "\n\n".join(filter(None, parts))
