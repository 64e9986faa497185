"""A DataFrame of items as a study's frame of them, or one made from the trials and samples."""

from collections.abc import Sequence

import pandas as pd

from studydb.design.items import PRACTICE, Item, count_words
from studydb.errors import StudyError
from studydb.io.columns import OPTIONS
from studydb.io.items import files
from studydb.io.reading import values
from studydb.io.reading.dataframes import frame_table
from studydb.io.reading.table import Table


def implied_items(named: Sequence[str], **frames: pd.DataFrame) -> pd.DataFrame:
    """Make items of the rows' ids, with those `named` columns that have one value an item."""
    ids = []
    for name, frame in frames.items():
        table = frame_table(frame, name, ["item_id"], {})
        table.require("item_id")
        ids.append(table["item_id"][values.given(table["item_id"])])
    if all(map(len, ids)) and not ids[0].isin(ids[1]).any():
        raise StudyError(
            "No `item_id` is in both `trials` and `samples`. "
            f"They begin with {ids[0].iloc[0]!r} and {ids[1].iloc[0]!r}."
        )
    items = pd.DataFrame(index=pd.Index(pd.concat(ids).unique(), name="item_id"))
    for name in dict.fromkeys(["block", "word_count", *named]):
        for frame, item_ids in zip(frames.values(), ids, strict=True):
            if name in frame and ((cells := frame[name].groupby(item_ids)).nunique() <= 1).all():
                items[name] = cells.first().combine_first(items.get(name, cells.first()))
    if "block" in items and not items["block"].isin(range(1, 10**4)).all():
        items["block"] = pd.factorize(items["block"], sort=True, use_na_sentinel=False)[0] + 1
    return items.reset_index()


def read_items(frame: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Give the items, those in no block as practice, and the names of their attributes."""
    table = frame_table(frame, "items", files.COLUMNS, files.ALIASES)
    table.require("item_id")
    ids = values.names(table, "item_id")
    table.refuse(ids.duplicated(), "item_id", "which appears twice.")
    lines = table.cells.filter(regex=r"context|obs\d").to_numpy().tolist()
    items = pd.DataFrame({"item_id": ids, "block": _blocks(table), "version": 1})
    items["context"] = ["\n".join(filter(None, parts)) for parts in lines]
    options = [name for place, name in enumerate(OPTIONS) if place < 2 or name in table]
    for name in (*options, "answer"):
        items[name] = table.cells.get(name, "")
    if "answer" in table and (chosen := items["option_a"] != "").any():
        texts = items.loc[chosen, options].rename(columns=lambda name: name[-1].upper())
        items.loc[chosen, "answer"] = files.right_options(table.only(chosen), texts)
    words = [count_words(" ".join(parts)) for parts in items[["context", *options]].to_numpy()]
    counts = pd.Series(words, items.index, "float64")
    if "word_count" in table:
        counts = counts.where(counts > 0, values.numbers(table, "word_count"))
    items["word_count"] = counts.where(counts > 0)
    ours = (*items, "item_version", "simulated")
    attributes = [name for name in table.unused_headers() if name not in ours]
    return items.infer_objects().join(frame[attributes].infer_objects()), tuple(attributes)


def as_records(items: pd.DataFrame) -> list[Item]:
    options = items.filter(OPTIONS).to_numpy().tolist()
    rows = zip(
        items["item_id"], items["context"], options, items["answer"], items["block"], strict=True
    )
    return [
        Item(item_id, tuple(context.splitlines()), tuple(filter(None, own)), answer, block)
        for item_id, context, own, answer, block in rows
    ]


def _blocks(table: Table) -> pd.Series:
    """Read the blocks, and number those that have names."""
    names = values.text(table, "block")
    if (names == "").all():
        return pd.Series(1, names.index)
    if all(name.isdecimal() for name in set(names) - {""}):
        return values.wholes(table, "block", optional=True).fillna(PRACTICE).astype("int64")
    return pd.Series(pd.factorize(names.mask(names == ""), sort=True)[0] + 1, names.index)
