"""The one writer of participants and their trials.

Each finisher's verdict and each block's tally are cached, so that giving out a place never has
to count anyone. They are brought up to date before a change commits, so they can't go stale.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any

from sqlalchemy import (
    ColumnDefault,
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
from studydb.db.database import insert_new, lock, upsert
from studydb.db.tables import item_versions, now, participants, tallies, trials
from studydb.db.tables.people import NO_LAYOUT
from studydb.db.texts import content_hash
from studydb.participants.exclusions import PARTICIPANT_INPUTS, TrialInputs, exclusion_reason
from studydb.participants.record import PLACELESS, Participant, Progress
from studydb.settings.design import Rules
from studydb.study import Study

_IDS_A_QUERY = 10_000
_TOUCH = (
    update(participants)
    .where(participants.c.label.in_(bindparam("labels")))
    .values(last_seen_at=bindparam("at"))
    .returning(participants)
)
_CACHED = participants.c["id", "block", "layout", "verdict", "tallied", *PARTICIPANT_INPUTS]


class Writer:
    """Made by `changing`. It notes whom each change concerns."""

    def __init__(self, db: Connection) -> None:
        self.db = db
        self._to_judge: set[int] = set()
        self._to_tally: set[int] = set()
        self._removed: list[Row[Any]] = []
        self._under_way: set[int] = set()  # locked by us, and with no verdict to keep up

    def touch(self, labels: Collection[str], at: datetime | None = None) -> list[Participant]:
        """Keeps their places. It locks their rows too, so two tabs take turns."""
        rows = self.db.execute(_TOUCH, {"labels": list(labels), "at": at or now()})
        found = [Participant.of(row) for row in rows]
        self._under_way.update(one.id for one in found if one.status == Progress.STARTED)
        return found

    def add(self, **columns: object) -> Participant:
        row = self.db.execute(insert(participants).returning(participants), columns).one()
        return self._noted(row)

    def add_many(self, rows: Sequence[Mapping[str, object]]) -> dict[str, int]:
        """Gives their ids, by label."""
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

    def unstage(self) -> None:
        """Make an import count. Its verdicts were reached as it was staged, so this is quick."""
        staged = update(participants).where(participants.c.status == Progress.STAGED)
        done = staged.values(status=Progress.COMPLETED).returning(participants.c.id)
        self._to_tally.update(self.db.scalars(done))

    def add_trials(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """A trial that is there already stays as it is."""
        insert_new(self.db, trials, rows)
        self._to_judge.update({row["participant"] for row in rows} - self._under_way)

    def add_trials_in_bulk(self, columns: Sequence[str], rows: list[tuple[Any, ...]]) -> None:
        """Straight to the driver, which is three times as fast."""
        others = ((c.name, c.default) for c in trials.c if c.name not in columns)
        defaults = {name: d.arg for name, d in others if isinstance(d, ColumnDefault)}
        names, rest = [*columns, *defaults], tuple(defaults.values())
        slots = ["?" if self.db.dialect.paramstyle == "qmark" else "%s"] * len(names)
        statement = f"INSERT INTO trials ({', '.join(names)}) VALUES ({', '.join(slots)})"
        self.db.exec_driver_sql(statement, [row + rest for row in rows])
        self._to_judge.update(map(itemgetter(names.index("participant")), rows))

    def change_trials(
        self, participant: int, positions: Collection[int], **columns: object
    ) -> None:
        theirs = (trials.c.participant == participant) & trials.c.position.in_(positions)
        self.db.execute(update(trials).where(theirs).values(columns))
        self._to_judge.add(participant)

    def remove(self, who: ColumnElement[bool]) -> None:
        """With their trials."""
        self.db.execute(select(participants.c.id).where(who).with_for_update())  # keeps saves out
        theirs = trials.c.participant.in_(select(participants.c.id).where(who))
        self.db.execute(delete(trials).where(theirs))
        self._removed += self.db.execute(delete(participants).where(who).returning(*_CACHED))

    def _noted(self, row: Row[Any]) -> Participant:
        if row.status != Progress.STARTED:
            self._to_judge.add(row.id)
        return Participant.of(row)

    def _update_cache(self, rules: Rules | None) -> None:
        """Last of all, so that every writer locks participants first and the tallies second."""
        if not (self._to_judge or self._to_tally or self._removed):
            return
        lock(self.db, "places")
        if rules is None:
            meta.put(self.db, "rules_hash", "")
        elif not is_current(self.db, rules):
            _rebuild(self.db, rules)
        else:
            changes: Counter[_Cell] = Counter()
            changes.subtract(_cell(gone, gone.tallied) for gone in self._removed)
            for ids, under in (self._to_judge, rules), (self._to_tally - self._to_judge, None):
                ordered = sorted(ids)
                for start in range(0, len(ordered), _IDS_A_QUERY):
                    who = participants.c.id.in_(ordered[start : start + _IDS_A_QUERY])
                    for before, tally in _judge(self.db, who, under):
                        changes[_cell(before, before.tallied)] -= 1
                        changes[_cell(before, tally)] += 1
            _add_to_tallies(self.db, changes)
            if self._removed:
                self.db.execute(delete(tallies).filter_by(usable=0, excluded=0))


@contextmanager
def changing(db: Connection, rules: Rules | None) -> Iterator[Writer]:
    """Within the caller's transaction. Without `rules`, the next reader rebuilds the cache."""
    writer = Writer(db)
    yield writer
    writer._update_cache(rules)


@contextmanager
def writing(study: Study) -> Iterator[Writer]:
    """`changing`, in a transaction of its own, which is the writer's `db`."""
    with study.write() as db, changing(db, study.settings.exclusions) as writer:
        yield writer


@contextmanager
def reading(study: Study) -> Iterator[Connection]:
    """A snapshot whose verdicts follow the study's rules, even if those were just edited."""
    rules = study.settings.exclusions
    with study.read() as db:
        if is_current(db, rules):
            yield db
            return
    with study.write() as db:
        lock_tallies(db, rules)
    with study.read() as db:
        yield db


def is_current(db: Connection, rules: Rules) -> bool:
    return bool(meta.get(db, "rules_hash") == content_hash(rules.model_dump()))


def lock_tallies(db: Connection, rules: Rules) -> None:
    """Bring them up to these rules, and keep other writers off them until the commit."""
    lock(db, "places")
    if not is_current(db, rules):
        _rebuild(db, rules)


_Cell = tuple[int, int, str | None]  # block, layout, and the column of `tallies`


def _rebuild(db: Connection, rules: Rules) -> None:
    judged = _judge(db, true(), rules)
    db.execute(delete(tallies))
    _add_to_tallies(db, Counter(_cell(*each) for each in judged))
    meta.put(db, "rules_hash", content_hash(rules.model_dump()))


def _judge(
    db: Connection, who: ColumnElement[bool], rules: Rules | None
) -> list[tuple[Row[Any], str | None]]:
    """Gives each participant as they were, and their new tally. Without rules, verdicts stand."""
    who &= participants.c.status != Progress.STARTED
    found = {row.id: row for row in db.execute(select(*_CACHED).where(who))}
    verdicts = {
        number: exclusion_reason(row, [], rules) if rules else row.verdict
        for number, row in found.items()
    }
    if rules and found:
        answers = db.execute(
            select(*trials.c["participant", "phase", "rt_ms", "correct", "marked"])
            .add_columns(item_versions.c.word_count)
            .select_from(trials.join(participants).outerjoin(item_versions))
            .where(who)
            .order_by(trials.c.participant)
        )
        for number, rows in groupby(answers, itemgetter(0)):
            if number in found:
                theirs = [TrialInputs._make(row[1:]) for row in rows]
                verdicts[number] = exclusion_reason(found[number], theirs, rules)
    judged = [(row, _tally(row, verdicts[row.id])) for row in found.values()]
    changed = [
        {"number": row.id, "verdict": verdicts[row.id], "tallied": tally}
        for row, tally in judged
        if (verdicts[row.id], tally) != (row.verdict, row.tallied)
    ]
    if changed:
        db.execute(update(participants).where(participants.c.id == bindparam("number")), changed)
    return judged


def _tally(row: Row[Any], verdict: str | None) -> str | None:
    if row.status != Progress.COMPLETED or row.kind in PLACELESS or row.block is None:
        return None
    return "excluded" if verdict else "usable"


def _cell(row: Row[Any], tally: str | None) -> _Cell:
    return row.block, NO_LAYOUT if row.layout is None else row.layout, tally


def _add_to_tallies(db: Connection, changes: Counter[_Cell]) -> None:
    for (block, layout, tally), change in changes.items():
        if tally and change:
            row = upsert(db, tallies).values(block=block, layout=layout, **{tally: change})
            db.execute(
                row.on_conflict_do_update(
                    index_elements=["block", "layout"], set_={tally: tallies.c[tally] + change}
                )
            )
