"""A refusal in HTTP."""

from pydantic import ValidationError

from studydb.participants.refusals import Reason, Refusal
from studydb.settings import explain
from studydb.settings.design import Wording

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


def refuse(wording: Wording, error: Refusal | ValidationError) -> tuple[dict[str, str], int]:
    """The reply to the page, and its status."""
    if isinstance(error, ValidationError):
        return {"error": "malformed", "message": explain(error)[:200]}, 400
    heading, advice = (
        wording.message(f"refusal_{error.reason}_{part}") for part in ("heading", "advice")
    )
    # A page shows the two parts, or `message` if release 0.1.0 served it.
    reply = {"heading": heading, "advice": advice, "message": f"{heading}. {advice}"}
    return {"error": error.reason, **reply}, status_of(error.reason)
