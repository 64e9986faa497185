"""Categorical syllogisms to judge valid or invalid, made from their logical forms.

A statement about three terms depends only on which of the eight regions of their Venn diagram are
inhabited. So checking all 256 such worlds proves a form valid, or finds its counterexample.
"""

import random
from collections.abc import Iterator
from itertools import compress, product
from typing import NamedTuple

from studydb.design.items import Item

ITEMS_PER_VALID_FORM = 8

MOODS = {
    "A": "All {} are {}.",
    "E": "No {} are {}.",
    "I": "Some {} are {}.",
    "O": "Some {} are not {}.",
}
# The terms of the two premises. The conclusion always relates S to P.
FIGURES = {1: ("MP", "SM"), 2: ("PM", "SM"), 3: ("MP", "MS"), 4: ("PM", "MS")}
# Nothing is known of how these groups overlap, so belief can't stand in for logic.
GROUPS = (
    "architects", "bakers", "beekeepers", "bus drivers", "chess players", "cyclists", "dancers",
    "dentists", "dog owners", "gardeners", "hikers", "jazz fans", "joggers", "librarians",
    "painters", "poets", "potters", "rock climbers", "sailors", "singers", "skiers",
    "stamp collectors", "tea drinkers", "tour guides",
)  # fmt: skip

# A world is its inhabited regions, and a region the terms that hold there.
World = list[str]
_REGIONS = ("", "S", "M", "P", "SM", "SP", "MP", "SMP")
_WORLDS = [list(compress(_REGIONS, kept)) for kept in product((False, True), repeat=len(_REGIONS))]


class Form(NamedTuple):
    moods: str  # of the two premises and the conclusion, such as "AAA"
    figure: int

    def statements(self) -> Iterator[tuple[str, str]]:
        """Each statement's mood and its two terms."""
        return zip(self.moods, (*FIGURES[self.figure], "SP"), strict=True)

    def is_valid(self, *, empty_groups: bool) -> bool:
        for world in _WORLDS:
            if empty_groups or set("".join(world)) == set("SMP"):
                major, minor, conclusion = (_holds(*said, world) for said in self.statements())
                if major and minor and not conclusion:
                    return False
        return True


FORMS = [Form("".join(moods), figure) for moods in product(MOODS, repeat=3) for figure in FIGURES]


def items() -> list[Item]:
    """240 items, half of them valid, and the same ones each time.

    The nine forms that hold only if no group is empty are left out, as logicians disagree on them.
    Each valid item has an invalid one whose conclusion has its mood, so that is no cue.
    """
    rng = random.Random(0)
    valid = [form for form in FORMS if form.is_valid(empty_groups=True)]
    invalid = [form for form in FORMS if not form.is_valid(empty_groups=False)]
    made = []
    for number, form in enumerate(valid * ITEMS_PER_VALID_FORM, 1):
        foil = rng.choice([other for other in invalid if other.moods[2] == form.moods[2]])
        made += [_item(form, number, "A", rng), _item(foil, number, "B", rng)]
    return made


def _holds(mood: str, terms: str, world: World) -> bool:
    subject, predicate = terms[0], terms[1]
    inside = [predicate in region for region in world if subject in region]
    return {"A": all(inside), "E": not any(inside), "I": any(inside), "O": not all(inside)}[mood]


def _item(form: Form, number: int, answer: str, rng: random.Random) -> Item:
    groups = dict(zip("SMP", rng.sample(GROUPS, 3), strict=True))
    lines = tuple(MOODS[mood].format(*map(groups.get, terms)) for mood, terms in form.statements())
    return Item(f"{form.moods}{form.figure}-{number:03}", lines, ("Valid", "Invalid"), answer)
