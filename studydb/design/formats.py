"""Response formats: how an item is shown, asked and scored, for participants and models alike."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

LETTERS = "ABCDEFGHI"
MAX_TYPED = 200  # characters

_NUMBER = re.compile(r"[+-]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+|\d+/0*[1-9]\d*)")
_DECIMAL_COMMA = re.compile(r"[+-]?(?:\d+,(?:\d\d?|\d{4,})|0,\d{3})")  # it can't group thousands


@dataclass(frozen=True)
class Choice:
    """One of two to nine options. A choice is stored as the item's own letter, wherever it stood.

    Under rotation r the item's option r comes first, and the rest follow in a ring. So over all
    rotations each option stands once in each place. With two options, rotation 1 is the swap.
    """

    options: tuple[str, ...]

    @property
    def letters(self) -> str:
        return LETTERS[: len(self.options)]

    @property
    def rotations(self) -> int:
        return len(self.options)

    @property
    def how_to_answer(self) -> str:
        *most, last = (f'"Answer: {letter}"' for letter in self.letters)
        return f"{', '.join(most)} or {last}"

    def shown(self, rotation: int) -> tuple[str, ...]:
        return self.options[rotation:] + self.options[:rotation]

    def stored(self, response: str, rotation: int) -> str:
        """`response` is the letter of the place that was picked."""
        return self.letters[(self.letters.index(response) + rotation) % self.rotations]

    def place(self, letter: str, rotation: int) -> int:
        """Where the item's own option stands, counting from 0."""
        return (self.letters.index(letter) - rotation) % self.rotations


@dataclass(frozen=True)
class Typed:
    """A short answer in the respondent's own characters."""

    options: tuple[str, ...] = ()
    rotations = 1
    how_to_answer = '"Answer: " and then your answer alone'

    def shown(self, rotation: int) -> tuple[str, ...]:
        return ()

    def stored(self, response: str, rotation: int) -> str:
        return " ".join(response.split())


ResponseFormat = Choice | Typed


def response_format(options: Sequence[str]) -> ResponseFormat:
    return Choice(tuple(options)) if options else Typed()


def is_correct(choice: str, answer: str) -> bool:
    """The one scoring rule. `answer` is a letter, or lists accepted answers between `|`."""
    return bool(choice) and canonical(choice) in map(canonical, answer.split("|"))


def canonical(response: str) -> str:
    """The same for answers that differ only in case, spacing or how a number is written."""
    folded = unicodedata.normalize("NFKC", response).casefold().replace("−", "-")
    text = "".join(folded.split())
    if re.search(r"\d\s+\d+\s*/", folded):  # spaces may group thousands, but 1 1/2 is not 11/2
        return " ".join(folded.split())
    if _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    if len(text) <= MAX_TYPED and _NUMBER.fullmatch(text):
        return str(Fraction(text.replace(",", "")))
    return text
