"""Stores many trials or samples at once, for imports and simulations."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import pandas as pd
from pydantic import JsonValue
from sqlalchemy import Connection, delete, func, insert, select

from studydb.db import meta
from studydb.db import tables as t
from studydb.db.database import insert_new
from studydb.design.items import all_items
from studydb.errors import StudyError
from studydb.frames import scores
from studydb.participants import state
from studydb.participants.record import HAS_DATA, NOT_PEOPLE, Kind, Progress
from studydb.settings.design import Rules
from studydb.settings.models import GREEDY

Source = Literal["imported", "simulated"]
Spec = dict[str, JsonValue]

UNSTATED = "imported"  # the condition and version of samples that name none
VERSION = ["model", "condition", "version"]  # the columns that name a version of samples
# Columns of samples that hold for a whole version, and so are kept in its spec.
FACTS = (
    "parameters",
    "effort",
    "temperature",
    "instructions",
    "thinking",
    "thinking_budget",
    "main",
)

_BATCH = 20_000


def store_trials(db: Connection, trials: pd.DataFrame, source: Source, rules: Rules) -> None:
    """Store trials with participant_id, item_id, choice and rt_ms, on items that are in a block.

    They may have excluded, rotation, first_key_ms, flags (a participant's, joined by semicolons),
    kind (where it is anonymous or means), correct (for where the choice can't tell), and dicts in
    attributes and participant_attributes. A participant who is stored already gets further trials.
    """
    with state.changing(db, rules) as writer:
        add_trials(writer, trials, source)


def store_samples(
    db: Connection,
    samples: pd.DataFrame,
    source: Source,
    specs: Mapping[str, Spec] | None = None,
) -> None:
    """Store samples with model, condition, item_id, run, thinking_tokens, choice and status.

    They may have version, the other columns of the table, the `FACTS`, and dicts in measures.
    `specs` gives more of what is known of a model, by its name.
    """
    if source == "simulated":
        _keep_simulated_apart(db, source)
    samples = samples.assign(
        version=samples.get("version", source),
        item_version=samples["item_id"].map(_item_facts(db)["version_id"]),
    )
    for (model, condition, digest), rows in samples.groupby(VERSION):
        key = {"model": model, "condition": condition, "hash": digest}
        version = db.scalar(select(t.sample_versions.c.id).filter_by(**key))
        if version is None:
            spec = (specs or {}).get(str(model), {}) | spec_of(rows.iloc[0])
            new = insert(t.sample_versions).values(**key, source=source, spec=spec)
            version = db.scalar(new.returning(t.sample_versions.c.id))
        for batch in records(rows.filter(t.samples.c.keys()).assign(version=version)):
            db.execute(insert(t.samples), batch)
        measures = [
            {"version": version, "item_version": item, "measure": name, "value": value}
            for item, own in zip(rows["item_version"], rows.get("measures", ()), strict=False)
            for name, value in (own or {}).items()
        ]
        insert_new(db, t.measures, measures)


def remove_simulated(db: Connection, rules: Rules) -> None:
    """Delete simulated participants and samples. Real models' samples stay."""
    with state.changing(db, rules) as writer:
        writer.remove(t.participants.c.kind == Kind.SIMULATED)
    simulated = t.sample_versions.c.source == "simulated"
    versions = select(t.sample_versions.c.id).where(simulated)
    for table in t.samples, t.measures:
        db.execute(delete(table).where(table.c.version.in_(versions)))
    db.execute(delete(t.sample_versions).where(simulated))


def add_trials(writer: state.Writer, trials: pd.DataFrame, source: Source) -> None:
    """Do what `store_trials` does, with the caller's writer."""
    _keep_simulated_apart(writer.db, source)
    items = _item_facts(writer.db)
    trials = trials.drop(columns=list(items), errors="ignore").reset_index(drop=True)
    trials = trials.join(items, on="item_id")
    labels, ids, taken = trials["participant_id"], {}, {}
    theirs = t.trials.c.participant == t.participants.c.id
    last = select(func.max(t.trials.c.position)).where(theirs).scalar_subquery().label("last")
    for row in writer.db.execute(select(*t.participants.c["label", "id"], last)):
        ids[row.label], taken[row.label] = row.id, 0 if row.last is None else row.last + 1
    for batch in records(_newcomers(trials[~labels.isin(ids)], source)):
        ids |= writer.add_many(batch)
    correct = scores(trials["choice"], trials["answer"])
    rows = {
        "participant": labels.map(ids),
        "position": labels.groupby(labels).cumcount() + labels.map(taken).fillna(0).astype("int64"),
        "phase": "main",
        "item_version": trials["version_id"],
        "choice": trials["choice"],
        "correct": correct.fillna(trials["correct"]) if "correct" in trials else correct,
        "rt_ms": trials["rt_ms"],
        "first_key_ms": trials.get("first_key_ms"),
        "rotation": trials["rotation"].astype("Int64") if "rotation" in trials else None,
        "marked": trials.get("excluded"),
        "attributes": trials.get("attributes"),
    }
    for batch in records(pd.DataFrame(rows), may_be_empty="choice"):
        writer.add_trials(batch)


def spec_of(sample: pd.Series) -> Spec:
    """Give the `FACTS` of a sample's version as a run would record them: those that are set."""
    known = {name: sample[name] for name in FACTS if name in sample and pd.notna(sample[name])}
    spec: Spec = {name: str(known[name]) for name in ("effort", "instructions") if known.get(name)}
    spec |= {name: float(known[name]) for name in ("parameters", "temperature") if name in known}
    if not known.get("thinking", True):
        spec["thinking"] = False
    if known.get("main") and sample["condition"] != GREEDY:
        spec["main"] = True
    if "thinking_budget" in known:
        spec["thinking_budget"] = int(known["thinking_budget"])
    return spec


def records(rows: pd.DataFrame, may_be_empty: str = "") -> Iterator[list[dict[str, Any]]]:
    """Yield batches of dicts for the database, with None for whatever is missing or empty."""
    for start in range(0, len(rows), _BATCH):
        columns = {}
        for name, column in rows.iloc[start : start + _BATCH].items():
            cells = column.to_numpy(object, na_value=None).tolist()
            columns[name] = (
                cells if name == may_be_empty else [None if c == "" else c for c in cells]
            )
        yield [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _item_facts(db: Connection) -> pd.DataFrame:
    rows = {item.item_id: (item.version_id, item.answer, item.block) for item in all_items(db)}
    return pd.DataFrame(rows.values(), list(rows), ["version_id", "answer", "block"])


def _keep_simulated_apart(db: Connection, source: Source) -> None:
    if source != "simulated":
        if meta.is_simulated(db):
            raise StudyError("This study is simulated, so it can't take real participants.")
        return
    real = HAS_DATA & (t.participants.c.kind != Kind.SIMULATED)
    if db.scalar(select(t.participants.c.id).where(real).limit(1)):
        raise StudyError("This study has real participants. Simulated data needs a new study.")
    meta.put(db, "simulated", True)


def _newcomers(trials: pd.DataFrame, source: Source) -> pd.DataFrame:
    """Make the rows of new participants. Each is counted in the block of their first trial."""
    first = trials.drop_duplicates("participant_id").sort_values("participant_id")
    flags, kinds = first.get("flags", [""] * len(first)), first.get("kind", [source] * len(first))
    people = {"label": first["participant_id"], "block": first["block"].astype("Int64")}
    return pd.DataFrame(people).assign(
        status=Progress.COMPLETED.value,
        flags=[[flag for flag in cell.split(";") if flag] for cell in flags],
        kind=[str(kind) if kind in NOT_PEOPLE else source for kind in kinds],
        attributes=first.get("participant_attributes"),
    )
