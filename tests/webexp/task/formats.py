"""A small task in each response format: one practice item, and a block."""

from studydb.design.formats import LETTERS
from studydb.design.items import Item

# By the number of options.
KEYS = {0: "qp", 2: "qp", 3: "123", 4: "dfjk", 5: "12345", 6: "sdfjkl", 9: "123456789"}


def sums(options, count=2):
    """With no options, the answer is typed."""
    items = []
    for n in range(count + 1):
        total, place = 12 + n, n % (options or 1)
        offered = tuple(f"It makes {total + other - place}." for other in range(options))
        answer = LETTERS[place] if options else f"{total}|{total} in all"
        items.append(Item(f"sum{n}", (f"What is {n + 5} + 7?",), offered, answer, min(n, 1)))
    return items


def task(options):
    return {"keys": list(KEYS[options]), "context_labels": [], "question": "Work it out."}
