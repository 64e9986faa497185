"""Stored replies: finding them, tallying them, and keeping what is read from them anew."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, select, true, update

from studydb.db import meta
from studydb.db.tables import item_versions, sample_versions, samples
from studydb.design.items import find_item
from studydb.models import panel
from studydb.models.panel import Version
from studydb.models.samples import IS_LIVE, JOINED, UNREAD, Reading, Reply, is_version
from studydb.models.saving import PAGE, brief_write
from studydb.models.status import FINISHED, SampleStatus
from studydb.study import Study


@dataclass(frozen=True)
class StoredSample:
    id: int
    version_id: int
    version_hash: str
    version: Version
    item_version: int
    options: tuple[str, ...]
    correct_answer: str
    rotation: int
    reply: Reply | None  # an imported or simulated sample has none
    reading: Reading


def run_versions(study: Study) -> dict[int, Version]:
    """Give the versions that were run here, not imported or simulated, by their row's id."""
    query = select(sample_versions).where(sample_versions.c.source == "run")
    with study.read() as db:
        rows = db.execute(query.order_by(sample_versions.c.id))
        return {r.id: Version(model=r.model, condition=r.condition, spec=r.spec) for r in rows}


def by_reader(study: Study, version_ids: Sequence[int]) -> dict[str, list[int]]:
    """Group the ids of these versions' samples by the name of the reader that last read them."""
    query = select(samples.c.id, samples.c.reader).where(samples.c.version.in_(version_ids))
    found: dict[str, list[int]] = {}
    with study.read() as db:
        for row in db.execute(query):
            found.setdefault(row.reader or UNREAD, []).append(row.id)
    return found


def imported_to_read_again(study: Study) -> list[int]:
    """List the imported samples that a migration has marked, as an older parser read them."""
    with study.read() as db:
        return list(db.scalars(select(samples.c.id).where(samples.c.reader == "old import")))


def pages(study: Study, ids: Sequence[int]) -> Iterator[list[StoredSample]]:
    for start in range(0, len(ids), PAGE):
        with study.read() as db:
            page = _select(db, samples.c.id.in_(ids[start : start + PAGE]))
        yield page


def replace_readings(study: Study, fresh: Sequence[tuple[StoredSample, Reading]]) -> None:
    rows = [
        reading.model_dump(mode="json")
        | {"cost": _price_paid(old.reading, reading)}
        | {"sample": old.id, "was": old.reading.status.value}
        for old, reading in fresh
    ]
    # A runner may have replaced an error meanwhile.
    same = (samples.c.id == bindparam("sample")) & (samples.c.status == bindparam("was"))
    with brief_write(study) as db:
        db.execute(update(samples).where(same), rows)


def _price_paid(old: Reading, new: Reading) -> float | None:
    """Keep the price of its day, unless there was none or it was for the wrong number of tokens."""
    is_wrong = old.cost is None or old.generated_tokens != new.generated_tokens
    return new.cost if is_wrong and new.cost is not None else old.cost


def find_samples(
    study: Study, name: str, item_id: str, run: int, hash_start: str | None
) -> list[StoredSample]:
    """Find one run of an item, in every condition, version and order."""
    c = sample_versions.c
    with study.read() as db:
        return _select(
            db,
            (c.model == name) & (samples.c.run == run),
            c.hash.startswith(hash_start, autoescape=True) if hash_start else true(),
            item_versions.c.item_id == find_item(db, item_id).item_id,
        )


def doubts(study: Study, version: Version) -> list[str]:
    """Say what the counts by status don't show of one condition's samples."""
    own = select(func.count()).select_from(JOINED).where(IS_LIVE, is_version(version))
    finished = own.where(samples.c.status.in_(FINISHED))
    shown = finished.where((samples.c.trace != "") | (samples.c.count_source != "provider"))
    alike = shown.where(samples.c.thinking_tokens > 0).group_by(
        *samples.c["item_version", "rotation", "trace", "answer_text"]
    )
    with study.read() as db:
        by_provider = db.scalar(own.where(samples.c.count_source == "provider"))
        uncounted = db.scalar(finished.where(samples.c.thinking_tokens.is_(None)))
        zeros = db.scalar(finished.where(samples.c.thinking_tokens == 0))
        identical = sum(n - 1 for n in db.scalars(alike.having(func.count() > 1)))
    found = []
    if by_provider:
        found.append(f"{by_provider} counts are the provider's own, and can't be checked.")
    if uncounted:
        found.append(f"{uncounted} replies give no count of the thinking, and are left out.")
    if zeros:
        found.append(f"in {zeros} replies the model didn't think, so their count is 0.")
    if identical:
        found.append(
            f"{identical} traces are identical to another run's on the same item. "
            "Unless they are short, the engine may be ignoring the seed or the temperature."
        )
    return found


def mean_reply_tokens(study: Study, name: str, condition: str) -> float | None:
    c = sample_versions.c
    query = select(func.avg(samples.c.generated_tokens)).join(sample_versions)
    with study.read() as db:
        mean = db.scalar(query.where(c.model == name, c.condition == condition, c.source == "run"))
    return float(mean) if mean else None


def item_version_ids(study: Study) -> dict[int, str]:
    """Give the id of the item that each item version is of."""
    with study.read() as db:
        return {
            row.id: row.item_id for row in db.execute(select(*item_versions.c["id", "item_id"]))
        }


def study_mark(study: Study) -> str:
    """Give a digest that tells studies apart and says nothing else of them."""
    with study.read() as db:
        return panel.digest(meta.get(db, "fingerprint"))[:16]


def _select(db: Connection, *where: ColumnElement[bool]) -> list[StoredSample]:
    query = select(
        samples,
        *sample_versions.c["model", "condition", "hash", "spec"],
        *item_versions.c["options", "answer"],
    )
    return [
        StoredSample(
            id=row.id,
            version_id=row.version,
            version_hash=row.hash,
            version=Version(model=row.model, condition=row.condition, spec=row.spec),
            item_version=row.item_version,
            options=tuple(row.options),
            correct_answer=row.answer,
            rotation=row.rotation,
            reply=None if row.reply is None else Reply.model_validate(row.reply),
            reading=_reading(dict(row._mapping)),
        )
        for row in db.execute(query.select_from(JOINED).where(*where))
    ]


def _reading(row: dict[str, Any]) -> Reading:
    """Make a reading without validating it, as an import may name another source of its count."""
    row |= {"reader": row["reader"] or UNREAD, "status": SampleStatus(row["status"])}
    return Reading.model_construct(**{name: row[name] for name in Reading.model_fields})
