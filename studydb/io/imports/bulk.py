"""Stores many trials or samples at once, for imports and simulations."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import pandas as pd
from pydantic import JsonValue
from sqlalchemy import Connection, delete, func, insert, select

from studydb.db import meta
from studydb.db import tables as t
from studydb.design.items import all_items
from studydb.errors import StudyError
from studydb.frames import scores
from studydb.participants import state
from studydb.participants.record import HAS_DATA, NOT_PEOPLE, Kind, Progress
from studydb.settings.design import Rules

Source = Literal["imported", "simulated"]
Spec = dict[str, JsonValue]

UNSTATED = "imported"  # the condition and version of samples that name none
# Columns of samples that hold for a whole version, and so are kept in its spec.
FACTS = ("parameters", "effort", "temperature", "instructions", "thinking", "thinking_budget")

_BATCH = 20_000


def store_trials(db: Connection, trials: pd.DataFrame, source: Source, rules: Rules) -> None:
    """`trials` has participant_id, item_id, choice and rt_ms, on items that are in a block.

    It may have excluded, rotation, first_key_ms, flags (a participant's, joined by semicolons),
    kind (where it is anonymous or means) and correct (for where the choice can't tell).
    Trials of a participant who is already stored are added to theirs.
    """
    keep_simulated_apart(db, source)
    with state.changing(db, rules) as writer:
        add_trials(writer, trials, item_facts(db), source, Progress.COMPLETED)


def store_samples(
    db: Connection,
    samples: pd.DataFrame,
    source: Source,
    specs: Mapping[str, Spec] | None = None,
) -> None:
    """`samples` has model, condition, item_id, run, prompt_tokens, thinking_tokens, choice, status.

    It may have version, rotation, count_source, provider, trace, answer_text and the `FACTS`.
    `specs` gives more of what is known of a model, by its name.
    """
    if source == "simulated":
        keep_simulated_apart(db, source)
    samples = samples.assign(version=samples.get("version", source))
    add_samples(db, samples, item_facts(db), source, specs)


def remove_simulated(db: Connection, rules: Rules) -> None:
    """Real models' samples stay."""
    with state.changing(db, rules) as writer:
        writer.remove(t.participants.c.kind == Kind.SIMULATED)
    simulated = t.sample_versions.c.source == "simulated"
    versions = select(t.sample_versions.c.id).where(simulated)
    db.execute(delete(t.samples).where(t.samples.c.version.in_(versions)))
    db.execute(delete(t.sample_versions).where(simulated))


def item_facts(db: Connection) -> pd.DataFrame:
    rows = {item.item_id: (item.version_id, item.answer, item.block) for item in all_items(db)}
    return pd.DataFrame(rows.values(), list(rows), ["version_id", "answer", "block"])


def add_trials(
    writer: state.Writer,
    trials: pd.DataFrame,
    items: pd.DataFrame,
    source: Source,
    status: Progress,
) -> None:
    """`status` is that of new participants. Staged ones are taken to be all new."""
    trials = trials.drop(columns=list(items), errors="ignore").reset_index(drop=True)
    trials = trials.join(items, on="item_id")
    labels, ids, taken = trials["participant_id"], {}, {}
    if status != Progress.STAGED:
        theirs = t.trials.c.participant == t.participants.c.id
        last = select(func.max(t.trials.c.position)).where(theirs).scalar_subquery().label("last")
        for row in writer.db.execute(select(*t.participants.c["label", "id"], last)):
            ids[row.label], taken[row.label] = row.id, 0 if row.last is None else row.last + 1
    new = _newcomers(trials[~labels.isin(ids)], source).assign(status=status.value)
    for batch in _batches(new):
        ids |= writer.add_many([dict(zip(new.columns, row, strict=True)) for row in batch])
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
    }
    for batch in _batches(pd.DataFrame(rows), may_be_empty="choice"):
        writer.add_trials_in_bulk(list(rows), batch)


def add_samples(
    db: Connection,
    samples: pd.DataFrame,
    items: pd.DataFrame,
    source: str,
    specs: Mapping[str, Spec] | None = None,
) -> None:
    """`source` is that of new versions."""
    for (model, condition, digest), rows in samples.groupby(["model", "condition", "version"]):
        key = {"model": model, "condition": condition, "hash": digest}
        version = db.scalar(select(t.sample_versions.c.id).filter_by(**key))
        if version is None:
            spec = (specs or {}).get(str(model), {}) | spec_of(rows.iloc[0])
            new = insert(t.sample_versions).values(**key, source=source, spec=spec)
            version = db.scalar(new.returning(t.sample_versions.c.id))
        kept = rows.filter(t.samples.c.keys())
        kept = kept.assign(version=version, item_version=rows["item_id"].map(items["version_id"]))
        for batch in _batches(kept):
            db.execute(insert(t.samples), [dict(zip(kept, row, strict=True)) for row in batch])


def spec_of(sample: pd.Series) -> Spec:
    """The `FACTS` of its version, as a run would record them: only those that are set."""
    known = {name: sample[name] for name in FACTS if name in sample and pd.notna(sample[name])}
    spec: Spec = {name: str(known[name]) for name in ("effort", "instructions") if known.get(name)}
    spec |= {name: float(known[name]) for name in ("parameters", "temperature") if name in known}
    if not known.get("thinking", True):
        spec["thinking"] = False
    if "thinking_budget" in known:
        spec["thinking_budget"] = int(known["thinking_budget"])
    return spec


def refuse_mixing(db: Connection, source: Source) -> None:
    if source != "simulated":
        if meta.is_simulated(db):
            raise StudyError("This study is simulated, so it can't take real participants.")
        return
    real = HAS_DATA & (t.participants.c.kind != Kind.SIMULATED)
    if db.scalar(select(t.participants.c.id).where(real).limit(1)):
        raise StudyError("This study has real participants. Simulated data needs a new study.")


def keep_simulated_apart(db: Connection, source: Source) -> None:
    refuse_mixing(db, source)
    if source == "simulated":
        meta.put(db, "simulated", True)


def _newcomers(trials: pd.DataFrame, source: Source) -> pd.DataFrame:
    """Each is counted in the block of their first trial."""
    first = trials.drop_duplicates("participant_id").sort_values("participant_id")
    marks = first.get("flags", [""] * len(first))
    flags = [[flag for flag in cell.split(";") if flag] for cell in marks]
    stated = first.get("kind", [source] * len(first))
    kinds = [str(kind) if kind in NOT_PEOPLE else source for kind in stated]
    people = {"label": first["participant_id"], "block": first["block"].astype("Int64")}
    return pd.DataFrame(people).assign(flags=flags, kind=kinds)


def _batches(rows: pd.DataFrame, may_be_empty: str = "") -> Iterator[list[tuple[Any, ...]]]:
    """Python's own values, with None for whatever is missing or empty."""
    for start in range(0, len(rows), _BATCH):
        columns = []
        for name, column in rows.iloc[start : start + _BATCH].items():
            cells = column.to_numpy(object, na_value=None).tolist()
            is_text = name != may_be_empty and not pd.api.types.is_numeric_dtype(column)
            columns.append([None if cell == "" else cell for cell in cells] if is_text else cells)
        yield list(zip(*columns, strict=True))
