"""Gives a study its items: from a file, from ART or from the examples."""

from studydb.io.items.files import read_item_file, read_items

__all__ = ["read_item_file", "read_items"]
