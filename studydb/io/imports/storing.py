"""Stores an import in one transaction, so that it is all or nothing."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import pandas as pd
from sqlalchemy import Column, Connection, bindparam, delete, exists, select, update

from studydb.db import log
from studydb.db import tables as t
from studydb.db.database import lock
from studydb.errors import StudyError
from studydb.io.imports import bulk
from studydb.participants import state
from studydb.participants.record import Progress
from studydb.study import Study

# Participants' saves wait for the transaction, so a running study takes only this much at once.
# Size is counted in trials: in how many of them could be written in the same time.
MAX_SIZE_WHILE_RUNNING = 20_000
_PARTICIPANT, _SAMPLE = 3, 2
_CHARACTERS_A_TRIAL = 1000  # of a trace


def changes_so_far(db: Connection) -> int:
    """Count the actions that could make an import's view of the study out of date."""
    return log.count(db, "import", "erase")


@contextmanager
def transaction(study: Study, changes_seen: int, size: int) -> Iterator[state.Writer]:
    with state.writing(study) as writer:
        lock(writer.db, "import")
        if changes_so_far(writer.db) != changes_seen:
            raise StudyError("Another import or an erasure came first. Run this import again.")
        if size > MAX_SIZE_WHILE_RUNNING and _is_running(writer.db):
            raise StudyError(
                "This import is so large that participants' saves would have to wait. Import it in "
                f"{size // MAX_SIZE_WHILE_RUNNING + 1} or more parts with --where, or once the "
                "blocks are closed and nobody is part-way."
            )
        yield writer


def store_trials(
    study: Study,
    changes_seen: int,
    new: pd.DataFrame,
    revised: pd.DataFrame,
    people: pd.DataFrame,
    source: bulk.Source,
    time_outs: int | None,
) -> None:
    """Add `new` trials, and change stored ones and stored participants.

    `revised` is as `Writer.revise_trials` takes it. `people` has id and attributes.
    `time_outs` counts the trials that were skipped for want of a response, if that is known.
    """
    if new.empty and revised.empty and people.empty:
        return
    size = len(new) + len(revised) + _PARTICIPANT * (new["participant_id"].nunique() + len(people))
    with transaction(study, changes_seen, size) as writer:
        bulk.add_trials(writer, new, source)
        for batch in bulk.records(revised):
            writer.revise_trials(batch)
        set_attributes(writer.db, t.participants.c.id, people)
        changes = len(revised) + len(people)
        log.record(writer.db, "import", trials=len(new), revised=changes, time_outs=time_outs)


def store_samples(
    study: Study, changes_seen: int, new: pd.DataFrame, errors: Sequence[int], revised: pd.DataFrame
) -> None:
    """Add `new` samples in place of stored `errors`. `revised` has samples' id and attributes."""
    if new.empty and revised.empty:
        return
    characters = sum(map(len, [*new["trace"], *new["answer_text"]]))
    size = _SAMPLE * len(new) + len(revised) + characters // _CHARACTERS_A_TRIAL
    with transaction(study, changes_seen, size) as writer:
        if errors:
            gone = delete(t.samples).where(t.samples.c.id == bindparam("gone"))
            writer.db.execute(gone, [{"gone": sample} for sample in errors])
        for is_simulated, rows in new.groupby("simulated"):
            bulk.store_samples(writer.db, rows, "simulated" if is_simulated else "imported")
        set_attributes(writer.db, t.samples.c.id, revised)
        log.record(writer.db, "import", samples=len(new), revised=len(revised))


def set_attributes(db: Connection, key: Column[Any], rows: pd.DataFrame) -> None:
    """Replace the attributes of the rows of a table. `rows` has their `key` in the column id."""
    change = update(key.table).where(key == bindparam("key"))
    for batch in bulk.records(rows.rename(columns={"id": "key"})):
        db.execute(change, batch)


def _is_running(db: Connection) -> bool:
    lately = t.participants.c.last_seen_at > t.now() - timedelta(hours=1)
    under_way = exists().where(t.participants.c.status == Progress.STARTED, lately)
    return bool(db.scalar(select(under_way | exists().where(t.blocks.c.state != "closed"))))
