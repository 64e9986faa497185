"""A participant as stored. `state` alone changes one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from sqlalchemy import ColumnElement, Connection, Row, select

from studydb.db.tables import participants


class Kind(StrEnum):
    PROLIFIC = "prolific"
    LINK = "link"
    PILOT = "pilot"
    PREVIEW = "preview"
    IMPORTED = "imported"
    SIMULATED = "simulated"
    # These two only hold rows, and stand for nobody in particular.
    ANONYMOUS = "anonymous"  # imported trials that have no participant ids
    MEANS = "means"  # an imported table of item means, as one trial an item


class Progress(StrEnum):
    STARTED = "started"
    COMPLETED = "completed"  # every trial is stored
    FAILED_COMPREHENSION = "failed_comprehension"
    WITHDRAWN = "withdrawn"


class Flag(StrEnum):
    """Signs of automation or outside help. They exclude nobody."""

    WEBDRIVER = "webdriver"
    SCRIPTED_KEYS = "scripted_keys"
    COPIED = "copied"
    PASTED = "pasted"
    UNIFORM_RTS = "uniform_rts"


NOT_PEOPLE = (Kind.ANONYMOUS, Kind.MEANS)
PLACELESS = (Kind.PREVIEW, Kind.PILOT, *NOT_PEOPLE)
HAS_DATA = participants.c.kind != Kind.PREVIEW


@dataclass(frozen=True)
class Participant:
    """A row of `participants`, where the columns are described."""

    id: int
    label: str
    kind: Kind
    status: Progress
    block: int | None
    layout: int | None
    plan: Sequence[Sequence[Any]] | None  # read it with `plan.steps_of`
    planned: int | None
    wording_hash: str | None
    consent_hash: str | None
    browser: str | None
    timer_step_ms: float | None
    visits: int
    check_tries: int
    check_passed: bool
    paused_before: int | None
    seen_until: int | None
    turned_away: bool
    started_at: datetime | None
    last_seen_at: datetime | None
    finished_at: datetime | None
    comment: str | None
    attributes: dict[str, str | float] | None
    free_text: dict[str, str] | None
    flags: list[str]
    released: bool
    returned: bool
    set_aside: str | None
    verdict: str | None

    @classmethod
    def of(cls, row: Row[Any]) -> Self:
        columns = {column.name: row._mapping[column] for column in participants.c}
        columns.update(kind=Kind(row.kind), status=Progress(row.status))
        return cls(**columns)


def find_participants(db: Connection, *where: ColumnElement[bool]) -> list[Participant]:
    return [Participant.of(row) for row in db.execute(select(participants).where(*where))]


def find_one(db: Connection, where: ColumnElement[bool]) -> Participant | None:
    return next(iter(find_participants(db, where)), None)


def by_label(db: Connection, label: str) -> Participant | None:
    return find_one(db, participants.c.label == label)
