"""Imports models' samples."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from sqlalchemy import Connection, bindparam, delete, func, select

from studydb.db import database, log
from studydb.db import tables as t
from studydb.design.items import IS_CURRENT, all_items
from studydb.errors import StudyError
from studydb.io import bulk, matching, values
from studydb.io.matching import Catalogue, Options, Receipt
from studydb.io.reader import Table, quote
from studydb.participants.exclusions import STATUSES
from studydb.phrases import counted
from studydb.study import Study

_REQUIRED = [
    *("model", "condition", "item_id", "run"),
    *("prompt_tokens", "thinking_tokens", "choice", "status"),
]
_OPTIONAL = [
    *("version", "swapped", "count_source", "provider"),
    *("parameters", "effort", "source", "simulated"),
]
_VERSION = ["model", "condition", "version"]
_KEY = [*_VERSION, "item_id", "run", "swapped"]
_FIELDS = ["status", "choice", "prompt_tokens", "thinking_tokens"]


def import_samples(study: Study, paths: Sequence[Path], options: Options) -> Receipt:
    """Stores every new sample of `paths`, or else raises and stores none."""
    receipt = Receipt()
    with study.read() as db:
        catalogue = Catalogue(all_items(db))
    tables = (matching.read_rows(path, _REQUIRED + _OPTIONAL, options, receipt) for path in paths)
    parts = (_samples(table, catalogue, receipt) for table in tables)
    samples = matching.without_repeats(matching.joined(parts, "samples", receipt), _KEY, receipt)
    _refuse_mixed_versions(samples)

    with study.write() as db:
        database.lock(db, "import")
        stored = _stored(db)
        new = matching.not_yet_stored(samples, _drop_retried(db, stored, samples), _KEY, _FIELDS)
        for _, row in new.merge(stored.loc[stored["source"] == "run", _VERSION]).head(1).iterrows():
            raise StudyError(
                f"{matching.place(row)}: this study ran version {quote(row['version'])} itself, "
                "so no imported sample can join it. Add --column version= to keep them apart."
            )
        for simulated, rows in new.groupby("simulated"):
            bulk.store_samples(db, rows, "simulated" if simulated else "imported")
        if len(new):
            log.record(db, "import", samples=len(new))
    statuses = ", ".join(
        f"{n:,} {status}" for status, n in samples["status"].value_counts().items()
    )
    simulated = f" {samples['simulated'].sum():,} are simulated." * int(samples["simulated"].any())
    receipt.say(
        f"Read {counted(len(samples), 'sample')} of {counted(samples['model'].nunique(), 'model')} "
        f"on {counted(samples['item_id'].nunique(), 'item')}: {statuses}.{simulated}\n"
        f"Added {len(new):,}; {len(samples) - len(new):,} were in the study already."
    )
    return receipt


def _samples(table: Table, catalogue: Catalogue, receipt: Receipt) -> pd.DataFrame:
    try:
        table.require(*_REQUIRED)
    except StudyError as absent:
        raise StudyError(f"{absent} Name yours with --column, as in --column run=seed.") from None
    table, items = catalogue.find(table, receipt)
    models, conditions = values.names(table, "model"), values.names(table, "condition")
    table.refuse(values.folded(models) == "ensemble", "model", "which the report uses. Rename it.")
    greedy = values.folded(conditions) == "greedy"
    # As a condition of its own, a slip would take its samples out of the main analysis.
    alike = conditions.str.normalize("NFKC").str.fullmatch(r"\W*greedy\W*", case=False)
    table.refuse(alike & ~greedy, "condition", "which is nearly greedy. Type that, or rename it.")
    statuses = values.folded(table["status"])
    table.refuse(~statuses.isin(STATUSES), "status", f"but it must be {' or '.join(STATUSES)}.")
    choices = values.options(table, "choice", items["option_a"], items["option_b"])
    table.refuse(
        (statuses == "answered") & (choices == ""), "choice", "but its status is answered."
    )
    table.refuse(
        (statuses == "unparsed") & (choices != ""), "choice", "but its status is unparsed."
    )
    # A simulated study may hold a real model's samples, and its export tells them by their source.
    simulated = values.truths(table, "simulated")
    simulated &= ~values.text(table, "source").isin(("run", "imported"))
    rows = {
        "model": models,
        "condition": conditions.mask(greedy, "greedy"),
        "version": values.text(table, "version").replace("", "imported"),
        "item_id": items["item_id"],
        "run": values.wholes(table, "run").astype("int64"),
        "swapped": values.truths(table, "swapped"),
        "prompt_tokens": values.wholes(table, "prompt_tokens", least=1, optional=True),
        "thinking_tokens": values.wholes(table, "thinking_tokens", optional=True),
        "choice": choices,
        "status": statuses,
        **{name: values.text(table, name) for name in ("count_source", "provider", "effort")},
        "parameters": values.numbers(table, "parameters", "decimal")
        if "parameters" in table
        else None,
        "simulated": simulated,
    }
    return matching.located(pd.DataFrame(rows), table)


def _refuse_mixed_versions(samples: pd.DataFrame) -> None:
    """What is stored once for a model's condition must be the same in all its rows."""
    for name in ("parameters", "effort", "simulated"):
        distinct = samples.drop_duplicates([*_VERSION, name])
        for _, row in distinct[distinct.duplicated(_VERSION)].head(1).iterrows():
            raise StudyError(
                f"{matching.place(row)}: {name} differs from the earlier rows of model "
                f"{quote(row['model'])} in condition {quote(row['condition'])}."
            )


def _stored(db: Connection) -> pd.DataFrame:
    query = (
        select(
            *t.sample_versions.c["model", "condition", "source"],
            t.sample_versions.c.hash.label("version"),
            t.item_versions.c.item_id,
            *t.samples.c["id", "run", "status", "prompt_tokens", "thinking_tokens"],
            t.samples.c.rotation.label("swapped"),
            func.coalesce(t.samples.c.choice, "").label("choice"),
        )
        .select_from(t.samples.join(t.sample_versions).join(t.item_versions).join(t.items))
        .where(IS_CURRENT)
    )
    types = {
        "run": "int64",
        "swapped": "bool",
        "prompt_tokens": "Int64",
        "thinking_tokens": "Int64",
    }
    return matching.fetch(db, query).astype(types)


def _drop_retried(db: Connection, stored: pd.DataFrame, samples: pd.DataFrame) -> pd.DataFrame:
    """An imported error gives way to a later result. Returns the stored samples that stay."""
    errors = stored[(stored["status"] == "error") & (stored["source"] != "run")]
    retried = errors.merge(samples.loc[samples["status"] != "error", _KEY])["id"].tolist()
    if retried:
        gone = delete(t.samples).where(t.samples.c.id == bindparam("gone"))
        db.execute(gone, [{"gone": sample} for sample in retried])
    return stored[~stored["id"].isin(retried)]
