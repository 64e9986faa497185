"""Stored replies: reading them again, checking them and showing them."""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, Row, bindparam, func, or_, select, true, update

from studydb.db import log
from studydb.db.tables import item_versions, sample_versions, samples
from studydb.design.items import find_item
from studydb.errors import StudyError
from studydb.models import panel
from studydb.models.samples import IS_LIVE, JOINED, Reading, Work, is_version
from studydb.settings.models import Model
from studydb.study import Study
from thinkcost.harness.parsing.reader import Asked, Reader, has_tokenizer, load_reader, reader_name
from thinkcost.harness.parsing.replies import Reply
from thinkcost.harness.terminal import dollars, say

_PAGE = 200  # replies in memory at once
_DERIVED = [name for name in Reading.model_fields if name != "cost"]  # what was paid stays
_MEASURED = ("status", "choice", "thinking_tokens")


def reread(study: Study, names: tuple[str, ...]) -> Iterator[tuple[str, int, int]]:
    """Read every version of the named models, or of all. Yields name, replies read and changed."""
    query = select(sample_versions).where(sample_versions.c.source == "run")
    with study.read() as db:
        versions = sorted(db.execute(query), key=lambda version: (version.model, version.id))
    if unknown := set(names) - {version.model for version in versions}:
        raise StudyError(f"`{min(unknown)}` has no stored replies.")
    chosen = [version for version in versions if not names or version.model in names]
    for (name, model), group in groupby(chosen, lambda v: (v.model, _model_of(study, v))):
        which = samples.c.version.in_([version.id for version in group])
        yield name, *_read_again(study, name, load_reader(model, study.folder, say), which)


def _model_of(study: Study, version: Row[Any]) -> Model:
    """study.toml's entry while it names the same model, as its `tokenizer` may have been mended."""
    current = study.settings.models.get(version.model)
    if current and current.hub_id == version.spec["model"]:
        return current
    known = {key: version.spec.get(key) for key in ("model", "trace", "tokenizer", "revision")}
    return Model.model_construct(backend=version.spec["engine"], **known)


def update_readings(study: Study, work: Work, reader: Reader | None = None) -> None:
    """After a change of `trace` or `tokenizer`, old samples must be counted as new ones will be."""
    versions = select(sample_versions.c.id).where(or_(*map(is_version, work.versions.values())))
    name = reader.name if reader else reader_name(work.model)
    stale = samples.c.version.in_(versions) & (samples.c.reader != name)
    with study.read() as db:
        if db.scalar(select(samples.c.id).where(stale).limit(1)) is None:
            return
    reader = reader or load_reader(work.model, study.folder, say)
    read, changed = _read_again(study, work.name, reader, stale & (samples.c.reader != reader.name))
    if read:
        say(f"{work.name}: read {read} stored replies with the new settings; {changed} changed")


def _read_again(
    study: Study, name: str, reader: Reader, which: ColumnElement[bool]
) -> tuple[int, int]:
    with study.read() as db:
        ids = db.scalars(select(samples.c.id).where(which)).all()
        readers = set(db.scalars(select(samples.c.reader).where(which).distinct()))
    if reader.tokenizer is None and any(map(has_tokenizer, readers)):
        raise StudyError("Its stored replies were counted with a tokenizer, so it needs one.")
    changed = 0
    query = select(samples, item_versions.c.options, sample_versions.c.spec).select_from(JOINED)
    for start in range(0, len(ids), _PAGE):
        with study.read() as db:
            rows = db.execute(query.where(samples.c.id.in_(ids[start : start + _PAGE])))
            rows_and_readings = [
                (row, reader.read(Reply.model_validate(row.reply), _asked(row))) for row in rows
            ]
        fresh = []
        for row, reading in rows_and_readings:
            changed += any(getattr(row, key) != getattr(reading, key) for key in _MEASURED)
            values = reading.model_dump(include=set(_DERIVED))
            fresh.append(values | {"sample": row.id, "was": row.status})
        # A runner may have replaced an error meanwhile.
        same = (samples.c.id == bindparam("sample")) & (samples.c.status == bindparam("was"))
        with study.write() as db:
            db.execute(update(samples).where(same), fresh)
    if changed:
        with study.write() as db:
            log.record(db, "reread", model=name, changed=changed)
    return len(ids), changed


def _asked(row: Row[Any]) -> Asked:
    thinking, budget = row.spec.get("thinking", True), row.spec.get("thinking_budget")
    return Asked(tuple(row.options), row.rotation, thinking, budget)


def warn(study: Study, work: Work) -> None:
    """Say what the counts by status don't show."""
    with study.read() as db:
        for condition, version in work.versions.items():
            where = f"{work.name}, {condition}:"
            own = select(func.count()).select_from(JOINED).where(IS_LIVE, is_version(version))
            if guessed := db.scalar(own.where(samples.c.count_source == "provider")):
                say(f"{where} {guessed} counts are the provider's own, and may be wrong.")
            has_cost = own.where(samples.c.status.in_(("answered", "unparsed")))
            if none := db.scalar(has_cost.where(func.coalesce(samples.c.thinking_tokens, 0) == 0)):
                say(f"{where} {none} replies have no trace to count, and so no cost.")
            alike = has_cost.group_by(
                samples.c.item_version, samples.c.rotation, samples.c.trace, samples.c.answer_text
            )
            repeats = sum(n - 1 for n in db.scalars(alike.having(func.count() > 1)))
            if repeats:
                say(
                    f"{where} {repeats} traces are identical to another run's on the same item. "
                    "Unless they are short, the engine may be ignoring the seed or the temperature."
                )


def show(
    study: Study, name: str, item_id: str, condition: str, run: int, version: str | None, raw: bool
) -> str:
    """One run of an item, in each order asked. Of the current version, or else the latest."""
    c = sample_versions.c
    query = select(samples, c.hash, item_versions.c.answer).select_from(JOINED)
    query = query.where(c.model == name, c.condition == condition, samples.c.run == run)
    query = query.where(c.hash.startswith(version, autoescape=True) if version else true())
    with study.read() as db:
        rows = db.execute(
            query.where(item_versions.c.item_id == find_item(db, item_id).item_id)
        ).all()
    if not rows:
        raise StudyError(f"`{name}` has no sample of `{item_id}` under {condition}, run {run}.")
    model = study.settings.models.get(name)
    is_current = model and condition in model.all_conditions
    current = panel.version(study, name, condition).hash if is_current else None
    best = max(rows, key=lambda row: (row.hash == current, row.version, row.item_version))
    rows = [r for r in rows if (r.version, r.item_version) == (best.version, best.item_version)]
    title = f"{name}, {condition}, item {item_id}, run {run}, version {best.hash}"
    return "\n\n".join(
        json.dumps(row.reply) if raw else _describe(title, row)
        for row in sorted(rows, key=lambda row: row.rotation)
    )


def _describe(title: str, row: Row[Any]) -> str:
    facts = {
        "status": row.status,
        "choice": row.choice and f"{row.choice} (the key is {row.answer})",
        "thinking tokens": row.thinking_tokens,
        "counted from": row.count_source,
        "provider's count": row.provider_tokens,
        "prompt tokens": row.prompt_tokens,
        "served by": row.provider,
        "cost": row.cost and dollars(row.cost),
    }
    lines = [title + (f", rotation {row.rotation}" if row.rotation else "")]
    lines += [f"  {label}: {value}" for label, value in facts.items() if value is not None]
    for heading, text in (("trace", row.trace), ("answer", row.answer_text)):
        if text:
            lines += [f"--- {'error' if row.status == 'error' else heading} ---", text.strip()]
    return "\n".join(lines)
