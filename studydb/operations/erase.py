"""Erasing one person, or everyone's ids, from the tables and the database's files."""

import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, delete, select, update

from studydb.db import log
from studydb.db.scrub import scrub
from studydb.db.tables import actions, now, participants, submissions, visitors
from studydb.participants import erasures, roster, state
from studydb.participants.submissions import PROLIFIC_ID
from studydb.payments import listings
from studydb.study import Study

WIPE_SECONDS = 30
EVER = datetime.min.replace(tzinfo=UTC)
UNWIPED = (
    "The old rows are still in the database's files: another program is using it, or the disk "
    "is full. When that is over, run `thinkcost wipe`."
)


@dataclass(frozen=True)
class Receipt:
    code: str
    wiped: bool  # the database's files too
    copies: list[Path]  # made before the erasure, and beyond its reach

    def __str__(self) -> str:
        lines = [f"Erased. The receipt is {self.code}."]
        if not self.wiped:
            lines.append(UNWIPED)
        if self.copies:
            lines.append("These still hold what was erased. Delete them, or make them afresh:")
        lines += [f"  {p}{'' if p.exists() else ' (moved or deleted)'}" for p in self.copies]
        return "\n".join(lines)


def erase_person(study: Study, label: str) -> Receipt:
    """Erase the participant with this label. Show `pay.owed` first: afterwards nobody can tell."""
    with study.read() as db:
        person = roster.labelled(db, label)
        pid = db.scalar(
            select(submissions.c.prolific_pid).where(submissions.c.participant == person.id)
        )
        since = person.started_at or EVER
        logged = ["backup", "export", "write report"]
        copies = _copies(db, study, since, logged, ["backups/[!.]*", "report*/"])
    lists = [path for path in study.folder.glob("payments/*") if path.is_file()]
    copies += [path for path in lists if pid and pid.lower().encode() in path.read_bytes().lower()]
    entry = erasures.ErasureEntry(
        action="erase",
        receipt=_code(),
        on=now().date(),
        person=erasures.person_key(study, person.label),
        any_case=erasures.person_key(study, person.label.casefold()),
    )
    return _carry_out(study, entry, copies)


def drop_ids(study: Study) -> Receipt:
    """Erase all ids. Their keyed hashes stay, to keep returners out. Show `pay.owed` first."""
    with study.read() as db:
        copies = _copies(db, study, EVER, ["backup"], ["backups/[!.]*", "payments/*"])
    entry = erasures.ErasureEntry(action="drop ids", receipt=_code(), on=now().date())
    return _carry_out(study, entry, copies)


def apply(writer: state.Writer, study: Study, entry: erasures.ErasureEntry) -> None:
    """Do what the entry says, and leave its receipt in the log."""
    db = writer.db
    if entry.action == "drop ids":
        _blank_ids(writer)
        log.record(db, entry.action, receipt=entry.receipt)
        return
    everyone = db.execute(select(*participants.c["id", "label", "kind"])).all()
    person = next(
        (p for p in everyone if erasures.person_key(study, p.label) == entry.person), None
    )
    if person:  # a backup may be older than their arrival
        _delete(writer, person)
    was_real = person is not None and person.kind != "preview"
    log.record(db, entry.action, receipt=entry.receipt, people=int(was_real))


def wipe(study: Study) -> bool:
    """Clear deleted rows out of the database's files, and tell whether that worked."""
    return scrub(study.engine, participants, submissions, visitors, actions, seconds=WIPE_SECONDS)


def _code() -> str:
    return secrets.token_hex(5).upper()


def _copies(
    db: Connection, study: Study, since: datetime, logged: list[str], patterns: list[str]
) -> list[Path]:
    named = [Path(entry.detail["path"]) for entry in log.entries(db, *logged) if entry.at >= since]
    if db.dialect.name != "sqlite":
        patterns = [*patterns, "study.db"]  # left by a move to PostgreSQL
    found = [path for pattern in patterns for path in study.folder.glob(pattern)]
    return sorted({*named, *(p for p in found if p.stat().st_mtime >= since.timestamp())})


def _carry_out(study: Study, entry: erasures.ErasureEntry, copies: list[Path]) -> Receipt:
    with state.writing(study) as writer:
        apply(writer, study, entry)
        erasures.append(study.folder, entry)  # on disk before the commit, so never behind it
    return Receipt(entry.receipt, wipe(study), copies)


def _delete(writer: state.Writer, person: Row[Any]) -> None:
    db = writer.db
    listings.forget_participant(db, person.id)
    writer.remove(participants.c.id == person.id)
    named = [row.id for row in log.entries(db) if row.detail.get("participant") == person.label]
    db.execute(delete(actions).where(actions.c.id.in_(named)))


def _blank_ids(writer: state.Writer) -> None:
    """Blank the ids, and mask them in texts: people paste theirs wherever they can type."""
    db, code = writer.db, submissions.c.entered_code
    texts = select(*participants.c["id", "comment", "set_aside", "free_text"])
    for row in db.execute(texts.add_columns(visitors.c.recruiter_id).outerjoin(visitors)).all():
        # A link's ids have no shape to look for, so each is masked in its own participant's texts.
        own = [rf"\b{re.escape(row.recruiter_id)}\b"] if row.recruiter_id else []
        mask = partial(re.compile("|".join([PROLIFIC_ID.pattern, *own]), re.I).sub, "[id]")
        masked = {
            "comment": row.comment and mask(row.comment),
            "set_aside": row.set_aside and mask(row.set_aside),
            "free_text": row.free_text and {key: mask(text) for key, text in row.free_text.items()},
        }
        if any(getattr(row, column) != text for column, text in masked.items()):
            writer.change(row.id, **masked)
    for text in db.scalars(select(code).where(code.is_not(None)).distinct()).all():
        if PROLIFIC_ID.search(text):
            entered = update(submissions).where(code == text)
            db.execute(entered.values(entered_code=PROLIFIC_ID.sub("[id]", text)))
    db.execute(update(submissions).values(prolific_pid=None, submission_id=None))
    db.execute(update(visitors).values(recruiter_id=None))
