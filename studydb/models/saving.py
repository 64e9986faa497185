"""Writing samples, while participants may be saving trials."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from sqlalchemy import Connection, select, update
from sqlalchemy.exc import OperationalError

from studydb.db import log
from studydb.db.database import upsert
from studydb.db.tables import sample_versions, samples
from studydb.errors import StudyError
from studydb.models.panel import Version
from studydb.models.samples import UNREAD, Reading, Sample, is_version
from studydb.models.status import SampleStatus
from studydb.study import Study, database_error

PAGE = 32  # samples in one transaction
_ONE_WRITER = threading.Lock()


class CannotSaveYet(StudyError):
    """The disk is full, the database is locked or its server is away. A later try may work."""


class MixedVersion(StudyError):
    """Samples weren't made the way that the stored ones of their version were."""


@contextmanager
def brief_write(study: Study) -> Iterator[Connection]:
    """A transaction, and then as long a gap. SQLite has no queue: a waiting save needs the gap."""
    with _ONE_WRITER:
        try:
            with study.write() as db:
                began = time.monotonic()
                yield db
        except OperationalError as error:
            raise CannotSaveYet(str(database_error(error))) from error
        time.sleep(min(time.monotonic() - began, 0.1))


def save(study: Study, versions: Mapping[str, Version], new: Sequence[Sample]) -> int:
    """Gives how many were stored. A sample that is there already stays, unless it is an error."""
    stored = 0
    for start in range(0, len(new), PAGE):
        with brief_write(study) as db:
            stored += _store(db, versions, new[start : start + PAGE])
    return stored


def record(study: Study, action: str, model: str, **counts: float) -> None:
    """Add to the study's log of actions."""
    with brief_write(study) as db:
        log.record(db, action, model=model, **counts)


def _store(db: Connection, versions: Mapping[str, Version], new: Sequence[Sample]) -> int:
    kinds = {(s.condition, s.reply.template, s.reply.precision) for s in new}
    ids = {condition: _version_id(db, versions[condition], *how) for condition, *how in kinds}
    # One statement can't touch a row twice, so of two for one place the better is kept.
    best = {s.key: s for s in sorted(new, key=lambda s: s.reading.status != SampleStatus.ERROR)}
    rows = [
        {
            "version": ids[sample.condition],
            **sample.model_dump(include={"item_version", "run", "rotation"}),
            "reply": sample.reply.model_dump(exclude_none=True),
            **sample.reading.model_dump(mode="json"),
        }
        for sample in best.values()
    ]
    insert = upsert(db, samples)
    replacing = insert.on_conflict_do_update(
        index_elements=["version", "item_version", "run", "rotation"],
        set_={name: insert.excluded[name] for name in ("reply", *Reading.model_fields)},
        where=(samples.c.status == SampleStatus.ERROR)
        & ((insert.excluded.status != SampleStatus.ERROR) | (insert.excluded.reader == UNREAD)),
    )
    return len(db.execute(replacing.returning(samples.c.id), rows).all())


def _version_id(
    db: Connection, version: Version, template: str | None, precision: str | None
) -> int:
    """A version is stored with its first sample, so that no empty one misleads an analysis."""
    query = select(sample_versions).where(is_version(version))
    if (row := db.execute(query).first()) is None:
        fresh = version.model_dump() | {"hash": version.hash, "source": "run"}
        db.execute(upsert(db, sample_versions).values(fresh).on_conflict_do_nothing())
        row = db.execute(query).one()
    if template and row.template and template != row.template:
        raise MixedVersion(
            f"The chat template of `{version.model}` is not the one that its samples were made "
            "with. Restore it, or set `revision` in study.toml to start a new version."
        )
    known = row.spec.get("precision")
    if precision and known and precision != known:
        raise MixedVersion(
            f"The samples of `{version.model}` were made in {known}, and these in {precision}. "
            "Name a `dtype` in its `options` to start a new version."
        )
    spec = version.spec | ({"precision": known or precision} if known or precision else {})
    if (template and not row.template) or row.spec != spec:
        noted = {"template": template or row.template, "spec": spec}
        db.execute(update(sample_versions).where(sample_versions.c.id == row.id).values(noted))
    return int(row.id)
