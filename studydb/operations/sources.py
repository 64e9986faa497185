"""What a report, an export or a summary is made from, for its fingerprint.

A change to the basis makes it wrong. More participants or samples only leave it behind.
"""

from importlib.metadata import version

from sqlalchemy import Connection, Executable, func, select

from studydb.db import log
from studydb.db import tables as t
from studydb.design import blocks
from studydb.fingerprints import Sources
from studydb.participants.record import HAS_DATA, Progress
from studydb.payments.facts import pay_facts
from studydb.study import Study


def basis(study: Study, last_participant: int | None = None) -> Sources:
    """Give what decides whose data may be used, and how. Later participants don't count."""
    person = t.participants.c
    has_withdrawn = person.status == Progress.WITHDRAWN
    excluded = (
        select(person.id, has_withdrawn, person.returned, person.set_aside)
        .where(HAS_DATA, has_withdrawn | person.returned | person.set_aside.is_not(None))
        .order_by(person.id)
    )
    if last_participant is not None:
        excluded = excluded.where(person.id <= last_participant)
    items = select(t.items).where(t.items.c.block.is_not(None)).order_by(t.items.c.item_id)
    with study.read() as db:
        return {
            "who has been erased": _logged(db, "erase"),
            "who is excluded": _rows(db, excluded),
            "the imported data": _logged(db, "import", "simulate", "simulate_clear"),
            "how the samples are read": _logged(db, "reread"),
            "the exclusion rules": study.settings.exclusions,
            "the items": _rows(db, items),
            "the blocks": blocks.states(db),
            "the settings": study.settings.model_dump(exclude={"server", "exclusions"}),
            "the texts": [study.wording.instructions, study.consent, study.debrief],
            "thinkcost's version": version("thinkcost"),
        }


def participants(study: Study) -> Sources:
    """Give the participants and trials so far."""
    people = t.participants.c["label", "status", "flags", "attributes"]
    trials = select(func.count(), func.count().filter(t.trials.c.seen_before))
    synced = select(func.count(t.submissions.c.status)).join_from(t.submissions, t.participants)
    with study.read() as db:
        who = HAS_DATA
        if blocks.BlockState.OPEN in blocks.states(db).values():
            who &= t.participants.c.status != Progress.STARTED  # or each key press would count
        return {
            "the participants": _rows(db, select(*people).where(who).order_by(t.participants.c.id)),
            "the trials": _rows(db, trials.select_from(t.trials.join(t.participants)).where(who)),
            "who is synced": _rows(db, synced.where(who)),
        }


def data(study: Study) -> Sources:
    """Give all that has been collected so far, from participants and from models."""
    status = t.samples.c.status
    samples = select(status, func.count(), func.sum(t.samples.c.thinking_tokens)).group_by(status)
    with study.read() as db:
        from_models = {
            "the samples": _rows(db, samples.order_by(status)),
            "the measures": _rows(db, select(func.count()).select_from(t.measures)),
        }
    return {**participants(study), "the pay": pay_facts(study), **from_models}


def _rows(db: Connection, query: Executable) -> list[tuple[object, ...]]:
    return [tuple(row) for row in db.execute(query)]


def _logged(db: Connection, *actions: str) -> list[object]:
    return [entry.at for entry in log.newest(db, *actions)]
