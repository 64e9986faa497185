"""The reasons for refusing a participant. The words for each are among the page's messages."""

from enum import StrEnum, auto

from studydb.errors import StudyError
from studydb.settings.messages import DEFAULT_MESSAGES


class Reason(StrEnum):
    NO_ID = auto()
    NO_KEY = auto()
    DENIED = auto()  # by Prolific
    UNKNOWN = auto()  # a forged token, or an erased participant's
    REPEAT = auto()
    FULL = auto()
    SIMULATED = auto()
    CANNOT_SHOW = auto()
    CHANGED = auto()  # the words, since their page loaded
    INCOMPLETE = auto()
    NOT_STARTED = auto()
    NOT_PLANNED = auto()
    BUSY = auto()
    UNAVAILABLE = auto()  # the database


_HTTP_STATUSES = {
    Reason.NO_ID: 400,
    Reason.NOT_PLANNED: 400,
    Reason.CHANGED: 409,
    Reason.INCOMPLETE: 409,
    Reason.NOT_STARTED: 409,
    Reason.BUSY: 429,
    Reason.UNAVAILABLE: 503,
}


class Refusal(StudyError):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason
        self.http_status = _HTTP_STATUSES.get(reason, 403)
        super().__init__(f"{DEFAULT_MESSAGES[f'refusal_{reason}_heading']}.")
