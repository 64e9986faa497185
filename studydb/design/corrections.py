"""Correcting an item. Each correction is a new version, so earlier records stay true."""

import unicodedata
from collections.abc import Sequence
from dataclasses import replace

from studydb.db import log
from studydb.db.database import lock
from studydb.design.formats import LETTERS, MAX_TYPED
from studydb.design.items import Item, as_shown, correct_item, find_item
from studydb.errors import StudyError
from studydb.study import Study


def with_lines(item: Item, lines: Sequence[str]) -> Item:
    """Give `item` with these context lines and options, as many of each as it had."""
    if len(lines) != len(item.lines):
        raise StudyError(f"Item `{item.item_id}` has {len(item.lines)} lines.")
    lines = [as_shown(line) for line in lines]
    context, options = lines[: len(item.context)], lines[len(item.context) :]
    if not all(lines) or len(set(options)) < len(options):
        raise StudyError("That would leave a line empty, or two options the same.")
    for new in set("".join(lines)) - set("".join(item.lines)) - {"\n"}:
        if unicodedata.category(new) in ("Cc", "Cs"):  # joiners and direction marks are text
            raise StudyError(f"{new!r} is a character that can't be shown.")
    return replace(item, context=tuple(context), options=tuple(options))


def reworded(item: Item, old: str, new: str) -> Item:
    """Give `item` with `new` wherever it has `old`."""
    if not old or not any(old in line for line in item.lines):
        raise StudyError(f"Item `{item.item_id}` doesn't contain {old!r}.")
    return with_lines(item, [line.replace(old, new) for line in item.lines])


def with_answer(item: Item, answer: str) -> Item:
    """Give `item` with another answer: the right letters, or the typed answers, between `|`."""
    if item.options:
        chosen = sorted({part.strip().upper() for part in answer.split("|")})
        letters = list(LETTERS[: len(item.options)])
        if not set(chosen) < set(letters):
            raise StudyError(
                f"The correct answer must be one of {', '.join(letters)}, "
                "or some of them with | between."
            )
        return replace(item, answer="|".join(chosen))
    accepted = [" ".join(part.split()) for part in answer.split("|")]
    if not all(0 < len(part) <= MAX_TYPED and part.isprintable() for part in accepted):
        raise StudyError(f"Each accepted answer must be plain text of 1 to {MAX_TYPED} characters.")
    return replace(item, answer="|".join(accepted))


def correct(study: Study, corrected: Item) -> Item:
    """Store an edit of an item's current version as its next one."""
    with study.write() as db:
        lock(db, "design")
        current = find_item(db, corrected.item_id)
        if current.version != corrected.version:
            raise StudyError(f"Item `{current.item_id}` has changed meanwhile. Open it again.")
        if current == corrected:
            raise StudyError("That changes nothing.")
        stored = correct_item(db, corrected)
        log.record(db, "mend", item=stored.item_id, version=stored.version)
    return stored
