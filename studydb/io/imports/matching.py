"""Tells the new rows of an import from those that repeat, or that the study has."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import pandas as pd

from studydb.errors import StudyError
from studydb.io.imports.summary import ImportSummary
from studydb.io.reading.grids.grid import MAX_ROWS
from studydb.io.reading.table import OWN, ROWS_A_FILE, Table, quote
from studydb.io.reading.values import loose_spelling

Part = TypeVar("Part", Table, pd.DataFrame)

_NAMING = ("participant_id", "model", "condition", "item_id", "run")


def distinct_files(paths: Sequence[Path]) -> list[Path]:
    return list({Path(path).resolve(): Path(path) for path in paths}.values())


def located(rows: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Add each row's file and key, which `place` needs."""
    names = {file: f"{source}, {table.unit}" for file, source in table.sources.items()}
    return rows.assign(file=pd.Series(table.files.map(names), rows.index, object), row=rows.index)


def place(row: pd.Series) -> str:
    return f"{row['file']} {int(row['row']) % ROWS_A_FILE}"


def first(rows: pd.DataFrame) -> Iterator[pd.Series]:
    """Yield the first row, if there is one, for an error to name."""
    return (row for _, row in rows.head(1).iterrows())


def within_limit(files: Iterable[Part]) -> Iterator[Part]:
    """Yield what each file gives, and stop before they fill the memory."""
    total = 0
    for part in files:
        total += len(part)
        if total > MAX_ROWS:
            raise StudyError(f"One import takes up to {MAX_ROWS:,} rows. Import fewer files.")
        yield part


def joined(parts: Iterable[pd.DataFrame], noun: str, summary: ImportSummary) -> pd.DataFrame:
    """Join the rows of all files in one frame."""
    if frames := [part for part in parts if len(part)]:
        return pd.concat(frames, ignore_index=True)
    raise StudyError(f"Found no {noun} to import.\n{summary}".strip())


def one_spelling(
    names: pd.Series, stored: Iterable[str], exact: pd.Series, summary: ImportSummary
) -> pd.Series:
    """Make QWEN and qwen one name, as the study spells it or else as most rows do.

    `exact` marks the rows of an export, whose names were told apart before.
    """
    known = set(stored)
    spellings = {loose_spelling(name): name for name in sorted(known)}
    distinct = [name for name, _ in Counter(names[~exact]).most_common() if name not in known]
    changes = {name: spellings.setdefault(loose_spelling(name), name) for name in distinct}
    changes = {name: spelled for name, spelled in changes.items() if name != spelled}
    if not changes:
        return names
    (name, spelled), more = next(iter(changes.items())), len(changes) - 1
    others = f", and likewise {more:,} more" if more else ""
    summary.note(f"Took {quote(name)} as {quote(spelled)}{others}, as they hardly differ.")
    return names.map(changes).where(~exact).fillna(names).astype(object)


def without_repeats(
    rows: pd.DataFrame, key: list[str], summary: ImportSummary, hint: str
) -> pd.DataFrame:
    """Drop a row that repeats an earlier one, and refuse one that contradicts it."""
    shared = rows[rows.duplicated(key, keep=False)]
    unread = ("file", "row", "in_time", "attributes", "measures")
    repeats = shared.duplicated([n for n in rows if n not in unread and not n.startswith(OWN)])
    distinct = shared[~repeats]
    for later in first(distinct[distinct.duplicated(key)]):
        earlier = distinct[(distinct[key] == later[key]).all(axis=1)].iloc[0]
        raise StudyError(
            f"{place(later)}: {_named(later)} is in {place(earlier)} too, with other values. {hint}"
        )
    return skipping(rows, shared.index[repeats], "repeating an earlier one", summary)


def skipping(rows: pd.DataFrame, index: pd.Index, why: str, summary: ImportSummary) -> pd.DataFrame:
    if not len(index):
        return rows
    summary.count_skipped(why, len(index), place(rows.loc[index[0]]))
    return rows.drop(index=index)


def beside_stored(rows: pd.DataFrame, stored: pd.DataFrame, key: list[str]) -> pd.DataFrame:
    """Give those of `rows` that the study has, with its values beside them as `*_stored`."""
    theirs = stored.rename(columns={name: f"{name}_stored" for name in stored if name not in key})
    return rows.reset_index().merge(theirs, on=key).set_index("index")


def differing(known: pd.DataFrame, name: str) -> pd.Series:
    ours, theirs = known[name], known[f"{name}_stored"]
    same = ours.eq(theirs).fillna(False) | (ours.isna() & theirs.isna())
    if name == "rt_ms":  # a spreadsheet keeps 15 digits
        same |= (ours - theirs).abs() < 1e-6
    return ~same.astype(bool)


def refuse_changes(known: pd.DataFrame, fields: Sequence[str], hint: str) -> None:
    for name in fields:
        for row in first(known[differing(known, name)]):
            raise StudyError(
                f"{place(row)}: the study already has {_named(row)}, with {name} "
                f"{quote(str(row[f'{name}_stored']))}, not {quote(str(row[name]))}. "
                f"Stored records never change. {hint}".strip()
            )


def _named(row: pd.Series) -> str:
    named = ((name, str(row[name])) for name in _NAMING if name in row)
    return ", ".join(f"{name} {quote(value)}" for name, value in named if value)
