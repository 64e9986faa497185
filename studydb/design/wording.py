"""The one source of the words that a person reads and a model is prompted with."""

from dataclasses import dataclass
from itertools import chain, repeat
from typing import NamedTuple

from studydb.design.formats import LETTERS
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
    options: tuple[str, ...]  # in the order of the keys; for a model, A onwards


def stimulus(wording: Wording, item: Item, *, rotation: int = 0) -> Stimulus:
    if not item.has_text:
        raise StudyError(f"Item `{item.item_id}` has no text, so it can't be shown.")
    labels = chain(wording.context_labels, repeat(""))
    context = tuple(Line(label, text) for text, label in zip(item.context, labels, strict=False))
    return Stimulus(context, wording.question, wording.option_label, item.format.shown(rotation))


def prompt(wording: Wording, item: Item, *, rotation: int = 0, step_by_step: bool = False) -> str:
    """Gives a model what a participant reads, with how to answer in place of the keys.

    Preformatted text keeps its backticks, which are how a model is shown a fixed width.
    """
    shown = stimulus(wording, item, rotation=rotation)
    options = zip(LETTERS, shown.options, strict=False)
    closing = "Think step by step, then finish" if step_by_step else "Finish"
    parts = (
        wording.instructions.strip(),
        "\n".join(f"{label}: {text}" if label else text for label, text in shown.context),
        shown.question,
        "\n".join(f"{shown.option_label} {letter}: {text}" for letter, text in options),
        f"{closing} with {item.format.how_to_answer}.",
    )
    return "\n\n".join(filter(None, parts))
