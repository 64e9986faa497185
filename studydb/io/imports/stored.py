"""What the study holds already, in the columns of an import's own frames."""

import pandas as pd
from sqlalchemy import Connection, select

from studydb.db import log
from studydb.db import tables as t
from studydb.design.items import IS_CURRENT
from studydb.frames import read_frame


def participants(db: Connection) -> pd.DataFrame:
    """Give each participant's id, kind and attributes, by their label."""
    query = select(*t.participants.c["label", "id", "kind", "attributes"])
    return read_frame(db, query, label="object", attributes="object").set_index("label")


def trials(db: Connection) -> pd.DataFrame:
    query = select(
        t.participants.c.label.label("participant_id"),
        t.participants.c.kind,
        t.item_versions.c.item_id,
        t.trials.c.marked.label("excluded"),
        *t.trials.c["participant", "position", "choice", "rt_ms", "attributes"],
    ).select_from(t.trials.join(t.participants).join(t.item_versions))
    texts = dict.fromkeys(("participant_id", "kind", "item_id", "choice", "excluded"), "object")
    rows = read_frame(db, query, rt_ms="float64", attributes="object", **texts)
    return rows.fillna({"excluded": ""})


def skipped_time_outs(db: Connection) -> int | None:
    """Count the time-outs that imports of trials skipped, or give None where that is unknown."""
    imports = [entry.detail for entry in log.entries(db, "import") if entry.detail.get("trials")]
    counts = [detail.get("time_outs") or 0 for detail in imports]
    # Where an import found none, they may have been taken out beforehand. And after an erasure,
    # nothing tells how many of them were that participant's.
    if not counts or not all(counts) or log.count(db, "erase"):
        return None
    return sum(counts)


def versions(db: Connection) -> pd.DataFrame:
    """Give each model's conditions: model, condition, version, source and spec."""
    c = t.sample_versions.c
    query = select(*c["model", "condition", "source", "spec"], c.hash.label("version"))
    return read_frame(db, query, model="object", condition="object", version="object")


def samples(db: Connection) -> pd.DataFrame:
    query = (
        select(
            *t.sample_versions.c["model", "condition", "source"],
            t.sample_versions.c.hash.label("version"),
            t.item_versions.c.item_id,
            *t.samples.c["id", "run", "rotation", "status", "choice"],
            *t.samples.c["prompt_tokens", "thinking_tokens", "attributes"],
        )
        .select_from(t.samples.join(t.sample_versions).join(t.item_versions).join(t.items))
        .where(IS_CURRENT)
    )
    texts = dict.fromkeys(("model", "condition", "version", "item_id", "choice"), "object")
    counts = dict.fromkeys(("prompt_tokens", "thinking_tokens"), "Int64")
    rows = read_frame(db, query, run="int64", rotation="int64", **texts, **counts)
    return rows.fillna({"choice": ""})
