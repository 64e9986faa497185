"""Items from a file."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from studydb.decoding import read_text
from studydb.design.items import Item
from studydb.errors import StudyError
from studydb.io import values
from studydb.io.reader import Table, quote, read_table

MAX_ITEMS = 200_000

_LINES = [f"obs{number}" for number in range(1, 10)]
_COLUMNS = ["item_id", "context", *_LINES, "option_a", "option_b", "answer", "block", "word_count"]
_ALIASES = {
    "item_id": ["story_id"],
    "option_a": ["hyp1", "hypothesis_1"],
    "option_b": ["hyp2", "hypothesis_2"],
    "answer": ["label"],
    **{line: [f"observation_{line[-1]}"] for line in _LINES},
}


def read_items(
    path: Path, labels: Path | None = None, columns: Mapping[str, str] | None = None
) -> list[Item]:
    """`labels` holds the answers, one a line, as ART's do. An item with no block is in the pool."""
    table = read_table(path, _COLUMNS, aliases=_ALIASES, columns=columns)
    if not 0 < len(table) <= MAX_ITEMS:
        raise StudyError(f"{path} holds {len(table):,} items. A study takes 1 to {MAX_ITEMS:,}.")
    if labels:
        table = _with_labels(table, labels)
    elif "answer" not in table and table.found.get("item_id") == "story_id":
        raise StudyError(f"{path} has no answers. Name ART's labels file with --labels.")
    table.require("answer")

    ids = _ids(table)
    nothing = pd.Series("", index=ids.index)
    contexts: list[tuple[str, ...]]
    if "word_count" in table and not any(name in table for name in ("option_a", "option_b")):
        contexts, first, second = [()] * len(table), nothing, nothing
        counts = values.wholes(table, "word_count", least=1).tolist()
    else:
        table.require(("context", "obs1"), "option_a", "option_b")
        contexts, first, second = _contexts(table), *_options(table)
        counts = [0] * len(table)
    answers = values.options(table, "answer", first, second)
    table.refuse(answers == "", "answer", "but every item needs an answer.")

    found: dict[str, tuple[int, Item]] = {}
    options = [tuple(filter(None, pair)) for pair in zip(first, second, strict=True)]
    fields = zip(ids, contexts, options, answers, _blocks(table), counts, strict=True)
    for row, item in zip(ids.index, (Item(*field) for field in fields), strict=True):
        earlier, known = found.setdefault(item.item_id, (row, item))
        if known != item:
            cause = f"item {quote(item.item_id)} differs from the one in {table.unit} {earlier}."
            raise table.error(row, cause)
    return [item for _, item in found.values()]


def _with_labels(table: Table, path: Path) -> Table:
    labels = read_text(path).split()
    if len(labels) != len(table):
        raise StudyError(f"{path} has {len(labels):,} labels for {len(table):,} items.")
    for number, label in enumerate(labels, 1):
        if label.casefold() not in values.LETTERS | values.DIGITS:
            raise StudyError(f"{path}, label {number}: {quote(label)} is not 1, 2, A or B.")
    if "answer" in table:
        raise StudyError(f"{table.source} has its own answers. Leave out --labels.")
    answers = [(values.LETTERS | values.DIGITS)[label.casefold()] for label in labels]
    cells = table.cells.assign(answer=pd.Series(answers, table.cells.index, dtype=object))
    return replace(table, cells=cells, found=table.found | {"answer": "answer"})


def _ids(table: Table) -> pd.Series:
    # Only Hugging Face's ART is numbered for the user. Anywhere else, numbers made up here
    # could meet the ids of a trials file and pair trials with the wrong items.
    if "item_id" not in table and table.found.get("option_a") == "hypothesis_1":
        return pd.Series([f"row{n}" for n in range(1, len(table) + 1)], index=table.cells.index)
    table.require("item_id")
    return values.names(table, "item_id")


def _as_shown(text: str) -> str:
    """A browser shows any run of white space as one space, so a model gets the same."""
    return " ".join(text.split())


def _contexts(table: Table) -> list[tuple[str, ...]]:
    lines = [name for name in _LINES if name in table]
    if "context" in table and lines:
        raise StudyError(f"{table.source} has both context and {lines[0]}. Keep one of them.")
    if "context" in table:
        table.refuse(table["context"] == "", "context", "but every item needs one.")
        rows = [cell.split("\n") for cell in table["context"]]
    else:
        table.require(*_LINES[: max(len(lines), 2)])
        for name in lines:
            table.refuse(table[name] == "", name, "but every item needs one.")
        rows = table.cells[lines].to_numpy().tolist()
    return [tuple(filter(None, map(_as_shown, row))) for row in rows]


def _options(table: Table) -> tuple[pd.Series, pd.Series]:
    for name in ("option_a", "option_b"):
        table.refuse(table[name] == "", name, "but every item needs two options.")
    first, second = table["option_a"].map(_as_shown), table["option_b"].map(_as_shown)
    table.refuse(first == second, "option_b", "the same as the other option.")
    return first, second


def _blocks(table: Table) -> list[int | None]:
    if "block" not in table:
        return [None] * len(table)
    blocks = values.wholes(table, "block", optional=True)
    if blocks.notna().any() and not blocks.gt(0).any():
        raise StudyError(f"{table.source} has only block 0, which is practice. Count from 1.")
    return [None if block is pd.NA else block for block in blocks.tolist()]
