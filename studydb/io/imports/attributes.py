"""Adds attributes to the items that a study has."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from studydb.db import log
from studydb.db import tables as t
from studydb.design.items import all_items
from studydb.errors import StudyError
from studydb.io.imports import rows, storing
from studydb.io.imports.catalogue import Catalogue
from studydb.io.imports.options import ImportOptions
from studydb.io.imports.summary import ImportSummary
from studydb.io.items import files as item_files
from studydb.io.items.attributes import Attributes, describe_attributes, read_attributes
from studydb.io.reading.reader import read_table
from studydb.io.reading.table import listed, quote
from studydb.phrases import counted
from studydb.study import Study


def import_attributes(
    study: Study, paths: Sequence[Path], options: ImportOptions | None = None
) -> ImportSummary:
    """Give items the further columns of these files, by `item_id`. Their words stay as they are.

    Parameters
    ----------
    paths
        Tables of `item_id` and attributes. A value replaces an earlier one of that name.
    options
        What the files don't say.

    Returns
    -------
    ImportSummary
        `read` counts the items that the files name, and `added` those that changed.
    """
    summary, names = ImportSummary(), set()
    with study.read() as db:
        catalogue, changes_seen = Catalogue(all_items(db)), storing.changes_so_far(db)
    before = {item_id: dict(item.attributes) for item_id, item in catalogue.by_id.items()}
    named: dict[str, Attributes] = {}
    for path in paths:
        found = _read(Path(path), catalogue, options or ImportOptions(), summary)
        columns = {name for attributes in found.values() for name in attributes}
        names |= columns
        for item_id, attributes in found.items():
            earlier = named.get(item_id, before[item_id])
            # An empty cell takes a value away.
            kept = {k: v for k, v in earlier.items() if k in attributes or k not in columns}
            named[item_id] = kept | attributes
    _refuse_mixed(before | named, names)
    changed = [{"id": i, "attributes": new} for i, new in named.items() if new != before[i]]
    if changed:
        with storing.transaction(study, changes_seen, len(changed)) as writer:
            storing.set_attributes(writer.db, t.items.c.item_id, pd.DataFrame(changed))
            log.record(writer.db, "import", attributes=sorted(names))
    given = ({k: v for k, v in own.items() if k in names} for own in named.values())
    summary.read, summary.added = len(named), len(changed)
    summary.contents = f"Read {counted(len(named), 'item')}: {describe_attributes(given)}."
    return summary


def _read(
    path: Path, catalogue: Catalogue, options: ImportOptions, summary: ImportSummary
) -> dict[str, Attributes]:
    table = read_table(
        path,
        item_files.COLUMNS,
        aliases=item_files.ALIASES,
        columns=options.columns,
        own=rows.where_columns(options),
        others=True,
    )
    table = rows.selected(table, options, summary)
    rows.require(table, "item_id")
    ids = catalogue.ids(table["item_id"])
    table.refuse(ids.isna() & ids.isna().all(), "item_id", "which is not an item of this study.")
    table = summary.skip(table, ids.isna(), "naming no item of this study")
    if ours := [table.found[name] for name in item_files.COLUMNS[1:] if name in table]:
        summary.note(f"Passed over {listed(ours)}, as only attributes can be added.")
    found, varying = read_attributes(table, ids.dropna(), options.columns)
    if varying:
        summary.note(f"Passed over {listed(varying)}, which differ between rows of one item.")
    if not any(found.values()):
        raise StudyError(f"{table.source} has no attribute to add.\n{summary}".strip())
    return found


def _refuse_mixed(items: Mapping[str, Attributes], names: set[str]) -> None:
    for name in sorted(names):
        if len({isinstance(own[name], str) for own in items.values() if name in own}) > 1:
            raise StudyError(
                f"Attribute {quote(name)} would be a number for some items and text for others. "
                "Give it for all the items in one file, or rename it."
            )
