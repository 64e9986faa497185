"""Stores an import all or nothing, yet never keeps a participant's save waiting for long.

New participants, and the samples of new conditions, are written in short transactions under a
mark that hides them from every reader. One last transaction takes the marks off, and makes any
changes to what was stored before. What a failed or killed import left is cleared away.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta

import pandas as pd
from filelock import FileLock, Timeout
from sqlalchemy import Connection, bindparam, delete, exists, func, select, update

from studydb.db import log
from studydb.db import tables as t
from studydb.errors import StudyError
from studydb.io.imports import bulk
from studydb.models.samples import STAGED
from studydb.participants import state
from studydb.participants.record import Progress
from studydb.study import Study

# Work is counted in trials: in how many of them could be written in the same time.
WORK_AT_ONCE = 20_000
MAX_WORK_WHILE_OPEN = 80_000  # in the last transaction
_PARTICIPANT, _SAMPLE, _MARK = 3, 2, 20
_TRACE_CHARACTERS = 250  # that are as much work as a trial
PAUSE_S = 0.12  # a writer that waits for SQLite asks again every 0.1 s

VERSION = ["model", "condition", "version"]


@contextmanager
def importing(study: Study) -> Iterator[None]:
    """Keeps other imports out, so that whatever is staged is ours or abandoned."""
    try:
        lock = FileLock(study.folder / ".import.lock").acquire(blocking=False)
    except Timeout:
        raise StudyError("Another import into this study is running. Wait for it.") from None
    with lock, study.engine.connect() as session:
        # Several machines may share a PostgreSQL database, each with a folder of its own.
        if is_shared := session.dialect.name == "postgresql":
            session.execution_options(isolation_level="AUTOCOMMIT")
            session.execute(select(func.pg_advisory_lock(func.hashtext("import"))))
        try:
            _clear(study)
            yield
        except BaseException:
            with suppress(Exception):  # the next import clears it, and this error says more
                _clear(study)
            raise
        finally:
            if is_shared:
                session.invalidate()  # which gives the lock back


def store_trials(
    study: Study, new: pd.DataFrame, remarked: pd.DataFrame, source: bulk.Source
) -> None:
    """`remarked` has stored trials, by participant_stored and position_stored, and `excluded`."""
    if new.empty and remarked.empty:
        return
    with study.read() as db:
        bulk.refuse_mixing(db, source)
        items, sizes = bulk.item_facts(db), _trial_counts(db)
        is_known = new["participant_id"].isin(sizes.index)
        changed = {*new.loc[is_known, "participant_id"], *remarked["participant_id_stored"]}
        newcomers, further = new[~is_known], new[is_known]
        marks = remarked.groupby(["participant_stored", "excluded"])["position_stored"]
        touched = len(changed) + newcomers["participant_id"].nunique()
        judged = sizes[list(changed)].sum() + len(further)
        _refuse_long_wait(db, _PARTICIPANT * touched + _MARK * marks.ngroups + judged)

    people = newcomers["participant_id"]
    batches = people.map(_batch_numbers(people.value_counts().sort_index() + _PARTICIPANT))
    for batch in _in_turns(newcomers, batches):
        with state.writing(study) as writer:
            bulk.add_trials(writer, batch, items, source, Progress.STAGED)

    with state.writing(study) as writer:
        bulk.keep_simulated_apart(writer.db, source)
        if len(further):  # less those of anyone who was erased meanwhile
            labels = writer.db.scalars(select(t.participants.c.label)).all()
            still = further["participant_id"].isin(labels)
            bulk.add_trials(writer, further[still], items, source, Progress.COMPLETED)
        for (participant, mark), positions in marks:
            writer.change_trials(int(participant), positions.tolist(), marked=mark or None)
        writer.unstage()
        log.record(writer.db, "import", trials=len(new), marks=len(remarked))


def store_samples(study: Study, new: pd.DataFrame, replaced: Sequence[int]) -> None:
    """`replaced` has the ids of the stored errors that give way."""
    if new.empty:
        return
    c, work = t.sample_versions.c, _sample_work(new)
    with study.read() as db:
        if new["simulated"].any():
            bulk.refuse_mixing(db, "simulated")
        versions = [tuple(row) for row in db.execute(select(*c["model", "condition", "hash"]))]
        is_known = pd.MultiIndex.from_frame(new[VERSION]).isin(versions)
        _refuse_long_wait(db, work[is_known].sum())
        items = bulk.item_facts(db)

    for batch in _in_turns(new[~is_known], _batch_numbers(work[~is_known])):
        with study.write() as db:
            bulk.add_samples(db, batch, items, STAGED)

    with study.write() as db:
        if new["simulated"].any():
            bulk.keep_simulated_apart(db, "simulated")
        if replaced:
            gone = delete(t.samples).where(t.samples.c.id == bindparam("gone"))
            db.execute(gone, [{"gone": sample} for sample in replaced])
        bulk.add_samples(db, new[is_known], items, STAGED)
        for row in new.drop_duplicates(VERSION).itertuples():
            this = update(t.sample_versions).where(c.source == STAGED, c.hash == row.version)
            this = this.where(c.model == row.model, c.condition == row.condition)
            db.execute(this.values(source="simulated" if row.simulated else "imported"))
        log.record(db, "import", samples=len(new))


def _sample_work(samples: pd.DataFrame) -> pd.Series:
    characters = samples["trace"].map(len) + samples["answer_text"].map(len)
    return _SAMPLE + characters // _TRACE_CHARACTERS


def _batch_numbers(work: pd.Series) -> pd.Series:
    return work.cumsum() // WORK_AT_ONCE


def _in_turns(rows: pd.DataFrame, batches: pd.Series) -> Iterator[pd.DataFrame]:
    """With a pause between two, in which other writers get their turn."""
    for turn, positions in enumerate(rows.groupby(batches).indices.values()):
        time.sleep(PAUSE_S if turn else 0)
        yield rows.iloc[positions]


def _trial_counts(db: Connection) -> pd.Series:
    """By label."""
    query = select(t.participants.c.label, func.count(t.trials.c.position)).outerjoin(t.trials)
    rows = db.execute(query.group_by(t.participants.c.label))
    return pd.Series({row[0]: row[1] for row in rows}, dtype="int64")


def _refuse_long_wait(db: Connection, work: int) -> None:
    if work <= MAX_WORK_WHILE_OPEN:
        return
    lately = t.participants.c.last_seen_at > t.now() - timedelta(hours=1)
    under_way = exists().where(t.participants.c.status == Progress.STARTED, lately)
    if db.scalar(select(under_way | exists().where(t.blocks.c.state != "closed"))):
        raise StudyError(
            "This import changes so much in one step that participants' saves would have to wait. "
            "Import it in parts with --where, or once the blocks are closed and nobody is part-way."
        )


def _clear(study: Study) -> None:
    staged = t.sample_versions.c.source == STAGED
    with study.read() as db:
        people = select(t.participants.c.id, func.count(t.trials.c.position)).outerjoin(t.trials)
        people = people.where(t.participants.c.status == Progress.STAGED)
        sizes = pd.DataFrame(db.execute(people.group_by(t.participants.c.id)), columns=["id", "n"])
        versions = db.scalars(select(t.sample_versions.c.id).where(staged)).all()
        text = func.coalesce(func.length(t.samples.c.trace), 0)
        theirs = select(t.samples.c.id, text).where(t.samples.c.version.in_(versions))
        samples = pd.DataFrame(db.execute(theirs) if versions else [], columns=["id", "n"])
    for batch in _in_turns(sizes, _batch_numbers(_PARTICIPANT + sizes["n"])):
        with state.writing(study) as writer:
            writer.remove(t.participants.c.id.in_(batch["id"].tolist()))
    for batch in _in_turns(samples, _batch_numbers(_SAMPLE + samples["n"] // _TRACE_CHARACTERS)):
        with study.write() as db:
            db.execute(delete(t.samples).where(t.samples.c.id.in_(batch["id"].tolist())))
    if versions:
        with study.write() as db:
            db.execute(delete(t.sample_versions).where(staged))
