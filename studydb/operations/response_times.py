"""The overview's summary of response times. It reads every trial, so it is made apart and kept."""

import math
from datetime import timedelta

from pydantic import BaseModel

from studydb.db import log, meta
from studydb.db.texts import content_hash
from studydb.operations import background
from studydb.participants.places import places
from studydb.study import Study

COMMAND = "summarize-response-times"
REST = timedelta(seconds=30)
_TICKS_S = (0.01, 0.1, 0.3, 1, 2, 5, 10, 20, 60, 120, 600)
_KEY = "response_times"


class ResponseTimes(BaseModel):
    """Of the kept trials. The histogram's scale is logarithmic."""

    stamp: str  # of the data that it describes
    median_s: float = 0
    counts: list[int] = []
    edges_s: list[float] = []
    reliability: float | None = None

    @property
    def ticks(self) -> list[tuple[float, float]]:
        """Round numbers of seconds, each with how far along the scale it is."""
        low, high = self.edges_s[0], self.edges_s[-1]
        return [(s, math.log(s / low, high / low)) for s in _TICKS_S if low <= s <= high]


def stamp(study: Study) -> str:
    """Changes when the kept trials may have. Empty while no participant is usable."""
    usable = [block.usable for block in places(study)]
    with study.read() as db:
        changes = log.count(db) - log.count(db, "sync", "sign in")
    rules = study.settings.exclusions.model_dump()
    return content_hash([usable, changes, rules]) if any(usable) else ""


def store(study: Study, summary: ResponseTimes) -> None:
    with study.write() as db:
        meta.put(db, _KEY, summary.model_dump())


def follow(study: Study) -> ResponseTimes | None:
    """The last summary, at once. If it is out of date, a new one is started."""
    if not (current := stamp(study)):
        return None
    with study.read() as db:
        stored = meta.get(db, _KEY)
    summary = ResponseTimes.model_validate(stored) if stored else None
    if summary is None or summary.stamp != current:
        work = background.Work.RESPONSE_TIMES
        background.start(study, work, lambda _: background.run_command(study, COMMAND), rest=REST)
    return summary if summary and summary.counts else None
