"""Stores many trials or samples at once, for imports and simulations."""

from collections.abc import Iterator
from typing import Any, Literal

import pandas as pd
from sqlalchemy import Connection, Table, delete, func, insert, select

from studydb.db import meta
from studydb.db import tables as t
from studydb.design.items import all_items
from studydb.errors import StudyError
from studydb.participants import state
from studydb.settings.design import Rules

Source = Literal["imported", "simulated"]

_BATCH = 20_000


def store_trials(db: Connection, trials: pd.DataFrame, source: Source, rules: Rules) -> None:
    """`trials` has participant_id, item_id, choice and rt_ms, on items that are in a block.

    It may have excluded, swapped and flags (a person's, joined by semicolons). Trials of a person
    who is already stored are added to theirs.
    """
    _keep_simulated_apart(db, source)
    items = pd.DataFrame(map(vars, all_items(db))).set_index("item_id")
    shown = items[["version_id", "answer", "block"]]
    trials = trials.reset_index(drop=True).join(shown, on="item_id")
    with state.changing(db, rules) as writer:
        _store_trials(writer, trials, source)


def _store_trials(writer: state.Writer, trials: pd.DataFrame, source: Source) -> None:
    db, labels = writer.db, trials["participant_id"]
    new = _newcomers(trials[~labels.isin(_people(db))], source)
    for batch in _batches(new):
        writer.add_many([dict(zip(new.columns, row, strict=True)) for row in batch])
    people = labels.map(_people(db))
    last = select(t.trials.c.participant, func.max(t.trials.c.position)).group_by("participant")
    taken = people.map({person: position + 1 for person, position in db.execute(last)})
    rows = {
        "participant": people,
        "position": people.groupby(people).cumcount() + taken.fillna(0).astype("int64"),
        "phase": "main",
        "item_version": trials["version_id"],
        "choice": trials["choice"],
        "correct": trials["choice"] == trials["answer"],
        "rt_ms": trials["rt_ms"],
        "rotation": trials["swapped"].astype("Int64") if "swapped" in trials else None,
        "marked": trials.get("excluded"),
    }
    for batch in _batches(pd.DataFrame(rows)):
        writer.add_trials_in_bulk(list(rows), batch)


def remove_simulated(db: Connection, rules: Rules) -> None:
    """Real models' samples stay."""
    with state.changing(db, rules) as writer:
        writer.remove(t.participants.c.kind == "simulated")
    simulated = t.sample_versions.c.source == "simulated"
    versions = select(t.sample_versions.c.id).where(simulated)
    db.execute(delete(t.samples).where(t.samples.c.version.in_(versions)))
    db.execute(delete(t.sample_versions).where(simulated))


def store_samples(
    db: Connection,
    samples: pd.DataFrame,
    source: Source,
    specs: dict[str, dict[str, Any]] | None = None,
) -> None:
    """`samples` has model, condition, item_id, run, prompt_tokens, thinking_tokens, choice, status.

    It may have version, swapped, count_source, provider, parameters and effort.
    `specs` gives what is known of a model, such as {"parameters": 20}.
    """
    if source == "simulated":
        _keep_simulated_apart(db, source)
    ids = {item.item_id: item.version_id for item in all_items(db)}
    samples = samples.assign(
        version=samples.get("version", source), rotation=samples.get("swapped", 0) * 1
    )
    for (model, condition, digest), rows in samples.groupby(["model", "condition", "version"]):
        key = {"model": model, "condition": condition, "hash": digest}
        version = db.scalar(select(t.sample_versions.c.id).filter_by(**key))
        if version is None:
            stated = rows.filter(["parameters", "effort"]).head(1).items()
            facts = {name: fact for name, column in stated for fact in _plain(column) if fact}
            spec = (specs or {}).get(str(model), {}) | facts
            new = insert(t.sample_versions).values(**key, source=source, spec=spec)
            version = db.scalar(new.returning(t.sample_versions.c.id))
        kept = rows.filter(t.samples.c.keys())
        _insert(db, t.samples, kept.assign(version=version, item_version=rows["item_id"].map(ids)))


def _people(db: Connection) -> dict[str, int]:
    return {row.label: row.id for row in db.execute(select(*t.participants.c["label", "id"]))}


def _newcomers(trials: pd.DataFrame, source: Source) -> pd.DataFrame:
    """Each is counted in the block of their first trial."""
    first = trials.drop_duplicates("participant_id").sort_values("participant_id")
    marks = first.get("flags", [""] * len(first))
    flags = [[flag for flag in cell.split(";") if flag] for cell in marks]
    people = {"label": first["participant_id"], "block": first["block"].astype("Int64")}
    return pd.DataFrame(people).assign(flags=flags, kind=source, status="completed")


def _insert(db: Connection, table: Table, rows: pd.DataFrame) -> None:
    for batch in _batches(rows):
        db.execute(insert(table), [dict(zip(rows.columns, row, strict=True)) for row in batch])


def _batches(rows: pd.DataFrame) -> Iterator[list[tuple[Any, ...]]]:
    for start in range(0, len(rows), _BATCH):
        columns = (_plain(column) for _, column in rows.iloc[start : start + _BATCH].items())
        yield list(zip(*columns, strict=True))


def _plain(column: pd.Series) -> list[Any]:
    """Python's own values, with None for whatever is missing or empty."""
    cells = zip(column.tolist(), column.isna().tolist(), strict=True)
    return [None if missing or value == "" else value for value, missing in cells]


def _keep_simulated_apart(db: Connection, source: Source) -> None:
    if source != "simulated":
        if meta.is_simulated(db):
            raise StudyError("This study is simulated, so it can't take real participants.")
        return
    real = t.participants.c.kind.not_in(("preview", "simulated"))
    if db.scalar(select(t.participants.c.id).where(real).limit(1)):
        raise StudyError("This study has real participants. Simulated data needs a new study.")
    meta.put(db, "simulated", True)
