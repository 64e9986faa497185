"""A refusal in HTTP."""

from pydantic import ValidationError

from studydb.participants.recruiters import recruiter
from studydb.participants.refusals import Reason, Refusal
from studydb.settings import explain
from studydb.study import Study

_STATUSES = {
    Reason.NO_ID: 400,
    Reason.NOT_PLANNED: 400,
    Reason.CHANGED: 409,
    Reason.INCOMPLETE: 409,
    Reason.NOT_STARTED: 409,
    Reason.BUSY: 429,
    Reason.UNAVAILABLE: 503,
}


def status_of(reason: Reason) -> int:
    return _STATUSES.get(reason, 403)


def refuse(study: Study, error: Refusal | ValidationError) -> tuple[dict[str, str], int]:
    """Gives the reply to the page, and its status."""
    if isinstance(error, ValidationError):
        return {"error": "malformed", "message": explain(error)[:200]}, 400
    messages = {**recruiter(study).messages, **study.wording.messages}
    reply = {part: messages[f"refusal_{error.reason}_{part}"] for part in ("heading", "advice")}
    return {"error": error.reason, **reply}, status_of(error.reason)
