"""The columns that describe an item in files and frames."""

from studydb.design.formats import LETTERS

OPTIONS = [f"option_{letter}" for letter in LETTERS.lower()]
ITEM_TEXT = ["context", *OPTIONS]
ITEM_COLUMNS = ["item_id", "block", "item_version", *ITEM_TEXT, "answer", "word_count", "simulated"]
