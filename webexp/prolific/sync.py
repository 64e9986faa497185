"""Brings what Prolific knows into the study, from its API or from its export.

A sync adds no row: only people who came here are stored, and an erased person stays erased.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, select, update

from studydb.db import log, meta
from studydb.db.tables import participants, submissions, trials
from studydb.errors import StudyError
from studydb.participants import state
from studydb.participants.submissions import (
    APPROVED,
    AWAITING_REVIEW,
    IN_PROGRESS,
    PLACE_GIVEN_BACK,
    RETURNED,
    UNKNOWN,
    ProlificIds,
    submission_hash,
)
from studydb.study import Study
from thinkcost.webexp.prolific import waves
from thinkcost.webexp.prolific.client import Client, Refused, RemoteSubmission

NOT_KNOWN = "Prolific doesn't know this submission"

Found = Mapping[str, RemoteSubmission]  # by submission hash


@dataclass(frozen=True)
class Synced:
    statuses: Counter[str]
    set_aside: list[str]  # labels
    workless: list[RemoteSubmission]  # awaiting review, with no saved trial

    def __str__(self) -> str:
        counts = ", ".join(f"{n} {status.lower()}" for status, n in sorted(self.statuses.items()))
        lines = [f"Submissions on Prolific: {counts or 'none yet'}."]
        if self.set_aside:
            lines.append(
                f"Set aside until a sync finds them on Prolific: {', '.join(self.set_aside)}."
            )
        if self.workless:
            lines.append("Awaiting review with no work saved here. Decide these on Prolific:")
            lines += [f"  {s.participant_id}, code {s.study_code or ''!r}" for s in self.workless]
        return "\n".join(lines)


def sync(study: Study, export: Path | None) -> Synced:
    if export:
        return from_export(study, export)
    with Client(study) as client:
        return from_api(study, client)


def from_api(study: Study, client: Client) -> Synced:
    """Covers our own waves, and any other study that people's links have named."""
    with study.read() as db:  # whoever arrives from now on may rightly be missing from the lists
        arrived = db.execute(select(*submissions.c["submission_hash", "study_id"])).all()
    published = [wave.id for _, wave in waves.refresh(study, client) if wave.status != waves.DRAFT]
    by_study = {listing: _hashed(study, client.submissions(listing)) for listing in published}
    found = {key: row for rows in by_study.values() for key, row in rows.items()}
    others: dict[str, RemoteSubmission] = {}
    for other in sorted({row.study_id for row in arrived} - set(published)):
        try:
            by_study[other] = _hashed(study, client.submissions(other))
            others |= by_study[other]
        except Refused as refusal:
            if refusal.status in (400, 404):  # no such study; any other refusal proves nothing
                by_study[other] = {}

    with state.writing(study) as writer:
        db = writer.db
        rows = _entered(db)
        known = [row for row in rows if row.submission_hash in others]
        if not (published or known):
            raise StudyError("There is nothing to sync: this account has published no such study.")
        found |= {row.submission_hash: others[row.submission_hash] for row in known}
        newest = published[-1] if published else _commonest_study(known)
        _note_strangers(db, newest, by_study[newest], rows)
        expected = {row.submission_hash for row in arrived if row.study_id in by_study}
        return _reconcile(writer, rows, found, expected)


def from_export(study: Study, path: Path) -> Synced:
    """An export names neither its study nor its date, so the people in it stand for both."""
    found = _hashed(study, read_export(path))
    with state.writing(study) as writer:
        db = writer.db
        rows = _entered(db)
        known = [row for row in rows if row.submission_hash in found]
        if not known:
            raise StudyError(f"Nobody in {path.name} has taken part. Is it this study's export?")
        study_id = _commonest_study(known)
        _note_strangers(db, study_id, found, rows)
        first, last = known[0].id, known[-1].id  # in order of arrival
        expected = {
            row.submission_hash
            for row in rows
            if row.id < last and (row.study_id == study_id or row.id > first)
        }
        return _reconcile(writer, rows, found, expected)


def read_export(path: Path) -> list[RemoteSubmission]:
    """Of the demographic export only ids, statuses and codes are read."""
    from studydb.io.reader import read_table  # loads pandas, which the server seldom needs

    table = read_table(path, ["submission_id", "participant_id", "status", "completion_code"])
    table.require("submission_id", "participant_id", "status")
    for column in ("submission_id", "participant_id"):
        is_id = table[column].str.fullmatch("[0-9a-fA-F]{24}")
        table.refuse(~is_id.astype(bool), column, "but an id is 24 letters and digits.")
    is_status = table["status"].str.fullmatch(r"[A-Za-z][A-Za-z\s_-]{3,40}")
    table.refuse(~is_status.astype(bool), "status", "which is not a status.")
    found: dict[str, RemoteSubmission] = {}
    for number, row in table.cells.to_dict("index").items():
        submission = RemoteSubmission(
            id=row["submission_id"].lower(),
            participant_id=row["participant_id"].lower(),
            status=_spelled(row["status"]),
            study_code=row.get("completion_code") or None,
        )
        if found.setdefault(submission.id, submission) != submission:
            raise table.error(int(str(number)), "an earlier row differs about this submission.")
    return list(found.values())


def _spelled(status: str) -> str:
    """Prolific itself writes both AWAITING_REVIEW and AWAITING REVIEW."""
    return " ".join(re.findall("[A-Z]+", status.upper())).replace("TIMED OUT", "TIMED-OUT")


def _hashed(study: Study, listed: Sequence[RemoteSubmission]) -> Found:
    """Matching by hash works after the ids are dropped too."""
    return {
        submission_hash(study, ProlificIds(row.participant_id, "", row.id)): row.model_copy(
            update={"status": _spelled(row.status)}
        )
        for row in listed
    }


def _entered(db: Connection) -> Sequence[Row[Any]]:
    has_work = select(trials).where(trials.c.participant == participants.c.id).exists()
    person = participants.c["label", "set_aside"]
    query = select(submissions, *person, has_work.label("has_work")).outerjoin(participants)
    return db.execute(query.order_by(submissions.c.id)).all()


def _commonest_study(rows: Sequence[Row[Any]]) -> str:
    return str(Counter(row.study_id for row in rows).most_common(1)[0][0])


def _note_strangers(db: Connection, study_id: str, found: Found, rows: Sequence[Row[Any]]) -> None:
    here = {row.submission_hash for row in rows if row.study_id == study_id}
    spent = sum(
        waves.spends_place(found[key].status, finished=False) for key in found.keys() - here
    )
    meta.put(db, waves.STRANGERS, {"study_id": study_id, "places": spent})


def _reconcile(
    writer: state.Writer, rows: Sequence[Row[Any]], found: Found, expected: set[str]
) -> Synced:
    """`expected` has the hashes that must be in `found` if they are genuine."""
    db = writer.db
    changed, missing = [], []
    for row in rows:
        if remote := found.get(row.submission_hash):
            if not _is_news(row.status, remote.status):
                continue
            _set_status(writer, row, remote.status, remote.study_code)
        elif row.status is None and row.submission_hash in expected:
            _set_status(writer, row, UNKNOWN, None)
            missing += [row.label] if row.participant else []
        else:
            continue
        changed.append(row.participant)
    for label in missing:
        log.record(db, "set aside", participant=label, by="sync")
    log.record(db, "sync", submissions=len(found), changed=len(changed))

    workers = {row.person_hash for row in rows if row.has_work}
    worked = {row.submission_hash for row in rows if row.person_hash in workers}
    workless = [s for key, s in found.items() if s.status == AWAITING_REVIEW and key not in worked]
    return Synced(Counter(s.status for s in found.values()), missing, workless)


def _is_news(old: str | None, new: str) -> bool:
    """Approval is final and nobody goes back to work, whatever an old export says."""
    if old in APPROVED or (old in (AWAITING_REVIEW, *PLACE_GIVEN_BACK) and new in IN_PROGRESS):
        return False
    return new != old


def _set_status(writer: state.Writer, row: Row[Any], status: str, code: str | None) -> None:
    entered = code and "".join(filter(str.isprintable, code[:100]))
    this = submissions.c.id == row.id
    writer.db.execute(update(submissions).where(this).values(status=status, entered_code=entered))
    if row.participant is None:
        return
    change: dict[str, Any] = {"returned": status == RETURNED}
    if row.set_aside in (None, NOT_KNOWN):
        change["set_aside"] = NOT_KNOWN if status == UNKNOWN else None
    if status in PLACE_GIVEN_BACK:
        change["released"] = True  # should they finish after all, they count like anyone else
    writer.change(row.participant, **change)
