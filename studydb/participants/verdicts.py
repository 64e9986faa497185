"""Each finisher's verdict and each block's tally, cached with the hash of the rules."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, select, true, update

from studydb.db import meta
from studydb.db.database import lock, upsert
from studydb.db.tables import item_versions, participants, trials
from studydb.db.tables.people import tallies
from studydb.db.texts import content_hash
from studydb.participants.exclusions import Conduct, participant_rule
from studydb.settings.design import Rules

PLACELESS_KINDS = ("preview", "pilot")


def judge(db: Connection, participant: int, rules: Rules) -> None:
    """Call this after any change to one person."""
    hold(db, rules)
    changes: Counter[tuple[int, bool, str | None]] = Counter()
    for person, tallied in _judge_all(db, participants.c.id == participant, rules):
        changes[person.block, _layout(person), person.tallied] -= 1
        changes[person.block, _layout(person), tallied] += 1
    _add(db, changes)


def rebuild(db: Connection, rules: Rules) -> None:
    """Call this after adding many people."""
    lock(db, "places")
    judged = _judge_all(db, true(), rules)
    db.execute(delete(tallies))
    _add(db, Counter((person.block, _layout(person), tallied) for person, tallied in judged))
    meta.put(db, "rules_hash", content_hash(rules.model_dump()))


def expire(db: Connection) -> None:
    """Call this after removing someone. Whoever next needs the tallies rebuilds them."""
    lock(db, "places")
    meta.put(db, "rules_hash", "")


def are_current(db: Connection, rules: Rules) -> bool:
    return bool(meta.get(db, "rules_hash") == content_hash(rules.model_dump()))


def hold(db: Connection, rules: Rules) -> None:
    """Bring the tallies up to these rules, and keep other writers off them until the commit."""
    lock(db, "places")
    if not are_current(db, rules):
        rebuild(db, rules)


def _judge_all(
    db: Connection, who: ColumnElement[bool], rules: Rules
) -> list[tuple[Row[Any], str | None]]:
    """Stores the verdicts. Returns each person as they were, and the tally they now belong to."""
    columns = participants.c["id", "kind", "status", "block", "mirrored", "planned", "returned"]
    query = select(*columns, *participants.c["set_aside", "verdict", "tallied"])
    people = {
        row.id: row for row in db.execute(query.where(who, participants.c.status != "started"))
    }
    answers = db.execute(
        select(*trials.c["participant", "phase", "rt_ms", "correct", "marked"])
        .add_columns(item_versions.c.word_count)
        .select_from(trials.join(participants).outerjoin(item_versions))
        .where(who)
        .order_by(trials.c.participant)
    )
    verdicts = {
        number: _verdict(people[number], list(rows), rules)
        for number, rows in groupby(answers, itemgetter(0))
        if number in people
    }
    judged, changed = [], []
    for number, person in people.items():
        verdict = verdicts[number] if number in verdicts else _verdict(person, [], rules)
        tallied = _tally_of(person, verdict)
        judged.append((person, tallied))
        if (verdict, tallied) != (person.verdict, person.tallied):
            changed.append({"number": number, "verdict": verdict, "tallied": tallied})
    if changed:
        db.execute(update(participants).where(participants.c.id == bindparam("number")), changed)
    return judged


def _verdict(person: Row[Any], rows: Sequence[Row[Any]], rules: Rules) -> str | None:
    main = [row for row in rows if row.phase == "main"]
    conduct = Conduct(
        rts_ms=[row.rt_ms for row in main],
        word_counts=[row.word_count for row in main],
        planned=person.planned,
        failed_checks=sum(row.phase == "attention" and not row.correct for row in rows),
        returned=person.returned or person.status == "withdrawn",
        set_aside=person.set_aside is not None,
        marks=frozenset(row.marked or "" for row in main),
    )
    return participant_rule(conduct, rules)


def _tally_of(person: Row[Any], verdict: str | None) -> str | None:
    if person.status != "completed" or person.kind in PLACELESS_KINDS or person.block is None:
        return None
    return "excluded" if verdict else "usable"


def _layout(person: Row[Any]) -> bool:
    """People from elsewhere had neither layout, so they are spread over both."""
    return bool(person.id % 2 if person.mirrored is None else person.mirrored)


def _add(db: Connection, changes: Counter[tuple[int, bool, str | None]]) -> None:
    for (block, mirrored, tally), change in changes.items():
        if tally and change:
            row = upsert(db, tallies).values(block=block, mirrored=mirrored, **{tally: change})
            db.execute(
                row.on_conflict_do_update(
                    index_elements=["block", "mirrored"], set_={tally: tallies.c[tally] + change}
                )
            )
