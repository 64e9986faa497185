"""Writing samples, while participants may be saving trials."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice

from sqlalchemy import Connection, insert, select, update
from sqlalchemy.exc import OperationalError

from studydb.db import log
from studydb.db.database import upsert
from studydb.db.tables import actions, now, sample_versions, samples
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
    """Open a transaction, and pause for as long after it, so that a participant's save gets in."""
    with _ONE_WRITER:
        try:
            with study.write() as db:
                began = time.monotonic()
                yield db
        except OperationalError as error:
            raise CannotSaveYet(str(database_error(error))) from error
        time.sleep(min(time.monotonic() - began, 0.1))


class Spending:
    """A run's entry in the log of actions.

    It is brought up to date with each page of samples, so a run that is killed has one too.
    `lost` gives the dollars so far that bought no sample, such as those of attempts that broke off.
    """

    def __init__(self, model: str, lost: Callable[[], float] = lambda: 0) -> None:
        self._model, self._lost, self._began = model, lost, now()

    def record(self, db: Connection, prices: Sequence[float] = ()) -> None:
        """Add the price of each sample that was just stored. A run that is free has no entry."""
        query = select(actions).where(actions.c.action == "run", actions.c.at == self._began)
        entry = next((row for row in db.execute(query) if row.detail["model"] == self._model), None)
        before, lost = entry.detail if entry else {}, round(self._lost(), 9)
        dollars = before.get("dollars", 0) - before.get("of_which_lost", 0) + sum(prices) + lost
        count = before.get("samples", 0) + len(prices)
        detail = {"model": self._model, "samples": count, "dollars": round(dollars, 9)}
        if lost:
            detail["of_which_lost"] = lost
        if entry:
            db.execute(update(actions).where(actions.c.id == entry.id).values(detail=detail))
        elif dollars:
            db.execute(insert(actions).values(action="run", at=self._began, detail=detail))


def save(
    study: Study,
    versions: Mapping[str, Version],
    new: Iterable[Sample],
    spending: Spending | None = None,
) -> int:
    """Store samples, and give how many were new. One that is there stays, unless it is an error."""
    stored, rest = 0, iter(new)
    while page := list(islice(rest, PAGE)):
        with brief_write(study) as db:
            stored += _store(db, versions, page, spending)
    return stored


def record(study: Study, action: str, model: str, **counts: float) -> None:
    """Add to the study's log of actions."""
    with brief_write(study) as db:
        log.record(db, action, model=model, **counts)


def _store(
    db: Connection,
    versions: Mapping[str, Version],
    new: Sequence[Sample],
    spending: Spending | None,
) -> int:
    kinds = {(s.condition, s.reply.template, s.reply.precision) for s in new}
    ids = {condition: version_id(db, versions[condition], *how) for condition, *how in kinds}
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
    adding = upsert(db, samples)
    replacing = adding.on_conflict_do_update(
        index_elements=["version", "item_version", "run", "rotation"],
        set_={name: adding.excluded[name] for name in ("reply", *Reading.model_fields)},
        where=(samples.c.status == SampleStatus.ERROR)
        & ((adding.excluded.status != SampleStatus.ERROR) | (adding.excluded.reader == UNREAD)),
    )
    stored = db.execute(replacing.returning(*samples.c["status", "cost"]), rows).all()
    if spending:
        spending.record(db, [row.cost or 0 for row in stored if row.status != SampleStatus.ERROR])
    return len(stored)


def version_id(
    db: Connection, version: Version, template: str | None, precision: str | None
) -> int:
    """Find a version's row, or add it now, so that no version is ever there without a sample."""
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
