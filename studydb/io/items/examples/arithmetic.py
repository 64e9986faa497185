"""Sums to work out and type, half in digits and half in words. Code makes each with its answer."""

import random
from itertools import product

from studydb.design.items import Item

ITEMS_OF_A_KIND = 24
# How many numbers are added, and how many digits each has.
SIZES = ((2, 2), (3, 1), (3, 2), (4, 1), (2, 3))

_SMALL = (
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
    "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen",
    "nineteen",
)  # fmt: skip
_TENS = ("", "", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")


def items() -> list[Item]:
    """240 items, the same each time. No sum comes twice, and both forms have the same sizes."""
    rng = random.Random(0)
    made: list[Item] = []
    seen: set[tuple[int, ...]] = set()
    for (count, digits), form, _ in product(SIZES, ("digits", "words"), range(ITEMS_OF_A_KIND)):
        numbers = range(max(2, 10 ** (digits - 1)), 10**digits)
        while tuple(sorted(terms := rng.choices(numbers, k=count))) in seen:
            pass
        seen.add(tuple(sorted(terms)))
        text = (
            " + ".join(map(str, terms)) if form == "digits" else " plus ".join(map(_words, terms))
        )
        facts = {"terms": float(count), "carries": float(_carries(terms))}
        item_id, question = f"sum{len(made) + 1:03}", f"What is {text}?"
        made.append(
            Item(item_id, (question,), (), str(sum(terms)), attributes={"form": form, **facts})
        )
    return made


def _words(number: int) -> str:
    if number < 20:
        return _SMALL[number]
    if number < 100:
        tens, units = divmod(number, 10)
        return _TENS[tens] + (f"-{_SMALL[units]}" if units else "")
    hundreds, rest = divmod(number, 100)
    return f"{_SMALL[hundreds]} hundred" + (f" and {_words(rest)}" if rest else "")


def _carries(terms: list[int]) -> int:
    """Each carry takes nine off the sum of the digits."""
    digit_sums = [sum(map(int, str(number))) for number in (*terms, sum(terms))]
    return (sum(digit_sums[:-1]) - digit_sums[-1]) // 9
