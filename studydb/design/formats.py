"""Response formats: how an item is shown and answered, for participants and models alike."""

from collections.abc import Sequence
from dataclasses import dataclass

LETTERS = "ABCDEFGHI"
MAX_TYPED = 200  # characters


@dataclass(frozen=True)
class Choice:
    """One of two to nine options. A choice is stored as the item's own letter, wherever it stood.

    A rotation is an order of the options: under rotation r, option r comes first and the rest
    follow in a ring. So over all rotations each option stands once in each place.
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
