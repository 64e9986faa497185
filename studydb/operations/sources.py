"""What a report, an export or a summary is made from, for its fingerprint."""

from importlib.metadata import version

from sqlalchemy import Connection, Executable, func, select

from studydb.db import log
from studydb.db import tables as t
from studydb.design import blocks
from studydb.fingerprints import Sources
from studydb.participants.record import HAS_DATA, Progress
from studydb.payments.facts import pay_facts
from studydb.study import Study


def of_participants(study: Study) -> Sources:
    """Give what decides which trials are kept."""
    with study.read() as db:
        states = blocks.states(db)
        who = HAS_DATA
        if blocks.BlockState.OPEN in states.values():
            # Or nothing made during recruiting would outlast the next key press.
            # But whoever returns the study part-way may have taken back their consent.
            who &= (t.participants.c.status != Progress.STARTED) | t.participants.c.returned
        people = t.participants.c["label", "status", "returned", "set_aside", "flags", "attributes"]
        trials = select(func.count(), func.count().filter(t.trials.c.seen_before))
        synced = select(func.count(t.submissions.c.status)).join_from(t.submissions, t.participants)
        items = select(t.items).where(t.items.c.block.is_not(None))
        return {
            "who has been erased": _logged(db, "erase"),
            "the participants": [
                _rows(db, select(*people).where(who).order_by(t.participants.c.id)),
                _rows(db, trials.select_from(t.trials.join(t.participants)).where(who)),
                _rows(db, synced.where(who)),
            ],
            "the imported data": _logged(db, "import", "simulate", "simulate_clear"),
            "the exclusion rules": study.settings.exclusions,
            "the items": _rows(db, items.order_by(t.items.c.item_id)),
            "the blocks": states,
        }


def of_results(study: Study) -> Sources:
    """Give all that a report or an export rests on."""
    status = t.samples.c.status
    samples = select(status, func.count(), func.sum(t.samples.c.thinking_tokens)).group_by(status)
    with study.read() as db:
        from_models = [
            _rows(db, samples.order_by(status)),
            _rows(db, select(func.count()).select_from(t.measures)),
            _logged(db, "reread"),
        ]
    of_people = of_participants(study)
    return {
        **of_people,
        "the participants": [of_people["the participants"], pay_facts(study)],
        "the models' samples": from_models,
        "the settings": study.settings.model_dump(exclude={"server", "exclusions"}),
        "the texts": [study.wording.instructions, study.consent, study.debrief],
        "thinkcost's version": version("thinkcost"),
    }


def _rows(db: Connection, query: Executable) -> list[tuple[object, ...]]:
    return [tuple(row) for row in db.execute(query)]


def _logged(db: Connection, *actions: str) -> list[object]:
    return [entry.at for entry in log.newest(db, *actions)]
