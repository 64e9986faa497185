"""Writes the words of the suite's items, from the formal descriptions in each task's items.csv."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence

from studydb.design.formats import LETTERS
from studydb.design.items import Item

Row = Mapping[str, str]

NUMBER_WORDS = (
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
    "twenty",
)  # fmt: skip
COMPASS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")
PLACES = ("bakery", "bank", "church", "hotel", "library", "museum", "park", "school", "station")
PROFESSIONS = (
    "actors", "bakers", "chemists", "dentists", "farmers", "judges", "nurses", "painters", "pilots",
    "plumbers", "tailors", "writers",
)  # fmt: skip
QUANTIFIERS = {
    "A": "All {} are {}.",
    "I": "Some {} are {}.",
    "E": "No {} are {}.",
    "O": "Some {} are not {}.",
}
# The order of the terms a, b and c in the two premises.
FIGURES = {"1": ("ab", "bc"), "2": ("ba", "cb"), "3": ("ab", "cb"), "4": ("ba", "bc")}
CONCLUSIONS = (*(quantifier + terms for quantifier in QUANTIFIERS for terms in ("ac", "ca")), "NVC")
# How a task's files name its options, in the order in which they are shown.
OPTION_CODES = {"directions": COMPASS, "syllogisms": CONCLUSIONS}


def shuffled(names: Iterable[str], seed: str) -> list[str]:
    """Put names in a random order that is the same in every version of Python."""
    return sorted(names, key=lambda name: hashlib.sha256(f"{seed} {name}".encode()).digest())


def sums(row: Row) -> Item:
    numbers = [row["a"], row["b"], row["shown"]]
    if row["form"] == "words":
        numbers = [NUMBER_WORDS[int(number)] for number in numbers]
    line, answer = "{} + {} = {}".format(*numbers), "A" if row["true"] == "1" else "B"
    return Item(row["item_id"], (line,), ("True", "False"), answer, attributes=_only(row, "form"))


def binary(row: Row) -> Item:
    sign = "+" if row["operation"] == "add" else "-"
    attributes = _only(row, "operation") | {"carries": float(row["carries"])}
    line = f"{row['a']} {sign} {row['b']}"
    return Item(row["item_id"], (line,), (), row["answer"], attributes=attributes)


def anagrams(row: Row) -> Item:
    """Space the letters out, so that a model sees each one and an item's length is their number."""
    return Item(row["item_id"], (" ".join(row["letters"].upper()),), (), row["answer"])


def directions(row: Row) -> Item:
    x, y, z, *_ = shuffled(PLACES, row["item_id"])
    lines = (
        f"The {x} is {row['first']} of the {y}.",
        f"The {y} is {row['second']} of the {z}.",
        f"In which direction from the {x} is the {z}?",
    )
    return Item(row["item_id"], lines, COMPASS, _letters(row["valid"], COMPASS))


def syllogisms(row: Row) -> Item:
    quantifiers, figure = row["item_id"][:2], row["item_id"][2]
    groups = dict(zip("abc", shuffled(PROFESSIONS, row["item_id"]), strict=False))

    def sentence(quantifier: str, terms: str) -> str:
        return QUANTIFIERS[quantifier].format(*(groups[term] for term in terms))

    premises = tuple(map(sentence, quantifiers, FIGURES[figure]))
    options = (*(sentence(code[0], code[1:]) for code in CONCLUSIONS[:-1]), "Nothing follows.")
    return Item(row["item_id"], premises, options, _letters(row["valid"], CONCLUSIONS))


def game_of_24(row: Row) -> Item:
    answer, attributes = f"make 24 from {row['numbers']}", {"solved": float(row["solved"])}
    return Item(row["item_id"], (row["numbers"],), (), answer, attributes=attributes)


WRITERS: dict[str, Callable[[Row], Item]] = {
    "sums": sums,
    "binary": binary,
    "anagrams": anagrams,
    "directions": directions,
    "syllogisms": syllogisms,
    "game-of-24": game_of_24,
}


def _only(row: Row, column: str) -> dict[str, str | float]:
    return {column: row[column]}


def _letters(valid: str, codes: Sequence[str]) -> str:
    """Give the letters of the right options, as in `A|C`."""
    return "|".join(sorted(LETTERS[codes.index(code)] for code in valid.split("|")))
