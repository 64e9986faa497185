"""42 model-written items of ART's form, since ART itself may not be redistributed."""

from pathlib import Path

from studydb.design.items import Item
from studydb.io.items.files import read_items


def items() -> list[Item]:
    return read_items(Path(__file__).with_suffix(".csv"))
