"""The one writer of participants and their trials.

Each finisher's verdict, the rule that excludes them, is kept in their row. Working it out means
reading all their trials, which takes over 0.1 s for 1,200 participants, and every arrival needs
to know how many usable finishers a block has, while it holds the others up. Verdicts are brought
up to date before a change commits, so they can't go stale.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    bindparam,
    delete,
    insert,
    select,
    true,
    update,
)

from studydb.db import meta
from studydb.db.database import insert_new, lock
from studydb.db.tables import item_versions, now, participants, trials
from studydb.db.texts import content_hash
from studydb.participants.exclusions import PARTICIPANT_INPUTS, TrialInputs, exclusion_reason
from studydb.participants.record import Participant, Progress
from studydb.participants.refusals import Reason, Refusal
from studydb.settings.design import Rules
from studydb.study import Study

_IDS_A_QUERY = 10_000


class Writer:
    """Changes participants, and notes whose verdicts need recomputing. `changing` makes one."""

    def __init__(self, db: Connection) -> None:
        self.db = db
        self._to_judge: set[int] = set()
        self._under_way: set[int] = set()  # locked by us, and with no verdict to keep up

    def touch(self, label: str, at: datetime | None = None) -> Participant:
        """Note that they were heard from, which keeps their place. Their row is then locked."""
        this = update(participants).filter_by(label=label).values(last_seen_at=at or now())
        row = self.db.execute(this.returning(participants)).first()
        if row is None:
            raise Refusal(Reason.UNKNOWN)
        if row.status == Progress.STARTED:
            self._under_way.add(row.id)
        return Participant.of(row)

    def add(self, **columns: object) -> Participant:
        row = self.db.execute(insert(participants).returning(participants), columns).one()
        return self._noted(row)

    def add_many(self, rows: Sequence[Mapping[str, object]]) -> dict[str, int]:
        """Add participants, and give their ids by label."""
        if not rows:
            return {}
        added = self.db.execute(
            insert(participants).returning(*participants.c["label", "id"]), rows
        )
        ids = {row.label: row.id for row in added}
        self._to_judge.update(ids.values())
        return ids

    def change(self, participant: int, **columns: object) -> Participant:
        this = update(participants).where(participants.c.id == participant).values(columns)
        return self._noted(self.db.execute(this.returning(participants)).one())

    def change_all(self, who: ColumnElement[bool], **columns: object) -> None:
        change = update(participants).where(who).values(columns)
        self._to_judge.update(self.db.scalars(change.returning(participants.c.id)))

    def add_trials(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Add trials. One that is there already stays as it is."""
        insert_new(self.db, trials, rows)
        self._to_judge.update({row["participant"] for row in rows} - self._under_way)

    def revise_trials(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Give stored trials, named by `whose` and `at`, the other columns of `rows`."""
        this = (trials.c.participant == bindparam("whose")) & (trials.c.position == bindparam("at"))
        self.db.execute(update(trials).where(this), rows)
        self._to_judge.update(row["whose"] for row in rows)

    def remove(self, who: ColumnElement[bool]) -> None:
        """Delete participants, with their trials."""
        self.db.execute(select(participants.c.id).where(who).with_for_update())  # keeps saves out
        theirs = trials.c.participant.in_(select(participants.c.id).where(who))
        self.db.execute(delete(trials).where(theirs))
        self.db.execute(delete(participants).where(who))

    def _noted(self, row: Row[Any]) -> Participant:
        if row.status != Progress.STARTED:
            self._to_judge.add(row.id)
        return Participant.of(row)

    def _update_verdicts(self, rules: Rules | None) -> None:
        """This comes last, so that every writer locks participants first and places second."""
        if not self._to_judge:
            return
        if rules is None:
            meta.put(self.db, "rules_hash", "")
            return
        lock_places(self.db, rules)
        ids = sorted(self._to_judge)
        for start in range(0, len(ids), _IDS_A_QUERY):
            _judge(self.db, participants.c.id.in_(ids[start : start + _IDS_A_QUERY]), rules)


@contextmanager
def changing(db: Connection, rules: Rules | None) -> Iterator[Writer]:
    """Give a writer within the caller's transaction. With no `rules`, the next reader judges."""
    writer = Writer(db)
    yield writer
    writer._update_verdicts(rules)


@contextmanager
def writing(study: Study) -> Iterator[Writer]:
    """Give a writer with a transaction of its own, which is its `db`."""
    with study.write() as db, changing(db, study.settings.exclusions) as writer:
        yield writer


@contextmanager
def reading(study: Study) -> Iterator[Connection]:
    """Give a snapshot whose verdicts follow the study's rules, even if those were just edited."""
    rules = study.settings.exclusions
    with study.read() as db:
        if _is_current(db, rules):
            yield db
            return
    with study.write() as db:
        lock_places(db, rules)
    with study.read() as db:
        yield db


def lock_places(db: Connection, rules: Rules) -> None:
    """Bring the verdicts up to these rules, and let nobody else change one until the commit."""
    lock(db, "places")
    if not _is_current(db, rules):
        _judge(db, true(), rules)
        meta.put(db, "rules_hash", content_hash(rules.model_dump()))


def _is_current(db: Connection, rules: Rules) -> bool:
    return bool(meta.get(db, "rules_hash") == content_hash(rules.model_dump()))


def _judge(db: Connection, who: ColumnElement[bool], rules: Rules) -> None:
    """Store the verdicts of those among `who` whose task has ended."""
    who &= participants.c.status != Progress.STARTED
    columns = participants.c["id", "verdict", *PARTICIPANT_INPUTS]
    people = db.execute(select(*columns).where(who)).all()
    answers = (
        select(*trials.c["participant", "phase", "rt_ms", "correct", "marked"])
        .add_columns(item_versions.c.word_count)
        .select_from(trials.join(participants).outerjoin(item_versions))
    )
    trials_of = defaultdict(list)
    for participant, *trial in db.execute(answers.where(who)):
        trials_of[participant].append(TrialInputs(*trial))
    changed = []
    for person in people:
        verdict = exclusion_reason(person, trials_of[person.id], rules)
        if verdict != person.verdict:
            changed.append({"number": person.id, "verdict": verdict})
    if changed:
        db.execute(update(participants).where(participants.c.id == bindparam("number")), changed)
