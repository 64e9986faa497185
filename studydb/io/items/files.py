"""Items from a file."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from studydb.decoding import read_text
from studydb.design.formats import LETTERS, MAX_TYPED
from studydb.design.items import Item, as_shown
from studydb.errors import StudyError
from studydb.io.columns import OPTIONS
from studydb.io.items.attributes import is_export, read_attributes
from studydb.io.reading import values
from studydb.io.reading.headers import header_key
from studydb.io.reading.reader import read_table
from studydb.io.reading.table import Table, quote

MAX_ITEMS = 200_000

_LINES = [f"obs{number}" for number in range(1, 10)]
COLUMNS = ["item_id", "context", *OPTIONS, "answer", "block", "word_count", *_LINES]
ALIASES = {
    "item_id": ["story_id"],
    "answer": ["label"],
    **{name: [f"hyp{n}", f"hypothesis_{n}", f"option_{n}"] for n, name in enumerate(OPTIONS, 1)},
    **{line: [f"observation_{line[-1]}"] for line in _LINES},
}
_TWICE = "the same as another option."
# What a spreadsheet, R or pandas may have made of a typed answer.
_SPOILED = re.compile(r"N/?A|n/a|NaN|-?[\d.]+E[+-]\d+|-?[1-9]\d?\.\d\d0|\([\d.]+\)|[\d.]+-")
_SUMMARY_ROW = re.compile(r"(grand )?total|sum|mean|average|```", re.IGNORECASE)
_LIKE_AN_OPTION = re.compile(r"(option|choice|hyp|hypothesis|distractor|foil)([a-j]|\d+)")
_SEVERAL = re.compile(rf"[{LETTERS}]( *\| *[{LETTERS}])+", re.IGNORECASE)  # right options
# Lines between two lines of ``` are shown as they are typed, and count as one line.
_LINE = re.compile(r"^```\w*\n.+?\n```$|[^\n]+", re.MULTILINE | re.DOTALL)


class ItemFile(NamedTuple):
    items: list[Item]
    has_hypotheses: bool  # its options are called so, as ART's are


def read_items(
    path: Path, labels: Path | None = None, columns: Mapping[str, str] | None = None
) -> list[Item]:
    """Read the items of a CSV, TSV, xlsx, Parquet, JSON or JSON Lines file.

    Parameters
    ----------
    labels
        A file of the correct answers, one a line, as ART has.
    columns
        Our column names, each with the file's name for it.

    Returns
    -------
    list of Item
        In the file's order. An item with no block is in the pool.
    """
    return read_item_file(path, labels, columns or {}).items


def read_item_file(path: Path, labels: Path | None, columns: Mapping[str, str]) -> ItemFile:
    table = read_table(path, COLUMNS, aliases=ALIASES, columns=columns, others=True)
    if not 0 < len(table) <= MAX_ITEMS:
        raise StudyError(f"{path} holds {len(table):,} items. A study takes 1 to {MAX_ITEMS:,}.")
    if labels:
        table = _with_labels(table, labels)
    elif "answer" not in table and table.found.get("item_id") == "story_id":
        raise StudyError(f"{path} has no answers. Name ART's labels file with --labels.")

    ids = _ids(table)
    if any(name in table for name in (*OPTIONS, "context", *_LINES)):
        hint = "Name yours with --column, as in --column context=question."
        table.require(("context", "obs1"), "answer", hint=hint)
        contexts, options = _contexts(table), _options(table, columns)
        answers, counts = _answers(table, options, columns), [0] * len(table)
    else:
        contexts, options = [()] * len(table), pd.DataFrame(index=ids.index)
        last = (ids.index == ids.index[-1]) & ids.str.fullmatch(_SUMMARY_ROW).astype(bool)
        table.refuse(last & (not is_export(table)), "item_id", "which is no item. Delete the row.")
        answers, counts = _answers_alone(table), _word_counts(table)
    attributes, _ = read_attributes(table, ids, columns)

    found: dict[str, tuple[int, Item]] = {}
    offered = [tuple(filter(None, row)) for row in options.to_numpy().tolist()]
    fields = zip(ids, contexts, offered, answers, _blocks(table), counts, strict=True)
    for row, (item_id, context, own, answer, block, count) in zip(ids.index, fields, strict=True):
        item = Item(item_id, context, own, answer, block, count, attributes=attributes[item_id])
        earlier, known = found.setdefault(item.item_id, (row, item))
        if known != item:
            cause = f"item {quote(item.item_id)} differs from the one in {table.unit} {earlier}."
            raise table.error(row, cause)
    has_hypotheses = header_key(table.found.get("option_a", "")).startswith("hyp")
    return ItemFile([item for _, item in found.values()], has_hypotheses)


def _with_labels(table: Table, path: Path) -> Table:
    labels = read_text(path).split()
    if len(labels) != len(table):
        raise StudyError(f"{path} has {len(labels):,} labels for {len(table):,} items.")
    letters = [values.NUMBERED.get(label, label.upper()) for label in labels]
    for number, letter in enumerate(letters, 1):
        if letter not in tuple(LETTERS):
            cause = "is not an option's number or letter"
            raise StudyError(f"{path}, label {number}: {quote(letter)} {cause}.")
    if "answer" in table:
        raise StudyError(f"{table.source} has its own answers. Leave out --labels.")
    return table.with_column("answer", pd.Series(letters, table.cells.index), path.name)


def _ids(table: Table) -> pd.Series:
    # Only Hugging Face's ART is numbered for the user. Anywhere else, numbers made up here
    # could meet the ids of a trials file and pair trials with the wrong items.
    if "item_id" not in table and table.found.get("option_a") == "hypothesis_1":
        return pd.Series([f"row{n}" for n in range(1, len(table) + 1)], index=table.cells.index)
    table.require("item_id", hint="Name yours with --column item_id=NAME.")
    return values.names(table, "item_id")


def _contexts(table: Table) -> list[tuple[str, ...]]:
    lines = [name for name in _LINES if name in table]
    if "context" in table and lines:
        raise StudyError(f"{table.source} has both context and {lines[0]}. Keep one of them.")
    if "context" in table:
        table.refuse(table["context"] == "", "context", "but every item needs one.")
        rows = [_LINE.findall(cell) for cell in table["context"]]
    else:
        table.require(*_LINES[: max(len(lines), 2)])
        for name in lines:
            table.refuse(table[name] == "", name, "but every item needs one.")
        rows = table.cells[lines].to_numpy().tolist()
    return [tuple(filter(None, map(as_shown, row))) for row in rows]


def _options(table: Table, columns: Mapping[str, str]) -> pd.DataFrame:
    """Read the options under their letters, with "" where an item has fewer."""
    names = OPTIONS[: max((n for n, name in enumerate(OPTIONS, 1) if name in table), default=0)]
    for header in table.unused_headers():
        if _LIKE_AN_OPTION.fullmatch(header_key(header)) and _options_in_doubt(table, columns):
            if len(names) == len(OPTIONS):
                raise StudyError(
                    f"{table.source} has {quote(header)}, but {len(OPTIONS)} options is the most."
                )
            raise StudyError(
                f"{table.source}: {quote(header)} looks like an option. Name it with --column "
                f"{OPTIONS[len(names)]}=NAME, or say that it is none with "
                f"--column {OPTIONS[len(names)]}=."
            )
    if names:
        table.require(*OPTIONS[: max(len(names), 2)], hint="Name yours with --column.")
    options = pd.DataFrame(index=table.cells.index)
    for letter, name in zip(LETTERS, names, strict=False):
        words = table[name].map(as_shown).astype(object)
        # R and pandas write NA where an item has fewer options, but "None" may be one.
        words = words if letter in "AB" else words.mask(words.isin(("NA", "NaN", "nan")), "")
        table.refuse(options.eq(words, axis=0).any(axis=1) & (words != ""), name, _TWICE)
        if letter != "A":
            before = names[len(options.columns) - 1]
            gap = (options.iloc[:, -1] == "") & (words != "")
            table.refuse(gap, before, "but a later option is not.")
        options[letter] = words
    if names:
        alone = (options["A"] != "") & (options["B"] == "")
        table.refuse(alone, "option_b", "but an item needs two options, or none.")
    return options


def _options_in_doubt(table: Table, columns: Mapping[str, str]) -> bool:
    """Tell whether to ask about further options: not in an export, nor once the user said no."""
    return not is_export(table) and all(columns.get(name) != "" for name in OPTIONS)


def _answers(table: Table, options: pd.DataFrame, columns: Mapping[str, str]) -> pd.Series:
    table.refuse(table["answer"] == "", "answer", "but every item needs an answer.")
    is_typed = options.eq("").all(axis=1)
    if not is_typed.any():
        letters = right_options(table, options)
        table.refuse(letters == "", "answer", "but every item needs an answer.")
        return letters
    if not is_typed.all():
        cause = "but other items have options. A study's answers are all chosen or all typed."
        table.refuse(is_typed, "option_a", cause)
    listed = {"options", "choices", "b"} & set(map(header_key, table.unused_headers()))
    if _options_in_doubt(table, columns) and (listed or _are_letters(table["answer"])):
        raise StudyError(
            f"{table.source} has no column option_a, yet seems to have options. Name each with "
            "--column, as in --column option_a=NAME. If answers are typed, add --column option_a=."
        )
    return _accepted(table)


def right_options(table: Table, options: pd.DataFrame) -> pd.Series:
    """Read `answer` as a letter, or as letters such as A|C where several options are right."""
    cells = table["answer"]
    several = cells.map(_SEVERAL.fullmatch).notna()
    keys = cells[several].map(lambda cell: "|".join(sorted(set(re.findall(r"\w", cell.upper())))))
    last = options.ne("").sum(axis=1).map(lambda count: LETTERS[count - 1])
    beyond = pd.Series([key[-1] > last[row] for row, key in keys.items()], keys.index, bool)
    table.refuse(beyond, "answer", "but the item has fewer options.")
    hint = "Write several right options as letters, as in A|C."
    single = values.options(table.only(~several), "answer", options[~several], hint)
    return pd.concat([single, keys]).reindex(cells.index).astype(object)


def _accepted(table: Table) -> pd.Series:
    """Read typed answers, with nothing but | between those of one item."""
    cells = table["answer"]
    if not is_export(table):
        spoiled = cells.str.fullmatch(_SPOILED) | cells.str.fullmatch(values.SPREADSHEET_ERROR)
        cause = "which a spreadsheet may have changed. If it is meant, put | after it."
        table.refuse(spoiled.astype(bool), "answer", cause)
    answers = [[as_shown(part) for part in cell.split("|")] for cell in table["answer"]]
    too_long = pd.Series([max(map(len, parts)) > MAX_TYPED for parts in answers], table.cells.index)
    table.refuse(too_long, "answer", f"but a typed answer has up to {MAX_TYPED} characters.")
    joined = pd.Series(["|".join(filter(None, parts)) for parts in answers], table.cells.index)
    table.refuse((joined == "") & (table["answer"] != ""), "answer", "which accepts nothing.")
    return joined.astype(object)


def _answers_alone(table: Table) -> pd.Series:
    """Read the answers of items with no text: letters, 1 and 2 for A and B, typed ones, or none."""
    table = table.with_column("answer", values.text(table, "answer"))
    stated = table["answer"][table["answer"] != ""]
    if _are_letters(stated):
        return table["answer"].str.upper().str.replace(" ", "")
    numbered = table["answer"].map(values.NUMBERED)
    if numbered[stated.index].isin(("A", "B")).all() and not is_export(table):
        return numbered.fillna("")
    return _accepted(table)


def _are_letters(cells: pd.Series) -> bool:
    return all(cell.upper() in [*LETTERS] or _SEVERAL.fullmatch(cell) for cell in cells.unique())


def _word_counts(table: Table) -> list[int]:
    if "word_count" not in table:
        return [0] * len(table)
    counts: list[int] = (
        values.wholes(table, "word_count", least=1, optional=True).fillna(0).tolist()
    )
    return counts


def _blocks(table: Table) -> list[int | None]:
    if "block" not in table:
        return [None] * len(table)
    blocks = values.wholes(table, "block", optional=True)
    if blocks.notna().any() and not blocks.gt(0).any():
        raise StudyError(f"{table.source} has only block 0, which is practice. Count from 1.")
    return [None if block is pd.NA else block for block in blocks.tolist()]
