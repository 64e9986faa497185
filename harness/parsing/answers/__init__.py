"""Reads the answer from what a model wrote after its trace. In doubt it reads none.

`markup` makes the text plain, and `statements` finds where it states an answer. `choices` weighs
those statements for an item with options, asking `naming` which option each one names. `typed`
does so for an item without.
"""

from collections.abc import Sequence

from thinkcost.harness.parsing.answers.choices import read_choice
from thinkcost.harness.parsing.answers.markup import plain
from thinkcost.harness.parsing.answers.typed import read_typed


def read_answer(text: str, options: Sequence[str]) -> str | None:
    """Give the letter of one of `options`, in the order shown, or else the typed answer."""
    return read_choice(plain(text), options) if options else read_typed(text)
