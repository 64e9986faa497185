"""The overview's summary of response times. It reads every trial, so it is made apart and kept."""

import math
from datetime import timedelta

from pydantic import BaseModel

from studydb.db import meta
from studydb.db.tables import participants
from studydb.fingerprints import fingerprint
from studydb.operations import background, sources
from studydb.participants.places import places
from studydb.participants.record import find_participants
from studydb.study import Study

COMMAND = "summarize-response-times"
REST = timedelta(seconds=30)
_TICKS_S = (0.01, 0.1, 0.3, 1, 2, 5, 10, 20, 60, 120, 600)
_KEY = "response_times"


class ResponseTimes(BaseModel):
    """Describes the kept trials. The histogram's scale is logarithmic."""

    made_from: str = ""
    median_s: float = 0
    counts: list[int] = []
    edges_s: list[float] = []
    reliability: float | None = None
    unlike: list[int] = []  # the ids of participants who are unlike the others

    @property
    def ticks(self) -> list[tuple[float, float]]:
        """Round numbers of seconds, each with how far along the scale it is."""
        low, high = self.edges_s[0], self.edges_s[-1]
        return [(s, math.log(s / low, high / low)) for s in _TICKS_S if low <= s <= high]


def made_from(study: Study) -> str:
    """Give the fingerprint of a summary that is made now."""
    return fingerprint({**sources.basis(study), **sources.participants(study)})


def find_unlike(study: Study) -> list[int]:
    """Give the ids of participants who are unlike the others. This reads every trial."""
    if not any(block.usable for block in places(study)):
        return []
    from studydb import frames  # pandas is slow to load
    from studydb.participants.unlike import unlike_the_others

    checked = unlike_the_others(frames.load_trials(study), frames.load_items(study))
    labels = checked.loc[checked["unlike"], "participant_id"].tolist()
    with study.read() as db:
        return [one.id for one in find_participants(db, participants.c.label.in_(labels))]


def store(study: Study, summary: ResponseTimes) -> None:
    with study.write() as db:
        meta.put(db, _KEY, summary.model_dump())


def follow(study: Study) -> tuple[ResponseTimes, bool]:
    """Give the last summary, and whether it is out of date. If it is, a new one is started."""
    if not any(block.usable for block in places(study)):
        return ResponseTimes(), False
    with study.read() as db:
        summary = ResponseTimes.model_validate(meta.get(db, _KEY) or {})
    is_out_of_date = summary.made_from != made_from(study)
    if is_out_of_date:
        work = background.Work.RESPONSE_TIMES
        background.start(study, work, lambda _: background.run_command(study, COMMAND), rest=REST)
    return summary, is_out_of_date
