"""How a sample ended."""

from enum import StrEnum


class SampleStatus(StrEnum):
    ANSWERED = "answered"
    UNPARSED = "unparsed"  # it finished, but named no one answer
    TRUNCATED = "truncated"
    UNFINISHED = "unfinished"  # it stopped inside the trace
    LOOPED = "looped"
    ERROR = "error"  # no whole reply came; only this is asked again


FINISHED = (
    SampleStatus.ANSWERED,
    SampleStatus.UNPARSED,
)  # those whose thinking tokens are analysed
