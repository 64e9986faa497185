"""What the study holds already, in the columns of an import's own frames."""

import pandas as pd
from sqlalchemy import Connection, select

from studydb.db import tables as t
from studydb.design.items import IS_CURRENT
from studydb.frames import read_frame
from studydb.participants.record import Kind


def kinds(db: Connection) -> dict[str, Kind]:
    """Of each participant, by their label."""
    rows = db.execute(select(*t.participants.c["label", "kind"]))
    return {row.label: Kind(row.kind) for row in rows}


def trials(db: Connection) -> pd.DataFrame:
    """Text is joined on here and not in SQL, so that a million rows share one copy of it."""
    people = read_frame(db, select(*t.participants.c["id", "label", "kind"]), id="int64")
    people = people.astype({"label": object, "kind": object}).set_index("id")
    items = read_frame(
        db, select(*t.item_versions.c["id", "item_id"]), id="int64", item_id="object"
    )
    query = select(
        *t.trials.c["participant", "position", "item_version", "choice", "rt_ms", "marked"]
    )
    rows = read_frame(
        db,
        query.where(t.trials.c.item_version.is_not(None)),
        participant="int64",
        position="int64",
        item_version="int64",
        choice="object",
        rt_ms="float64",
        marked="object",
    )
    rows["participant_id"] = rows["participant"].map(people["label"]).astype(object)
    rows["kind"] = rows["participant"].map(people["kind"]).astype(object)
    rows["item_id"] = rows.pop("item_version").map(items.set_index("id")["item_id"]).astype(object)
    rows["excluded"] = rows.pop("marked").fillna("")
    return rows


def versions(db: Connection) -> pd.DataFrame:
    """Each model's conditions: model, condition, version, source and spec."""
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
            *t.samples.c["prompt_tokens", "thinking_tokens"],
        )
        .select_from(t.samples.join(t.sample_versions).join(t.item_versions).join(t.items))
        .where(IS_CURRENT)
    )
    texts = dict.fromkeys(("model", "condition", "version", "item_id", "choice"), "object")
    counts = dict.fromkeys(("prompt_tokens", "thinking_tokens"), "Int64")
    rows = read_frame(db, query, run="int64", rotation="int64", **texts, **counts)
    return rows.assign(choice=rows["choice"].fillna(""))
