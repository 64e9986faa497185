"""The code and the way back to Prolific, for each way that the task can end."""

from typing import Literal

from studydb.participants.record import Participant
from studydb.payments.codes import Outcome, completion_code
from studydb.study import Study
from thinkcost.webexp import admin

COMPLETE_URL = "https://app.prolific.com/submissions/complete?cc="

Ending = dict[str, str | None]


def ending(study: Study, outcome: Outcome | Literal["withdrawn"], *, preview: bool) -> Ending:
    """Anyone can take a preview, so it must not be a way to a code."""
    if preview and not admin.signed_in():
        return {"outcome": outcome, "code": None, "url": None}
    code = completion_code(study, "no_consent" if outcome == "withdrawn" else outcome)
    return {"outcome": outcome, "code": code, "url": COMPLETE_URL + code}


def ending_of(study: Study, person: Participant) -> Ending | None:
    if person.status == "started":
        return None
    return ending(study, person.status, preview=person.kind == "preview")
