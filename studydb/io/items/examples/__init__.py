"""Items that come with thinkcost."""

from collections.abc import Callable
from typing import NamedTuple

from studydb.design.items import Item
from studydb.io.items.examples import abduction, arithmetic, syllogisms


class Example(NamedTuple):
    items: Callable[[], list[Item]]
    description: str
    task: str  # its wording, as a folder of templates/study


EXAMPLES = {
    "abduction": Example(abduction.items, "thinkcost's model-written abduction items", "art"),
    "arithmetic": Example(arithmetic.items, "thinkcost's generated sums", "arithmetic"),
    "syllogisms": Example(syllogisms.items, "thinkcost's generated syllogisms", "syllogisms"),
}
